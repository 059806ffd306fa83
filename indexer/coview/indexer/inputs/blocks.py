"""Bookings, holds and host blocks. None is skipped as malformed: that would open a booked night."""

import pyarrow as pa

from coview.core.catalogue.column_types import MAX_UNITS
from coview.core.catalogue.export import BLOCKS
from coview.core.errors import InputError
from coview.indexer.inputs.findings import Effect, TableReport
from coview.indexer.inputs.parsing import values
from coview.indexer.inputs.parsing.staged import Staged
from coview.indexer.inputs.parsing.staging import Stager
from coview.indexer.inputs.parsing.tables import InputColumn, InputTable, RowCheck
from coview.indexer.inputs.workspace import Workspace
from coview.storage.maps import give_back_memory

_KINDS = ("booking", "hold", "host")
_KIND = values.choice(
    "booking, hold or host, and is taken for a booking of every unit",
    {kind: kind for kind in _KINDS}
    | dict.fromkeys(("book", "booked", "reservation"), "booking")
    | dict.fromkeys(("host block", "host_block", "block", "blocked", "owner"), "host"),
)
_FLAG = values.flag(yes=("cancelled", "canceled"), no=("active", "confirmed"))
# Whether a status lifts its block. A request to cancel does not.
_STATUS = values.ValueReader(
    "BOOLEAN",
    "a status that coview knows, so the block stands. Map a column of your own to cancelled",
    """CASE
        WHEN regexp_full_match(lower($v),
            '((guest|host|owner).?)?cancell?ed(.?by.*)?|declined|denied|rejected|expired|void(ed)?')
            THEN true
        WHEN regexp_full_match(lower($v), 'confirmed|accepted|approved|active|booked|reserved|paid'
            || '|pending|new|modified|completed?|checked.?(in|out)|held|hold|blocked')
            THEN false END""",
)
_CANCELLED = values.flag_or_time("true, false or a time, so the block stands", _FLAG)
_CANCELLED_HEADERS = ("canceled", "cancelled_at", "canceled_at", "is_cancelled", "is_canceled")
# A time with no offset may be UTC or the listing's own, so a hold lasts until the later of them.
_EXPIRY = """CASE WHEN is_instant(expires_at_cell::VARCHAR) THEN expires_at ELSE greatest(
    epoch_us(timezone(coalesce(_zone, 'Etc/GMT+12'), make_timestamp(expires_at))), expires_at) END
"""
_BLOCKS = InputTable(
    "blocks",
    (
        InputColumn("listing_id", values.ID, required=True),
        InputColumn("block_id", values.ID, required=True, aliases=("booking_id", "reservation_id")),
        InputColumn("check_in", values.DAY, required=True),
        InputColumn("check_out", values.DAY, required=True),
        InputColumn("kind", _KIND),
        InputColumn("revision", values.whole(0, 2**63 - 1)),
        InputColumn("created_at", values.MOMENT),
        InputColumn("cancelled", _CANCELLED, aliases=_CANCELLED_HEADERS),
        InputColumn("status", _STATUS, aliases=("booking_status", "reservation_status", "state")),
        InputColumn("expires_at", values.MOMENT),
        InputColumn(
            "units", values.whole(1, MAX_UNITS), if_unreadable="the block takes every unit"
        ),
    ),
    # Some databases write "never" as the first moment of 1970, which must not lift a block.
    # Stays that share an id such as "NULL" are not revisions of one another.
    f"""
    row,
    CASE WHEN is_no_id(block_id) THEN concat_ws(' ', block_id, check_in, check_out)
        ELSE block_id END AS block_id,
    check_in, check_out, coalesce(kind, 'booking') AS kind, revision,
    CASE WHEN created_at > {values.FIRST_REAL_TIME} THEN created_at END AS created_at,
    check_out = check_in OR coalesce(
        CASE WHEN cancelled <> 0 THEN cancelled <> -2 END, status, false) AS cancelled,
    CASE WHEN cancelled > 0 THEN cancelled END AS cancelled_at,
    CASE WHEN expires_at > {values.FIRST_REAL_TIME} THEN {_EXPIRY} END AS expires_at,
    coalesce(units, CASE WHEN units_cell IS NOT NULL OR kind_cell IS NOT NULL AND kind IS NULL
        THEN {MAX_UNITS} END) AS units,
    revision_cell IS NOT NULL AND revision IS NULL AS unordered
    """,
    malformed=Effect.REFUSED,
    checks=[
        RowCheck(
            Effect.REFUSED,
            "check_out",
            "check_out < check_in",
            "is before check_in",
            "check_out is the morning of departure, so one night ends the day after it begins.",
        ),
        # Kept as a cancelled block, so that it still replaces an earlier revision.
        RowCheck(
            Effect.NOTED,
            "check_out",
            "check_out = check_in",
            "is the day of check_in, so the stay has no night and closes none",
            "If it is a stay's last night, export the morning of departure instead.",
        ),
    ],
    stay_dates=("check_in", "check_out"),
    matches_loosely=True,
)
# Of a block's rows the highest revision wins, and then the one that keeps nights closed longest.
_PRECEDENCE = """
    revision DESC NULLS LAST, cancelled, expires_at DESC NULLS FIRST, kind = 'hold',
    kind <> 'host', units DESC NULLS LAST, check_in, check_out, kind, created_at, cancelled_at
"""


