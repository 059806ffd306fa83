"""A replica's memory and tail while it swaps, on a made-up store with blocks and texts."""

import argparse
import random
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.scale.memory import Peak, memory_of
from benchmarks.support.load import coview_server, load, paced_times
from benchmarks.support.meanwhile import REQUESTS_A_SECOND
from benchmarks.support.reference import (
    REFERENCE_MARKETS,
    TODAY,
    open_reference,
    reference_store,
    requests_for,
)
from benchmarks.support.report import report
from coview.core.catalogue.export import BLOCKS
from coview.core.days import day_of
from coview.lab.services.process import wait_until

_BLOCKS_EACH = 5
# A store of its own, since its pointers move.
_SEED = 20
# Seconds after the swap that still count, while the new index comes into memory.
_AFTERMATH = 2


def full_store(markets=REFERENCE_MARKETS):
    store = reference_store(markets, _SEED)
    if (export := open_reference(store).export).blocks is None:
        count, rng = len(export.listings) * _BLOCKS_EACH, np.random.default_rng(0)
        check_in = day_of(TODAY) + rng.integers(360, size=count, dtype=np.int32)
        columns = {
            "row": np.arange(count, dtype=np.int32) // _BLOCKS_EACH,
            "block_id": pc.cast(np.arange(count), pa.string()),
            "check_in": pa.array(check_in, pa.date32()),
            "check_out": pa.array(check_in + 3, pa.date32()),
            "kind": pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), ["booking"]),
            "cancelled": pa.repeat(False, count),
        }
        blocks = [columns.get(field.name, pa.nulls(count, field.type)) for field in BLOCKS]
        listings = export.listings
        texts = pa.repeat("A bright flat near the harbour. " * 6, len(listings))
        listings = listings.set_column(
            listings.column_names.index("description"), "description", texts
        )
        store.publish_export(replace(export, listings=listings, blocks=pa.table(blocks, BLOCKS)))
    return store


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.swap", description=__doc__)
    parser.add_argument("--seconds", type=int, default=30, help="The swap must end within them.")
    parser.add_argument("--rate", type=int, default=REQUESTS_A_SECOND, help="Strips a second.")
    options, store = parser.parse_args(), full_store()
    seconds, rate = options.seconds, options.rate
    index = open_reference(store)
    requests = [*requests_for(index, 15_000, 9000), *requests_for(index, 380_000, 1000)]
    np.random.default_rng(0).shuffle(requests)
    with (
        tempfile.TemporaryDirectory() as folder,
        another_snapshot(store, index.snapshot) as version,
        coview_server(Path(folder), store, requests, one_core=False) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        load(server, requests[0], 4)
        idle = paced_times(server, requests[0], 10, rate)
        rows = [("Serving", None, memory_of(psutil.Process(server.pid)), idle)]
        with Peak(server.pid, unobtrusive=True) as peak:
            calls = pool.submit(paced_times, server, requests[0], seconds, rate)
            time.sleep(0.5)
            start = time.monotonic()
            store.snapshots.point_to(version)
            wait_until(lambda: version in server.log.read_text(), "the swap", seconds - _AFTERMATH)
            taken = time.monotonic() - start
            during = calls.result()[: round((taken + _AFTERMATH) * rate)]
            rows.append(("Swapping, with the join", f"{taken:.0f}", peak.take(), during))
    rows = [
        (name, taken, *memory.cells(), *(f"{x:,.0f}" for x in np.percentile(times, [50, 99, 100])))
        for name, taken, memory, times in rows
    ]
    title = f"{len(index):,} listings (at most 2x the memory, and 3x the p99)"
    headers = ["", "Seconds", "Resident GB", "Anonymous GB", "p50 µs", "p99 µs", "Slowest µs"]
    report(title, headers, rows)


@contextmanager
def another_snapshot(store, snapshot):
    """One that was never joined. Afterwards the store is as it was."""
    served = store.snapshots.current()
    terms = snapshot.terms * random.uniform(1.001, 1.1)
    version = store.snapshots.write(replace(snapshot, terms=terms).to_bundle())
    try:
        yield version
    finally:
        store.snapshots.point_to(served)
        shutil.rmtree(store.local / "snapshots" / version)


if __name__ == "__main__":
    main()
