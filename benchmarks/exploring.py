"""What the explore slot adds to a strip, in made-up markets of 380,000.

With no log every listing is cold, and so may be drawn. With a log, 8% are.
"""

from dataclasses import replace

import numpy as np

from benchmarks.support.reference import TODAY, reference_store, requests_for
from benchmarks.support.report import median_times, report
from coview.core.catalogue.export import Export
from coview.core.index.index import Index
from coview.core.model.snapshot import Coviews, Snapshot
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.storage.settings import IndexSettings

MARKET = 380_000


def without_a_log(snapshot):
    count = len(snapshot.sessions)
    return replace(snapshot, sessions=np.zeros(count, np.int32), coviews=Coviews.none(count))


def cost_of_exploring(index, requests):
    recommenders = [Recommender(StripSettings(explore_slots=slots)) for slots in (0, 1)]
    calls = {each: lambda request, each=each: each.strip(index, request) for each in recommenders}
    off, on = median_times(calls, requests, rounds=5).values()
    drawn = np.mean(
        [recommenders[1].strip(index, x).slots.records["explore"].any() for x in requests]
    )
    return [f"{off:,.0f} µs", f"{on:,.0f} µs", f"{on / off:.2f}x", f"{drawn:.0%}"]


def main():
    store, rows = reference_store((MARKET,) * 3), []
    export_version, snapshot_version = store.current()
    export = Export.from_bundle(store.exports.read(export_version))
    snapshot = Snapshot.from_bundle(store.snapshots.read(snapshot_version))
    for log, model in ("No log", without_a_log(snapshot)), ("A log", snapshot):
        index = Index.of(export, model, IndexSettings(store=store.url, today=TODAY).clock)
        requests = requests_for(index, MARKET, 90)
        rows.append([log, "Dates, guests and price", *cost_of_exploring(index, requests)])
        for request in requests:
            request.ClearField("trip")
        rows.append([log, "None", *cost_of_exploring(index, requests)])
    headers = ["Site", "Trip", "Exploring off", "On", "Cost", "Strips with a drawn slot"]
    report("A whole strip, median", headers, rows)


if __name__ == "__main__":
    main()
