"""Pages of search results: the listings that were `shown` together, and the session of each."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.parts import Array
from coview.indexer.inputs.workspace import Connection
from coview.indexer.sessions.sessions import offsets

# Of a longer page, only the first listings count.
MAX_PAGE_LISTINGS = 100
# A visitor or session with more pages than this in a day is a scraper.
MAX_PAGES_A_DAY = 500
NO_SESSION = -1
# The `page` of a row with no list_id. Such rows are one page until a longer pause than this, since
# many sites log each card as it is drawn.
NO_LIST, _PAUSE = 0, 1_000_000
_DAY = 86_400_000_000


class Pages(NamedTuple):
    starts: Array  # int64[pages + 1], into rows
    rows: Array  # Distinct within a page, in the log's order.
    sessions: Array  # A `number` of the extents, or NO_SESSION if nothing was viewed.
    times: Array
    positions: Array


def find_pages(connection: Connection, extents: pa.Table, idle: int) -> Pages:
    """From the view `log`, as `write_partitions` wrote it. Times are in microseconds.

    `extents` has each session's `number`, `given` and `owner`, and its `first` and `last` times.
    A page between two sessions of a visitor joins the later, so a split by time never leaks it.
    """
    connection.register("extents", extents)
    connection.execute(f"""
        CREATE TABLE shown AS
        SELECT given, owner, row, time, position, CASE WHEN page <> {NO_LIST} THEN page
            ELSE hash(count(*) FILTER (opens) OVER (PARTITION BY given, owner, page ORDER BY time))
            END AS page
        FROM (SELECT *, time > {_PAUSE} + lag(time) OVER (
                PARTITION BY given, owner, page ORDER BY time) AS opens
            FROM log WHERE page IS NOT NULL)
    """)
    connection.execute(f"""
        CREATE TABLE pages AS
        SELECT given, owner, page, min(time) AS time, min(position) AS position
        FROM shown GROUP BY given, owner, page HAVING min(row) < max(row)
        QUALIFY count(*) OVER (PARTITION BY given, owner, min(time) // {_DAY}) <= {MAX_PAGES_A_DAY}
    """)
    pages = connection.execute(f"""
        SELECT time, position, coalesce(
            CASE WHEN pages.given OR time <= last + {idle} THEN number END, {NO_SESSION}) AS session
        FROM pages ASOF LEFT JOIN extents
            ON pages.given = extents.given AND pages.owner = extents.owner
            AND CASE WHEN pages.given THEN {2**62} ELSE time + {idle} END >= first
        ORDER BY position
    """).fetchnumpy()
    shown = connection.execute("""
        SELECT pages.position, row FROM shown JOIN pages USING (given, owner, page)
        GROUP BY pages.position, row ORDER BY pages.position, min(shown.position)
    """).fetchnumpy()
    firsts = np.searchsorted(shown["position"], pages["position"])
    lengths = np.diff(firsts, append=len(shown["row"]))
    kept = np.arange(len(shown["row"])) - np.repeat(firsts, lengths) < MAX_PAGE_LISTINGS
    starts = offsets(lengths.clip(max=MAX_PAGE_LISTINGS))
    return Pages(starts, shown["row"][kept], pages["session"], pages["time"], pages["position"])
