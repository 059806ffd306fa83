"""A new visitor picks two kinds of home, and gets a feed of both."""

from collections.abc import Callable

from coview.cli.cards import money, name_of
from coview.cli.output import print_table, say
from coview.client import Client
from coview.core.catalogue.listing import Listing
from coview.v1 import feed_pb2


def show_feed(client: Client, find: Callable[[str], Listing]) -> None:
    picks = client.feed.ListArchetypes(feed_pb2.ListArchetypesRequest(count=2)).archetypes
    saves = [feed_pb2.Interaction(listing_id=pick.listing_id, kind="save") for pick in picks]
    client.feed.RecordInteractions(
        feed_pb2.RecordInteractionsRequest(visitor_id="demo", interactions=saves)
    )
    say("\nA page with no anchor gets a feed. A new visitor saves:")
    for pick in picks:
        say(f"  {name_of(find(pick.listing_id))} ({pick.market})")
    say()
    rows = []
    for card in client.feed.GetFeed(feed_pb2.GetFeedRequest(visitor_id="demo", count=6)).listings:
        home = find(card.listing_id)
        rows.append(
            [name_of(home), card.market, money(card.nightly_price, card.currency), card.reason]
        )
    print_table(["Name", "Market", "A night", "Why"], rows)
