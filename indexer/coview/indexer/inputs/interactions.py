"""The log of what visitors did, cleaned and kept on disk."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

from coview.indexer.inputs.findings import Effect, TableReport
from coview.indexer.inputs.identities import with_strangers_apart, zero_is_placeholder_in
from coview.indexer.inputs.parsing import values
from coview.indexer.inputs.parsing.files import File
from coview.indexer.inputs.parsing.layouts import FileLayout
from coview.indexer.inputs.parsing.staging import Stager
from coview.indexer.inputs.parsing.tables import (
    InputColumn,
    InputTable,
    MissingColumnError,
    RowCheck,
)
from coview.indexer.inputs.settings import Source
from coview.indexer.inputs.workspace import Connection, Workspace


class InteractionKind(IntEnum):
    VIEW = 0
    SAVE = 1
    DISLIKE = 2
    BOOK = 3
    CANCEL = 4
    # On a page of search results. It is never a view.
    SHOWN = 5


IS_SHOWN = f"kind = {InteractionKind.SHOWN:d}"
_KINDS = {kind.name.lower(): int(kind) for kind in InteractionKind} | {"ignore": -1}
_OTHER_NAMES = {
    "view": ("viewed", "views", "pageview", "page_view"),
    "save": ("saved",),
    "dislike": ("disliked",),
    "book": ("booked", "booking"),
    "cancel": ("cancelled", "canceled", "cancellation"),
    "shown": (),
}
_CHECKS = (
    RowCheck(Effect.IGNORED, "kind", "kind = -1", "is a kind to ignore"),
    RowCheck(
        Effect.IGNORED,
        "request_id",
        f"{IS_SHOWN} AND request_id IS NOT NULL",
        "shows that the listing was shown by coview, which must not learn from itself",
    ),
    RowCheck(
        Effect.IGNORED,
        "session_id",
        """CASE WHEN session_id IS NULL THEN visitor_id IS NULL
            AND (session_id_read IS NOT NULL OR visitor_id_read IS NOT NULL) END""",
        "is of no session and no visitor, since its id stands for nothing",
    ),
    RowCheck(
        Effect.IGNORED,
        "timestamp",
        """CASE WHEN session_id IS NULL AND timestamp IS NULL
            THEN is_no_time(timestamp_cell::VARCHAR) END""",
        "stands for no time, and the row has no session_id",
    ),
    RowCheck(
        Effect.MALFORMED,
        "session_id",
        "session_id IS NULL AND visitor_id IS NULL",
        "is no id, and neither is visitor_id",
        "Give each row a session_id, or a visitor_id and a timestamp.",
    ),
    RowCheck(
        Effect.MALFORMED,
        "timestamp",
        "session_id IS NULL AND timestamp IS NULL",
        f"is not {values.MOMENT.expected}",
        "A row with no session_id needs one.",
    ),
    RowCheck(
        Effect.UNKNOWN,
        "kind",
        "kind_cell IS NOT NULL AND kind IS NULL",
        "is not view, save, dislike, book, cancel or shown",
        'Map it to one of those, or to ignore, in coview.toml: kinds.yours = "view".',
    ),
    RowCheck(Effect.UNREADABLE, "check_out", "check_out <= check_in", "is not after check_in"),
)
_SELECT = """
    row,
    CASE WHEN session_id IS NOT NULL THEN hash(session_id) END AS session,
    CASE WHEN visitor_id IS NOT NULL THEN hash(visitor_id) END AS visitor,
    timestamp AS time,
    coalesce(kind, 0)::TINYINT AS kind,
    CASE WHEN check_out <= check_in THEN NULL ELSE check_in END AS check_in,
    CASE WHEN check_out <= check_in THEN NULL ELSE check_out END AS check_out,
    guests, request_id, score::FLOAT AS score,
    CASE WHEN list_id IS NOT NULL THEN hash(list_id) END AS list