def read_blocks(stager: Stager) -> tuple[pa.Table, TableReport] | None:
    staged = stager.stage(_BLOCKS)
    if staged is None:
        return None
    stager.db.execute(f"""
        CREATE TABLE repeated_blocks AS
        SELECT hash(row, block_id) AS key FROM {staged.rows} GROUP BY key HAVING count(*) > 1
    """)
    repeated = "hash(row, block_id) IN (FROM repeated_blocks)"
    if stager.db.execute("FROM repeated_blocks LIMIT 1").fetchall():
        _refuse_unordered(stager, staged, repeated)
        _refuse_conflicts(stager, staged, repeated)
    blocks = stager.collect(
        f"""
        SELECT row, block_id, check_in, check_out, kind::ENUM{_KINDS}, revision, created_at,
            cancelled, cancelled_at, expires_at, units
        FROM (
            FROM {staged.rows} WHERE NOT {repeated}
            UNION ALL
            FROM {staged.rows} WHERE {repeated}
            QUALIFY row_number() OVER (PARTITION BY row, block_id ORDER BY {_PRECEDENCE}) = 1
        )
        ORDER BY row, block_id
        """,
        BLOCKS,
    )
    staged.report.repeated = staged.report.kept - blocks.num_rows
    # One chunk, so that a replica can search the blocks in place.
    columns = [_joined(stager.workspace, blocks.select([name])) for name in BLOCKS.names]
    return pa.table(columns, BLOCKS), staged.report


def _joined(workspace: Workspace, column: pa.Table) -> pa.ChunkedArray:
    joined = workspace.keep(column.combine_chunks().to_batches(), column.schema)[0]
    give_back_memory()
    return joined


def _refuse_unordered(stager: Stager, staged: Staged, repeated: str) -> None:
    """A row whose revision cannot be read may be the newest, and would lose to any other."""
    found = stager.db.execute(f"""
        SELECT min(position) FILTER (unordered) AS first FROM {staged.rows} WHERE {repeated}
        GROUP BY row, block_id HAVING bool_or(unordered) AND count(revision) > 0
        ORDER BY first LIMIT 1
    """).fetchone()
    if found:
        raise InputError(
            f"{staged.locate(found[0])}, column revision: is not a whole number, and the block "
            "has other rows, so it is not known which is the newest. Correct it."
        )


def _refuse_conflicts(stager: Stager, staged: Staged, repeated: str) -> None:
    """Two stays under one id, with no revision to choose by: dropping either opens its nights."""
    conflict = stager.db.execute(f"""
        SELECT block_id, arg_min(position, (check_in, check_out)),
            arg_max(position, (check_in, check_out))
        FROM (
            FROM {staged.rows} WHERE {repeated}
            QUALIFY rank() OVER (PARTITION BY row, block_id ORDER BY revision DESC NULLS LAST) = 1
        )
        WHERE NOT cancelled
        GROUP BY row, block_id HAVING count(DISTINCT (check_in, check_out)) > 1
        ORDER BY min(position) LIMIT 1
    """).fetchone()
    if conflict:
        first, second = map(staged.locate, sorted(conflict[1:]))
        raise InputError(
            f"{second}, column block_id: {conflict[0]!r} has other dates at {first}. "
            "Give each block an id of its own, or add a revision column to say which is newer."
        )
