"""One server: a strip, a booking, and how to carry on."""

import json
import os
import shlex
import sys
import webbrowser
from urllib.parse import urlencode

from google.protobuf.json_format import MessageToDict

from coview.cli.cards import print_strip
from coview.cli.demo.feed import show_feed
from coview.cli.demo.marketplace import Marketplace, booking_of
from coview.cli.output import print_message, progress, say
from coview.client import Client
from coview.server.inspector.settings import PATH
from coview.server.settings import ServerSettings
from coview.server.worker import background_worker
from coview.v1.similar_pb2 import ExplainRequest, GetSimilarListingsRequest


def tour(marketplace: Marketplace, as_json: bool) -> None:
    progress("Starting the server")
    where = {"store": str(marketplace.store), "today": marketplace.today, "port": 0, "http_port": 0}
    settings = ServerSettings.model_validate(
        where | {"inspector_booking": True, "log_level": "warning"}
    )
    index = marketplace.open()
    request = marketplace.request(index)
    with background_worker(settings) as ports, Client(f"127.0.0.1:{ports.grpc}") as client:
        response = client.similar_listings.GetSimilarListings(request)
        if as_json:
            print_message(response)
            return
        say("\nA strip over gRPC. The marketplace is simulated.\n")
        print_strip(index.listing(request.anchor_id), response, index.listing)
        _book(client, request, response.listings[0].listing_id)
        show_feed(client, index.listing)

        body = json.dumps(MessageToDict(request, preserving_proto_field_name=True))
        say("\nAsk a running server yourself:")
        say(f"  grpcurl -plaintext -d {shlex.quote(body)} \\")
        say(f"    127.0.0.1:{ports.grpc} coview.v1.SimilarListings/GetSimilarListings")
        say("\nThen build on your own files:")
        say("  coview build --listings listings.csv --calendar calendar.csv --store store")
        if sys.stdin.isatty() and sys.stdout.isatty():
            _open_inspector(ports.http, request)
            say("\nThe server is running. Press Enter to stop it.")
            sys.stdin.readline()


def _open_inspector(port: int | None, request: GetSimilarListingsRequest) -> None:
    trip = MessageToDict(request.trip, preserving_proto_field_name=True)
    view = {"anchor": request.anchor_id, **trip, "amenities": ",".join(request.trip.amenities)}
    url = f"http://127.0.0.1:{port}{PATH}#{urlencode({k: v for k, v in view.items() if v})}"
    say(f"\nSee this strip, ask why, and book a home in the inspector:\n  {url}")
    # With no screen, a text browser would take over the terminal.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        webbrowser.open(url)


def _book(client: Client, request: GetSimilarListingsRequest, home: str) -> None:
    client.apply_events([booking_of(home, request.trip)])
    answer = client.similar_listings.Explain(ExplainRequest(request=request, candidate_id=home))
    first = answer.strip.listings[0].listing_id
    say(f"\nNow someone books {home}, and the next strip starts with {first} instead.")
    say(f"Explain says: {answer.summary}")
