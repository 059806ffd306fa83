"""A simulated marketplace, built into a store."""

from datetime import date
from pathlib import Path

from coview.cli.output import progress
from coview.core.days import Clock, date_of
from coview.core.index.index import Index
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.indexer.build import build
from coview.indexer.settings import BuildSettings
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation
from coview.lab.simulator.terms import MAX_ROOMS
from coview.storage.ledger.current import open_current
from coview.storage.ledger.settings import CurrentSettings
from coview.v1.inventory_pb2 import Block, Event
from coview.v1.similar_pb2 import GetSimilarListingsRequest, Trip

_SIZE = SimulationSettings(listings=2000, sessions=20_000)


class Marketplace:
    def __init__(self, folder: Path, today: date | None) -> None:
        self.folder, self.store, self.today = folder, folder / "store", today
        self._simulation = Simulation(_SIZE, date_of(Clock(today).local_day("UTC")[0]))
        progress(f"Simulating {_SIZE.listings:,} listings and {_SIZE.sessions:,} sessions")
        write_files(self._simulation, folder)
        progress("Building. The first run also compiles the kernels, which takes a minute.")
        self.build()

    def build(self, seed: int = 0) -> None:
        tables = ("listings", "calendar", "blocks", "interactions")
        files = {name: str(self.folder / f"{name}.parquet") for name in tables}
        fields = {"store": str(self.store), "today": self.today, "seed": seed, "force": True}
        # The demo asks from an anchor alone, so these would only make it wait.
        spared = {"query_tower": False, "ranker": False}
        build(BuildSettings.model_validate(files | fields | spared))

    def open(self) -> Index:
        # The cluster's ledger is left out, since the demo only picks a request from this.
        own = self.store / "ledger"
        return open_current(
            CurrentSettings(store=str(self.store), today=self.today, ledger_folder=own)
        )

    def request(self, index: Index) -> GetSimilarListingsRequest:
        """Of some travellers' trips, the one with the most to choose from."""
        recommender, requests = Recommender(StripSettings()), self._simulation.typical_requests(20)
        return max(requests, key=lambda request: recommender.strip(index, request).eligible_count)


def booking_of(home: str, trip: Trip) -> Event:
    """It takes every room, since a hotel with one left would stay on offer."""
    block = Block(
        block_id="demo", check_in=trip.check_in, check_out=trip.check_out, units=MAX_ROOMS
    )
    return Event(listing_id=home, revision=1, block=block)
