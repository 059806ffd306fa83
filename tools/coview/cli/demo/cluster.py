"""`coview demo --cluster`: two regions on this machine go through a booking, a swap and a loss."""

import importlib.util
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Any

from coview.cli.demo.marketplace import booking_of
from coview.cli.output import print_json, progress, say
from coview.client import Client
from coview.core.errors import InputError, UnavailableError
from coview.lab.services.cluster import Cluster
from coview.lab.services.process import wait_until
from coview.lab.services.traffic import Traffic
from coview.storage.releases import Store
from coview.v1.similar_pb2 import GetSimilarListingsRequest, GetSimilarListingsResponse

_CALLS = 200
_TIMEOUT_SECONDS = 30


def check_cluster_extra() -> None:
    if not all(map(importlib.util.find_spec, ("confluent_kafka", "rattler"))):
        raise InputError("--cluster needs the extra of that name: pip install '.[cluster]'")


def run_cluster_demo(
    folder: Path,
    store: Path,
    request: GetSimilarListingsRequest,
    retrain: Callable[[], object],
    today: date | None,
    as_json: bool,
) -> None:
    """`request` has dates, and `retrain` publishes another snapshot."""
    # So that the regions are stopped with us.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    progress("Starting Kafka's mock broker and two regions. Redis is fetched on the first run.")
    environment = {"COVIEW_STORE": str(store.resolve()), "COVIEW_TODAY": str(today or "")}
    with Cluster(folder, environment) as cluster, ExitStack() as clients:
        tour = _Tour(cluster, clients, request, progress if as_json else say)
        tour.tell("Regions: " + ", ".join(f"{x.name} on {x.target}" for x in cluster.regions))
        results = {
            "booking": tour.book(),
            "swap": tour.swap(Store(store), retrain),
            "failover": tour.lose_a_region(),
        }
        if as_json:
            print_json(results)
        elif sys.stdin.isatty() and sys.stdout.isatty():
            say("\nBoth regions are serving. Press Enter to stop them.")
            sys.stdin.readline()


class _Tour:
    def __init__(
        self,
        cluster: Cluster,
        clients: ExitStack,
        request: GetSimilarListingsRequest,
        tell: Callable[[str], None],
    ) -> None:
        def connect(targets: list[str]) -> Client:
            return clients.enter_context(Client(targets, timeout=_TIMEOUT_SECONDS, rest=1))

        self.tell, self._cluster = tell, cluster
        self._request = GetSimilarListingsRequest()
        self._request.CopyFrom(request)
        # A session keeps the explore slot still, so that the regions' strips can be compared.
        self._request.session_id = "demo"
        self._client = connect(cluster.targets)
        self._direct = {region.name: connect([region.target]) for region in cluster.regions}

    def book(self) -> dict[str, Any]:
        trip = self._request.trip
        self.tell(f"\n1. A booking, {trip.check_in} to {trip.check_out}")
        self._show_strips()
        home = self._book_the_best()
        booked_at = time.monotonic()
        near, far = self._direct
        if home in self._strip(near):
            raise UnavailableError(f"{near} offered {home} after it was booked")
        wait_until(lambda: home not in self._strip(far), f"{far} to follow")
        delay = time.monotonic() - booked_at
        self.tell(
            f"   {home} is booked through {near}, which drops it at once."
            f" {far} follows by Kafka within {delay * 1000:.0f} ms."
        )
        self._show_strips()
        return {"listing_id": home, "seconds_until_gone_everywhere": delay}

    def swap(self, store: Store, retrain: Callable[[], object]) -> dict[str, Any]:
        self.tell("\n2. A new model, trained and released under load")
        before = store.snapshots.current()
        with Traffic(lambda: self._ask(self._client).snapshot_version) as traffic:
            retrain()
            _, after = store.current()
            traffic.wait_for(after, _CALLS)
            wait_until(
                lambda: (
                    {self._ask(each).snapshot_version for each in self._direct.values()} == {after}
                ),
                "both regions to swap",
            )
        self.tell(f"   Both regions went from {before} to {after}.")
        return {"before": before, "after": after, **self._tally(traffic)}

    def lose_a_region(self) -> dict[str, Any]:
        lost, other = self._cluster.regions
        self.tell(f"\n3. The loss of {lost.name}: its server, consumer and Redis, under load")
        with Traffic(lambda: self._ask(self._client).region) as traffic:
            traffic.wait_for(lost.name, _CALLS)
            lost.kill()
            traffic.wait_for(other.name, _CALLS)
            home = self._book_the_best()
            self.tell(f"   {other.name} carries on, and takes a booking of {home}.")
            lost.launch()
            lost.wait_ready()
            traffic.wait_for(lost.name, _CALLS)
        self.tell(f"   {lost.name} is back, with an empty Redis refilled from Kafka.")
        self._show_strips()
        agree = self._strip(lost.name) == self._strip(other.name)
        if not agree:
            raise UnavailableError("the regions disagree")
        return {"lost": lost.name, "listing_id": home, "agree": agree, **self._tally(traffic)}

    def _book_the_best(self) -> str:
        home, trip = self._ask(self._client).listings[0].listing_id, self._request.trip
        self._client.apply_events([booking_of(home, trip)])
        return home

    def _ask(self, client: Client) -> GetSimilarListingsResponse:
        return client.similar_listings.GetSimilarListings(self._request)

    def _strip(self, region: str) -> list[str]:
        return [slot.listing_id for slot in self._ask(self._direct[region]).listings]

    def _show_strips(self) -> None:
        for name in self._direct:
            self.tell(f"   {name}: {' '.join(self._strip(name))}")

    def _tally(self, traffic: Traffic) -> dict[str, Any]:
        answers = ", ".join(f"{count:,} from {label}" for label, count in traffic.answers.items())
        self.tell(f"   Answers: {answers}. Failed calls: {len(traffic.failures)}.")
        if traffic.failures:
            raise UnavailableError(f"a call failed with {traffic.failures[0]}")
        return {"answers": dict(traffic.answers), "failed_calls": len(traffic.failures)}
