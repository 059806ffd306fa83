"""Each surface beside the listing-page strip, on its own target. The data is simulated.

    python -m benchmarks.surfaces [--seeds 200 201 202] [--listings N] [--sessions N]

A default build learns from the first 85% of the sessions. Each request of the rest is asked with
its recent views, on the calendar of its day, with no slot that explores.
"""

import argparse
import tempfile
from collections import defaultdict
from datetime import date
from pathlib import Path

import numpy as np

from benchmarks.support.report import report
from coview.core.days import parse_day
from coview.core.errors import InputError
from coview.core.intervals import gain_of, share_of
from coview.core.model.snapshot import market_starts
from coview.core.strip.recommender import Recommender
from coview.core.strip.request import read_request
from coview.core.strip.settings import StripSettings
from coview.indexer.evaluation.past import PastIndex
from coview.indexer.inputs.read import read_inputs
from coview.indexer.sessions.preparation import prepare_sessions
from coview.indexer.sessions.sessions import NO_ROW
from coview.indexer.settings import BuildSettings
from coview.indexer.stages.trips import homes_of, trips_of
from coview.indexer.training.train import train
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation
from coview.reporting.report import percent
from coview.v1.similar_pb2 import (
    SURFACE_AFTER_BOOKING,
    SURFACE_LISTING_PAGE,
    SURFACE_NEARBY_DESTINATIONS,
    SURFACE_SOLD_OUT,
)

TITLES = {
    SURFACE_SOLD_OUT: "Sold out: the home booked instead",
    SURFACE_NEARBY_DESTINATIONS: "Nearby destinations: the home opened next door",
    SURFACE_AFTER_BOOKING: "After booking: the home of the next trip",
}
# A return to the booked market is a miss by design, since its homes are substitutes.
ELSEWHERE = "After booking: the same, where that trip goes elsewhere"


class Judge:
    def __init__(self, export, snapshot, late, truth):
        self.late, self.truth, self.past = late, truth, PastIndex(export, snapshot, late)
        self.recommender = Recommender(StripSettings(explore_slots=0))
        self.ids = export.listings["listing_id"].to_pylist()
        self.seen = dict(zip(self.ids, snapshot.sessions, strict=True))
        starts = market_starts(export.listings)
        self.markets = np.arange(len(starts) - 1).repeat(np.diff(starts))
        # By target, for each case: its session, and whether each of three strips held the target.
        self.hits = {title: [] for title in (*TITLES.values(), ELSEWHERE)}
        self.after_booking_slots = self.substitutes = 0

    def run(self):
        late, markets = self.late, self.markets
        trips = trips_of(late, markets)
        again = np.flatnonzero(trips.visitors[1:] == trips.visitors[:-1])
        keys = zip(trips.visitors[again], trips.times[again], strict=True)
        next_homes = dict(zip(keys, homes_of(trips)[again + 1], strict=True))
        for session, booked in enumerate(late.booked):
            first, stop = late.starts[session : session + 2]
            for view in range(first, stop - 1):
                anchor, following = late.rows[view : view + 2]
                if (
                    markets[anchor] != markets[following]
                    and markets[anchor] == markets[late.rows[first]]
                ):
                    self.ask(SURFACE_NEARBY_DESTINATIONS, session, view, following)
                if booked not in (NO_ROW, anchor) and markets[booked] == markets[anchor]:
                    self.ask(SURFACE_SOLD_OUT, session, view, booked)
            home = next_homes.get((late.visitors[session], late.times[session]))
            if booked != NO_ROW and home is not None:
                self.ask(SURFACE_AFTER_BOOKING, session, stop - 1, home)

    def ask(self, surface, session, view, target):
        request, index = self.past.request(session, view, 20), self.past.index
        if surface == SURFACE_SOLD_OUT and not self.is_sold_out(request):
            return
        if surface == SURFACE_AFTER_BOOKING:
            request.ClearField("trip")
        try:
            request.surface = SURFACE_LISTING_PAGE
            usual = self.strip(request)
            request.surface = surface
            plan = self.recommender.plan(index, read_request(index, request, None))
            for search in plan.searches():
                self.past.wind(search.market, int(self.late.times[session]))
            own, eligible = self.strip(request), self.recommender.eligible(index, request)
        except InputError:
            return
        popular = sorted(eligible, key=self.seen.get)[-10:]
        wanted = self.ids[target]
        case = session, wanted in own, wanted in usual, wanted in popular
        self.hits[TITLES[surface]].append(case)
        if surface == SURFACE_AFTER_BOOKING:
            home = index.listing(request.anchor_id).market
            if index.listing(wanted).market != home:
                self.hits[ELSEWHERE].append(case)
            same_trip = (home, self.truth.neighbour(home))
            self.after_booking_slots += len(own)
            self.substitutes += sum(index.listing(one).market in same_trip for one in own)

    def strip(self, request):
        response = self.recommender.strip(self.past.index, request).response
        return [slot.listing_id for slot in response.listings]

    def is_sold_out(self, request):
        if not request.trip.check_in:
            return False
        index, (market, row) = self.past.index, self.past.index.find(request.anchor_id)
        days = (parse_day(x, "date") for x in (request.trip.check_in, request.trip.check_out))
        return bool(index.horizon.mask(*days) & ~market.calendar(row)[0])


def trial(seed, options):
    settings = SimulationSettings(
        listings=options.listings, sessions=options.sessions, seed=seed, world="simple"
    )
    simulation = Simulation(settings, date(2027, 7, 1))
    with tempfile.TemporaryDirectory() as scratch:
        write_files(simulation, Path(scratch))
        files = {x: f"{scratch}/{x}.parquet" for x in ("listings", "blocks", "interactions")}
        recipe = BuildSettings(store=scratch, today=date(2027, 7, 1), **files)
        with read_inputs(recipe.inputs) as inputs:
            export, (sessions, _) = (
                inputs.export,
                prepare_sessions(inputs.interactions, recipe.training),
            )
    early, late = sessions.split(0.15)
    snapshot = train(export, early, recipe.training)
    judge = Judge(export, snapshot, late, simulation.truth)
    judge.run()

    print_hits(f"seed {seed}", judge.hits)
    print(
        f"{judge.substitutes} of {judge.after_booking_slots:,} slots after a booking were in the "
        "booked market or its true neighbour."
    )
    print("Kept:", ", ".join(x for x, stage in snapshot.facts["session"].items() if stage["kept"]))
    return judge.hits


def print_hits(title, hits):
    rows = []
    for target, cases in hits.items():
        sessions, own, usual, popular = np.array(cases).T
        shares = (percent(share_of(each, sessions)) for each in (own, usual, popular))
        lead = percent(gain_of(own, usual, sessions), "+")
        rows.append((target, f"{len(own):,}", *shares, lead))
    headers = ("Target", "Cases", "Its surface", "Listing page", "Most viewed there", "Lead")
    report(f"Simulated, {title}: hit rate at 10, % (95% interval)", headers, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[200, 201, 202])
    parser.add_argument("--listings", type=int, default=5000)
    parser.add_argument("--sessions", type=int, default=80_000)
    options = parser.parse_args()
    pooled = defaultdict(list)
    for seed in options.seeds:
        for target, cases in trial(seed, options).items():
            pooled[target] += [(seed << 32 | session, *hits) for session, *hits in cases]
    print_hits("all seeds", pooled)


if __name__ == "__main__":
    main()
