"""A simulated marketplace on disk, made once."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pyarrow.parquet as pq

from benchmarks.support.reference import TODAY
from coview.cli.output import progress
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation
from coview.stores.releases import Store
from coview.v1.similar_pb2 import GetSimilarListingsRequest

_INTERACTIONS_IN_SESSION = 7
_BOOKING_RATE = 0.024
_REQUESTS = 30_000


class Marketplace:
    def __init__(self, parent, listings, interactions):
        self.folder = parent / f"coview-scale-{listings}-{interactions}"
        self.store = Store(self.folder / "store")
        self._requests = self.folder / "requests.hex"
        if not self._requests.exists():
            sessions = interactions // _INTERACTIONS_IN_SESSION
            settings = SimulationSettings(
                listings=listings, sessions=sessions, booking_rate=_BOOKING_RATE
            )
            # Elsewhere, so that its memory is given back.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                self._requests.write_text(pool.submit(_simulate, settings, self.folder).result())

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