"""


@dataclass(frozen=True)
class Interactions:
    """Valid until the workspace closes.

    `rows_with_shown` is SQL for: row (the listing's), session, visitor and list (64-bit hashes),
    time (microseconds since 1970), position (file order), kind, check_in, check_out, guests,
    request_id and score. Every row has a session, or a visitor and a time.
    """

    workspace: Workspace
    rows_with_shown: str
    report: TableReport
    kind_counts: dict[str, int]
    has_visitors: bool

    @property
    def count(self) -> int:
        return sum(self.kind_counts.values())

    @property
    def rows(self) -> str:
        """What visitors did, without the search results that they were shown."""
        return f"(SELECT * EXCLUDE (list) FROM {self.rows_with_shown} WHERE NOT {IS_SHOWN})"

    def connect(self, *, with_shown: bool = False) -> Connection:
        """A new connection with the view `interactions`."""
        rows = self.rows_with_shown if with_shown else self.rows
        return self.workspace.connect().execute(f"CREATE VIEW interactions AS FROM {rows}")


def read_log(stager: Stager, with_ids: bool, with_shown: bool = True) -> Interactions | None:
    """`with_ids` keeps session_id and visitor_id as text too.

    Search results are often most of a log, so it is read far sooner without them.
    """
    select = _SELECT + (", session_id, visitor_id" if with_ids else "")

    def adapt(source: Source, file: File, layout: FileLayout) -> InputTable:
        table = _table(select, source.kinds)
        found = table.match(layout, source, file)
        if "session_id" not in found and not {"visitor_id", "timestamp"} <= found.keys():
            name = "timestamp" if "visitor_id" in found else "session_id"
            why = "Interactions need a session_id, or a visitor_id and a timestamp."
            raise MissingColumnError(table.column(name), name, why)
        return (
            table if with_shown else replace(table, unwanted=("kind", f"{InteractionKind.SHOWN:d}"))
        )

    staged = stager.stage(_table(select, {}), adapt)
    if staged is None:
        return None
    rows = _without_zeros(stager.db, staged.rows, staged.report, with_ids)
    if {"session_id", "visitor_id"} <= {*staged.report.columns} and not stager.share:
        rows, shared = with_strangers_apart(stager.db, stager.workspace, rows)
        if shared:
            staged.report.notes.append(
                f"Several visitors share a session_id ({shared:,} such ids), so each of them has "
                "a session of their own."
            )
    kinds = stager.db.execute(f"""
        SELECT kind, count(*), count(visitor) FROM {rows} GROUP BY kind ORDER BY kind
    """).fetchall()
    return Interactions(
        stager.workspace,
        rows,
        staged.report,
        {InteractionKind(kind).name.lower(): count for kind, count, *_ in kinds},
        any(visitors for kind, _, visitors in kinds if kind != InteractionKind.SHOWN),
    )


def _without_zeros(db: Connection, rows: str, report: TableReport, with_ids: bool) -> str:
    """Blanks an id or a time of zero, where the rest of the log shows that it stands for none."""
    blanked = []
    for name in "session", "visitor":
        if f"{name}_id" in report.columns and zero_is_placeholder_in(db, rows, name):
            report.notes.append(f"A {name}_id of 0 is taken for none.")
            blanked.append(f"nullif({name}, hash('0')) AS {name}")
            blanked += [f"nullif({name}_id, '0') AS {name}_id"] * with_ids
    # The start of 1970, in any time zone.
    zero = "time < 86400000000"
    if all(
        db.execute(f"FROM {rows} WHERE {times} LIMIT 1").fetchall()
        for times in (zero, f"time > {values.FIRST_REAL_TIME}")
    ):
        report.notes.append("A timestamp at the start of 1970 is taken for none.")
        blanked.append(f"CASE WHEN NOT {zero} THEN time END AS time")
    if not blanked:
        return rows
    return f"""(FROM (SELECT * REPLACE ({", ".join(blanked)}) FROM {rows})
        WHERE session IS NOT NULL OR visitor IS NOT NULL AND time IS NOT NULL)"""


def _table(select: str, own_kinds: Mapping[str, str]) -> InputTable:
    names = {other: name for name, others in _OTHER_NAMES.items() for other in (name, *others)}
    names |= {own.strip().lower(): name for own, name in own_kinds.items()}
    kind = values.choice(None, {word: _KINDS[name] for word, name in names.items()})
    columns = (
        InputColumn("listing_id", values.ID, required=True),
        InputColumn("session_id", values.ID),
        InputColumn("visitor_id", values.ID, aliases=("user_id",)),
        InputColumn("timestamp", values.MOMENT, aliases=("occurred_at", "event_time")),
        InputColumn(
            "kind", replace(kind, type="TINYINT"), aliases=("event_type", "event", "action")
        ),
        InputColumn("check_in", values.DAY),
        InputColumn("check_out", values.DAY),
        InputColumn("guests", values.whole(1, 10_000)),
        InputColumn("request_id", values.ID),
        InputColumn("list_id", values.ID),
        InputColumn("score", values.decimal(0, 100)),
    )
    return InputTable(
        "interactions", columns, select, checks=_CHECKS, stay_dates=("check_in", "check_out")
    )
