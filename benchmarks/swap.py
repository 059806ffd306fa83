"""A replica's memory and tail while it swaps, on a made-up store with blocks and texts."""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.scale.memory import Peak, memory_of
from benchmarks.support.load import coview_server, load, paced
from benchmarks.support.meanwhile import REQUESTS_A_SECOND, swapping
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

_BLOCKS_EACH = 5
# A store of its own, since its pointers move.
_SEED = 20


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
    parser.add_argument("--seconds", type=int, default=25, help="Of traffic during the swap.")
    seconds, store = parser.parse_args().seconds, full_store()
    index, rows = open_reference(store), []
    requests = [*requests_for(index, 15_000, 9000), *requests_for(index, 380_000, 1000)]
    np.random.default_rng(0).shuffle(requests)
    snapshot, served = index.snapshot, store.snapshots.current()
    with (
        tempfile.TemporaryDirectory() as folder,
        coview_server(Path(folder), store, requests, one_core=False) as server,
    ):
        load(server, requests[0], 4)
        idle = paced(server, requests[0], 5, REQUESTS_A_SECOND)
        rows.append(("Serving", *memory_of(psutil.Process(server.pid)).cells(), f"{idle.p99:.0f}"))
        with Peak(server.pid, unobtrusive=True) as peak:
            with swapping(store, snapshot, server):
                busy = paced(server, requests[0], seconds, REQUESTS_A_SECOND)
            rows.append(("Swapping, with the join", *peak.take().cells(), f"{busy.p99:.0f}"))
    swapped = store.snapshots.current()
    store.snapshots.point_to(served)
    shutil.rmtree(store.local / "snapshots" / swapped)
    title = f"{len(index):,} listings (at most 2x the memory, and 3x the p99)"
    report(title, ["", "Resident GB", "Anonymous GB", "p99 µs"], rows)


if __name__ == "__main__":
    main()
