"""A simulation, written as the Parquet files that `coview build` reads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from coview.core.errors import InputError
from coview.lab.simulator.simulation import Simulation

TABLES = ("listings", "calendar", "interactions", "blocks", "reviews")
_MARK = {b"coview": b"simulated"}
_ROW_GROUP = 500_000
_PROGRESS_ROWS = 10_000_000
# A dictionary of ids that seldom repeat costs more time than it saves space.
_REPETITIVE = ["market", "currency", "timezone", "kind", "check_in", "check_out", "guests"]
_REPETITIVE_IN_CALENDAR = ["listing_id", "date", "price"]


def write_files(
    simulation: Simulation,
    folder: Path,
    interactions: Iterable[pa.Table] | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> dict[str, int]:
    """Write the tables, and count their rows. With no `interactions`, run to the end.

    The simple world has no calendar, since its prices never vary.
    """
    paths = {name: folder / f"{name}.parquet" for name in TABLES}
    for path in paths.values():
        if path.exists() and not _is_simulated(path):
            raise InputError(f"{path} exists and is not simulated data; choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    sources: dict[str, Callable[[], Iterable[pa.Table]]] = {
        "listings": simulation.listings,
        "calendar": simulation.calendar,
        "interactions": lambda: simulation.run() if interactions is None else interactions,
        "blocks": simulation.blocks,
        "reviews": lambda: [simulation.reviews()],
    }
    if simulation.settings.world == "simple":
        del sources["calendar"]
    # Named last, so that an interrupted run leaves no mix of two simulations.
    drafts = {name: folder / f".{name}.partial" for name in sources}
    try:
        rows = {}
        for name in sources:
            progress(f"Simulating {name}")
            rows[name] = _write(sources[name](), drafts[name], progress)
        for name, path in paths.items():
            if name in drafts:
                drafts[name].replace(path)
            else:
                path.unlink(missing_ok=True)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    return rows


def _is_simulated(path: Path) -> bool:
    try:
        return bool(pq.read_schema(path).metadata == _MARK)
    except pa.ArrowInvalid:
        return False


def _write(tables: Iterable[pa.Table], path: Path, progress: Callable[[str], None]) -> int:
    groups = _row_groups(tables)
    first, rows = next(groups), 0
    schema = first.schema.with_metadata(_MARK)
    repetitive = _REPETITIVE_IN_CALENDAR if "available" in schema.names else _REPETITIVE
    with (
        pq.ParquetWriter(path, schema, use_dictionary=repetitive) as writer,
        ThreadPoolExecutor(1) as background,
    ):
        # One group is encoded while the next is simulated.
        writing = background.submit(lambda: None)
        for group in chain([first], groups):
            writing.result()
            writing = background.submit(writer.write_table, group)
            rows += group.num_rows
            if rows % _PROGRESS_ROWS < group.num_rows:
                progress(f"  {rows:,} rows")
        writing.result()
    return rows


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) >= _ROW_GROUP:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)
