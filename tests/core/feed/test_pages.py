"""What a feed may show, across all its pages."""

import base64
import gc
import random
import weakref
import zlib

import numpy as np
import pytest

from coview.core.errors import InputError, MissingDataError, NotFoundError
from coview.core.feed import pages
from tests.support.catalogue import export_of, home, homes, ids_of, july, snapshot_of
from tests.support.feed import all_pages, taste_of, tastes_export

TRIP = {"check_in": str(july(10)), "check_out": str(july(13)), "guests": 3}
NO_RULES = np.zeros((0, 3), np.int32)


def everything(ask, **fields):
    found = all_pages(lambda token: ask(count=100, page_token=token, **fields))
    return [one for page in found for one in ids_of(page)]


def plain(site_of, listings, blocks=()):
    export = export_of(listings, blocks)
    return site_of(export, snapshot_of(export))


@pytest.mark.parametrize("seed", range(9))
def test_pages_hold_every_home_that_qualifies_once_and_no_other(site_of, seed):
    rng = random.Random(seed)
    listings = tastes_export(150).listings.to_pylist()
    ids = [one["listing_id"] for one in listings]
    booked = rng.sample(ids, 100)
    site = site_of(tastes_export(150, [(one, "b", july(12), july(14)) for one in booked]))
    market = rng.choice(["", "", "Verbier"])
    free = {x["listing_id"] for x in listings if x["capacity"] >= 3 and market in ("", x["market"])}
    free -= set(booked)
    site.record("view", *rng.sample(ids, 10))
    site.record("save", "farm-1", visitor_id="friend")
    free -= {"farm-1"} if seed % 3 == 1 else set()

    def happen():
        for kind in "save", "book", "dislike":
            site.record(kind, *(some := rng.sample(ids, 2)))
            free.difference_update(some)
        seen, sold, delisted = rng.sample(ids, 3)
        site.see("elsewhere", seen)
        site.index.set_calendar(sold, 0, NO_RULES)
        site.index.set_offered(delisted, False)
        free.difference_update([seen, sold, delisted])

    def ask(token):
        happen()
        fields = {"count": rng.randrange(1, 60), "market": market, "trip": TRIP}
        page = [
            lambda: site.feed(**fields, page_token=token),
            lambda: site.group("v", "friend", **fields, page_token=token),
            lambda: site.popular(visitor_id="v", **fields, page_token=token),
        ][seed % 3]()
        assert len(page.listings) == min(fields["count"], len(free))
        assert bool(page.shortfall) == (len(page.listings) < fields["count"])
        for one in ids_of(page):
            free.remove(one)
        return page

    assert len({page.generation for page in all_pages(ask)}) == 1
    assert not free


@pytest.mark.parametrize("saves", [(), ("ski-1", "beach-2")])
@pytest.mark.parametrize("group", [False, True])
def test_pages_are_cuts_of_one_feed_whatever_the_visitor_does_meanwhile(site_of, saves, group):
    site = site_of(tastes_export(40))
    site.record("save", *saves)
    site.record("save", *saves[:1], visitor_id="friend")

    def ask(**fields):
        return site.group("v", "friend", **fields) if group else site.feed(**fields)

    def browse(page):
        site.see(page.generation, *ids_of(page))
        site.record("save", ids_of(page)[0])
        site.record("dislike", ids_of(page)[1])

    whole = everything(ask)
    cut = all_pages(lambda token: ask(count=7, page_token=token), browse)
    assert [one for page in cut for one in ids_of(page)] == whole
    assert len(whole) == 160 - len(saves)


def test_twins_are_one_home_on_every_page_and_when_one_is_disliked(site_of):
    site = plain(site_of, [home(f"{n % 9}-{n}", unit_id=str(n % 9)) for n in range(900)])
    site.record("view", "1-1")
    site.record("dislike", "0-0")
    found = all_pages(lambda token: site.feed(3, page_token=token))
    assert sorted(taste_of(one) for page in found for one in ids_of(page)) == list("12345678")


def test_a_showing_rests_two_days_and_five_rest_thirty(site):
    site.record("save", "ski-1")
    for _ in range(5):
        assert "ski-2" in everything(site.feed)
        generation = site.feed().generation
        for _ in range(6):
            site.see(generation, "ski-2", "ski-2")
        site.wait(1.99)
        assert "ski-2" not in everything(site.feed)
        site.wait(0.02)
    site.wait(27.9)
    assert "ski-2" not in everything(site.feed)
    site.wait(0.1)
    assert "ski-2" in everything(site.feed)


