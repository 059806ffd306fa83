"""The strip log and the listings that it speaks of."""

from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from coview.core.errors import InputError
from coview.lab.logs.logs import LogDatabase
from coview.storage.locations import Place, RemotePlace
from coview.storage.strips.log import FORMAT, STRIPS

_LISTING_COLUMNS = [
    *("listing_id", "market", "host_id", "host_since", "latitude", "longitude"),
    *("price", "capacity", "property_type", "active", "identical_units"),
]


def add_strips(logs: LogDatabase, log: Place, scratch: Path) -> None:
    """A remote log is copied into `scratch`, since it is read several times."""
    logs.db.register("no_strips", STRIPS.empty_table())
    source = "no_strips"
    if files := _files(log, scratch):
        _refuse_unreadable(logs, log, files)
        logs.db.read_parquet(files, union_by_name=True, hive_partitioning=False).to_view("logged")
        source = "(FROM logged UNION ALL BY NAME FROM no_strips)"
    # Ids are trimmed, as they are when interactions are read.
    logs.execute(f"""
        CREATE MACRO hashed(id) AS CASE WHEN id IS NOT NULL THEN hash(trim(id)) END;
        CREATE VIEW pages AS
        SELECT *, epoch_us(served_at) AS time,
            hash(trim(coalesce(visitor_id, session_id, request_id))) AS who
        FROM {source};
        CREATE VIEW strips AS FROM pages WHERE anchor_id IS NOT NULL
    """)


def add_listings(logs: LogDatabase, exported: pa.Table) -> pa.ChunkedArray:
    """The export's listings, then those that only the strip log knows. Returns their ids.

    A booking must count even if its listing has since left the catalogue.
    """
    table = exported.select(_LISTING_COLUMNS)
    logs.db.register("exported", table)
    gone = logs.db.sql("""
        SELECT listing_id FROM (SELECT DISTINCT anchor_id AS listing_id FROM strips)
        ANTI JOIN exported USING (listing_id)
    """).to_arrow_table()
    table = pa.concat_tables([table, gone], promote_options="default")
    rows = pa.array(np.arange(len(table), dtype=np.int32))
    logs.db.register("listings", table.append_column("row", rows))
    return table["listing_id"]


def _files(log: Place, scratch: Path) -> list[str]:
    files = []
    for day in (name for name in log.names() if name.startswith("day=")):
        for name in (name for name in (log / day).names() if name.endswith(".parquet")):
            path = log.local / day / name if log.local else scratch / f"{day}-{name}"
            if isinstance(log, RemotePlace):
                log.download(f"{day}/{name}", path)
            files.append(str(path))
    return files


def _refuse_unreadable(logs: LogDatabase, log: Place, files: list[str]) -> None:
    try:
        newest = logs.value(
            """SELECT max(decode(value)::INT) FROM parquet_kv_metadata($files)
            WHERE key = 'coview_format'""",
            files=files,
        )
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{log} holds a damaged file; remove it. {cause}") from None
    if (newest or 0) > FORMAT:
        raise InputError(
            f"{log} was written by a newer coview (format {newest}). Upgrade this one."
        )
