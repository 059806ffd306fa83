"""A night's date is local to its listing, even where a file writes it as an instant."""

from collections.abc import Mapping

from coview.indexer.inputs.findings import Effect
from coview.indexer.inputs.parsing.layouts import FileColumn
from coview.indexer.inputs.parsing.tables import RowCheck
from coview.indexer.inputs.workspace import literal


def in_listing_zone(rows: str, cells: Mapping[str, FileColumn]) -> str:
    """`rows` has these dates as they are written, and each listing's `_zone`."""
    instants, timed, dates = [], [], []
    for name, cell in cells.items():
        given, instant = f"{name}_cell", f"{name}_instant"
        if cell.zone:
            moment = f"epoch_us({given})"
            local = f"local_time({given}, {literal(cell.zone)})"
            midnight = f"{moment} % 86400000000 = 0 OR {local}::TIME = '00:00'"
        else:
            # The date is known by now, so the text need only give the clock and the offset.
            moment = f"CASE WHEN is_instant({given}) THEN instant_on({name}, {given}) END"
            midnight = f"is_midnight({given})"
        instants.append(f"{moment} AS {instant}")
        timed.append(f"CASE WHEN {instant} IS NULL THEN false ELSE NOT ({midnight}) END")
        day = f"coalesce(timezone(_zone, make_timestamptz({instant}))::DATE, {name})"
        dates.append(
            f"CASE WHEN _timed AND {name} IS NOT NULL THEN {day} ELSE {name} END AS {name}"
        )
    # A row whose times are all midnight holds plain dates that a program has made into instants.
    return f"""(
        SELECT * REPLACE ({", ".join(dates)}) FROM (
            SELECT *, {" OR ".join(timed)} AS _timed
            FROM (SELECT *, {", ".join(instants)} FROM {rows})))"""


def needs_a_zone(name: str) -> RowCheck:
    return RowCheck(
        Effect.REFUSED,
        name,
        f"_timed AND {name}_instant IS NOT NULL AND row IS NOT NULL AND _zone IS NULL",
        "is an instant, and its listing has no time zone to tell the date by",
        "Pass --timezone, give the listings a timezone column, or export plain dates.",
    )
