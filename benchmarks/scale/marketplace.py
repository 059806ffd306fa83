"""A simulated marketplace on disk, made once."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pyarrow.parquet as pq

from benchmarks.support.reference import TODAY
from coview.cli.output import progress
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation
from coview.storage.releases import Store
from coview.v1.similar_pb2 import GetSimilarListingsRequest

_INTERACTIONS_IN_SESSION = 7
_BOOKING_RATE = 0.024
_REQUESTS = 30_000


class Marketplace:
    def __init__(self, parent, listings, interactions, market_size=None):
        sizes = filter(None, (listings, interactions, market_size))
        self.folder = parent / "-".join(["coview-scale", *map(str, sizes)])
        self.store = Store(self.folder / "store")
        self._requests = self.folder / "requests.hex"
        if not self._requests.exists():
            sessions = interactions // _INTERACTIONS_IN_SESSION
            settings = SimulationSettings(
                listings=listings, sessions=sessions, booking_rate=_BOOKING_RATE, world="simple"
            )
            # Elsewhere, so that its memory is given back.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                requests = pool.submit(_simulate, settings, self.folder).result()
            if market_size:
                _cut_markets(self.file("listings"), market_size)
            self._requests.write_text(requests)

    def file(self, table):
        return self.folder / f"{table}.parquet"

    def rows(self, table):
        return pq.read_metadata(self.file(table)).num_rows

    def requests(self):
        """Dated, and spread over the markets as traffic is."""
        lines = self._requests.read_text().split()
        return [GetSimilarListingsRequest.FromString(bytes.fromhex(line)) for line in lines]


def _simulate(settings, folder):
    simulation = Simulation(settings, TODAY)
    write_files(simulation, folder, progress=progress)
    requests = simulation.typical_requests(_REQUESTS)
    return "\n".join(request.SerializeToString().hex() for request in requests)


def _cut_markets(file, size):
    listings = pq.read_table(file).sort_by("market")
    markets = enumerate(listings["market"].to_pylist())
    names = [f"{name} {row // size}" for row, name in markets]
    pq.write_table(listings.drop_columns("market").append_column("market", [names]), file)