def test_blocked_tags_stay_out_until_unblocked(site):
    site.record("save", "ski-1", block_tags=["Ski Storage", "FARM STAY", "no such tag"])
    site.index.set_listings([home("beach-1", "Lagos", property_type="Farm stay")])
    shown = everything(site.feed)
    assert set(map(taste_of, shown)) == {"beach", "between"}
    assert len(shown) == 119
    site.record("view", unblock_tags=["ski storage"])
    assert set(map(taste_of, ids_of(site.feed(10)))) == {"ski"}


def test_a_listing_from_an_event_is_shown_once_it_has_nights_also_in_a_new_market(site):
    site.record("save", "ski-1")
    assert len(everything(site.feed)) == 239
    site.index.set_listings([home("new-1", "Verbier"), home("new-2", "Oslo")])
    assert len(everything(site.feed)) == 239
    for one in "new-1", "new-2":
        site.index.set_calendar(one, 2**30 - 1, NO_RULES)
    assert {"new-1", "new-2"} < set(everything(site.feed))
    site.record("save", "new-2")
    assert "new-2" not in everything(site.feed, exclude_ids=["ski-2"])


def test_markets_that_cannot_answer_a_trip_are_left_out_unless_all_are(site_of):
    site = plain(site_of, [*homes(3, "A", "a", price=50, currency="EUR"), *homes(3, "B", "b")])
    assert sorted(ids_of(site.feed(trip={"max_price": "60"}))) == ["a0", "a1", "a2"]
    for error, fields in [
        (MissingDataError, {"market": "B", "trip": {"max_price": "60"}}),
        (MissingDataError, {"trip": {"guests": 2}}),
        (InputError, {"trip": {"check_in": "2020-01-01", "check_out": "2020-01-02"}}),
        (NotFoundError, {"market": "Atlantis"}),
    ]:
        with pytest.raises(error):
            site.feed(**fields)


def test_prices_of_two_currencies_are_never_compared_as_bare_numbers(site_of):
    site = plain(site_of, [home(x, x, price=50, currency=x) for x in ("EUR", "JPY")])
    assert ids_of(site.feed(trip={"max_price": "60", "currency": "EUR"})) == ["EUR"]
    with pytest.raises(InputError, match="name the trip's currency"):
        site.feed(trip={"max_price": "60"})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"visitor_id": " "}, "visitor_id is required"),
        ({"count": 101}, "count"),
        ({"count": -1}, "count"),
        ({"companion_ids": ["a"] * 21}, "companion_ids"),
        ({"exclude_ids": ["a"] * 10_001}, "exclude_ids"),
        ({"trip": {"where": [{"attribute": "moat"}]}}, "moat"),
        ({"page_token": "nonsense é"}, "page_token"),
        ({"page_token": base64.urlsafe_b64encode(zlib.compress(b"*\0" * 10**7))}, "page_token"),
    ],
)
def test_a_malformed_request_is_refused(site, fields, message):
    with pytest.raises(InputError, match=message):
        site.feed(**fields)


def test_a_token_serves_only_its_own_feed(site):
    token = site.feed().next_page_token
    for fields in {"visitor_id": "other"}, {"market": "Lagos"}, {"trip": TRIP}:
        with pytest.raises(InputError, match="another feed"):
            site.feed(page_token=token, **fields)


def test_a_feed_ends_at_its_limit(site, monkeypatch):
    monkeypatch.setattr(pages, "MAX_CARDS", 25)
    found = all_pages(lambda token: site.feed(page_token=token))
    assert [len(page.listings) for page in found] == [20, 5]
    assert "ends after 25" in found[-1].shortfall


def test_nothing_of_an_index_outlives_it(site):
    site.record("save", "ski-1", block_tags=["flat"])
    everything(site.feed)
    left = [weakref.ref(site.feeds.cache(site.index).tags), weakref.ref(site.index.market("Lyon"))]
    gc.disable()
    try:
        del site.index
        assert [one() for one in left] == [None, None]
    finally:
        gc.enable()
