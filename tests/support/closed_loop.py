"""Simulated travellers on a site whose strips come from the real Recommender and strip log."""

from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa

from coview.core.catalogue.export import Export
from coview.core.catalogue.listing import Listing
from coview.core.days import Clock, Horizon, day_of
from coview.core.errors import InputError
from coview.core.index.index import Index
from coview.core.model.snapshot import Snapshot
from coview.core.strip.arms import Assignment
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import ExperimentSettings, StripSettings
from coview.indexer.build import build
from coview.indexer.settings import BuildSettings
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation
from coview.storage.releases import Store
from coview.storage.strips.files import StripFiles
from coview.storage.strips.log import StripLog
from coview.storage.strips.settings import StripFileSettings
from tests.support.catalogue import export_of, snapshot_of, store_of

_NO_RULES = np.zeros((0, 3), np.int32)


@dataclass(frozen=True)
class _SimulatedClock(Clock):
    site: "Site | None" = None

    def now(self):
        return self.site.now


class Site:
    def __init__(self, folder, end: date, **settings):
        self.simulation = Simulation(SimulationSettings(world="simple", **settings), end)
        self.folder, self.store = folder, folder / "store"
        self.days = []
        self.now = 0.0

    def browse(self, days):
        """Days with no strip."""
        self.days += self.simulation.run(days)

    def build(self, **settings):
        """Learn from all that has happened so far."""
        self.write()
        files = {
            name: self.folder / f"{name}.parquet" for name in ("listings", "blocks", "interactions")
        }
        build(
            BuildSettings(
                store=str(self.store), today=self.simulation.today, threads=1, **files, **settings
            )
        )
        self.use(self.store)

    def know_tastes(self):
        """With no log to learn from, place each home by its true traits, spot and price."""
        listings = [
            Listing(**row) for part in self.simulation.listings() for row in part.to_pylist()
        ]
        export = export_of(listings)
        columns = export.listings.to_pydict()
        traits = self.simulation.truth.traits(columns["listing_id"])
        facts = [
            np.log(columns["price"]) * 4,
            *(np.array(columns[x]) * 150 for x in ("latitude", "longitude")),
        ]
        points = np.column_stack([traits, *facts])
        # Random Fourier features, whose cosine falls with the distance between points.
        phases = points @ np.random.default_rng(0).normal(0, 0.2, (points.shape[1], 64))
        vectors = (np.hstack([np.cos(phases), np.sin(phases)]) / 8).astype(np.float16)
        store_of(self.store, export, replace(snapshot_of(export), vectors=vectors))
        self.use(self.store)

    def use(self, built):
        """Serve the releases of a store, which may be another run's of the same marketplace."""
        store = Store(built)
        export, snapshot = store.current()
        self.export = Export.from_bundle(store.exports.read(export))
        self.snapshot = Snapshot.from_bundle(store.snapshots.read(snapshot))

    def serve(self, days, *, snapshot=None, hears_bookings=True, experiment=None, **settings):
        """Days with a strip on every page. Returns their interactions."""
        simulation, usual = self.simulation, StripSettings(**settings)
        first = day_of(simulation.today)
        self.now = first * 86_400.0
        horizon = Horizon(first - 1, days + 400)
        index = Index.of(
            self.export, snapshot or self.snapshot, _SimulatedClock(site=self), horizon
        )

        def follow(listing_id):
            index.set_calendar(listing_id, simulation.open_nights(listing_id, horizon), _NO_RULES)

        for listing_id in self.export.listings["listing_id"].to_pylist():
            follow(listing_id)
        experiment = experiment or ExperimentSettings()
        assignment = Assignment(experiment)
        recommenders = {
            arm.name: Recommender(arm.over(usual), shows=arm.strip) for arm in experiment.arms
        }
        recommenders[""] = Recommender(usual)

        def strip(request, moment):
            self.now = moment.timestamp()
            arm = assignment.arm_of(request.visitor_id)
            names = (assignment.experiment, arm.name) if arm else ("", "")
            try:
                served = recommenders[names[1]].strip(index, request)
            except InputError:
                return None  # An amenity that no listing of a small marketplace has.
            log.add(served, index, request.visitor_id, 0.0, *names)
            return served.response

        def on_block(change):
            if hears_bookings or change.kind != "booking":
                follow(change.listing_id)

        files = StripFiles(StripFileSettings(store=str(self.store)))
        with closing(StripLog(files.write, "local", 3600, lambda: self.now)) as log:
            served = list(simulation.run(days, strip, on_block))
        self.days += served
        return pa.concat_tables(served)

    def collapsed(self):
        """The snapshot, with popularity drowning every other term of the score."""
        return replace(self.snapshot, terms=10 * np.log1p(self.snapshot.sessions, dtype=np.float32))

    def write(self):
        """Write the files so far, and return the flags that name them."""
        write_files(self.simulation, self.folder, self.days)
        return [
            "--store",
            str(self.store),
            "--interactions",
            str(self.folder / "interactions.parquet"),
        ]
