"""What the ledger adds to a replica's restart, as its history grows behind the export's cut."""

import itertools
import time
import tracemalloc
from dataclasses import replace
from datetime import UTC, datetime

from benchmarks.support.bookings import bookings
from benchmarks.support.reference import open_reference
from benchmarks.support.report import report
from coview.core.catalogue.export import BLOCKS
from coview.core.ledger.merge import entry_of
from coview.server.replica.follower import Follower
from coview.storage.ledger.registration import Registration
from coview.storage.ledger.sqlite import SqliteLedger
from coview.storage.locations import place_at

_DAY = 86_400
# Events before the cut, and after it.
_SIZES = ((0, 10_000), (200_000, 10_000), (200_000, 30_000))


def restart(folder, store, listing_ids):
    rows, written = [], (0, 0)
    with SqliteLedger(folder, Registration(place_at(folder), "local")) as ledger:
        streams = bookings(listing_ids, seed=1), bookings(listing_ids, seed=2)
        for sizes in _SIZES:
            for events, size, had, age in zip(streams, sizes, written, (_DAY, 0), strict=True):
                more = itertools.islice(events, size - had)
                ledger.write([entry_of(event, time.time() - age) for event in more])
            written = sizes
            seconds = min(_load(store, ledger)[1] for _ in range(3))
            tracemalloc.start()
            kept, _ = _load(store, ledger)
            megabytes = tracemalloc.get_traced_memory()[0] / 1e6
            tracemalloc.stop()
            del kept
            rows.append((*(f"{size:,}" for size in sizes), f"{seconds:.2f}", f"{megabytes:.1f}"))
    headers = ["Retired events", "Events since the cut", "Seconds", "MB held"]
    report("Applying the ledger at a restart", headers, rows)


def _load(store, ledger):
    index = open_reference(store)
    index.export = replace(index.export, as_of=datetime.now(UTC), blocks=BLOCKS.empty_table())
    start = time.perf_counter()
    follower = Follower(index, ledger, sessions=None)
    follower.load()
    follower.apply_behind()
    return follower, time.perf_counter() - start
