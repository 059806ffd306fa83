"""Cuts a log into sessions, one partition of visitors at a time."""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from coview.core.parts import Array
from coview.indexer.inputs.interactions import InteractionKind, Interactions
from coview.indexer.inputs.workspace import Connection
from coview.indexer.sessions.sessions import NO_ROW, PER_SESSION, Sessions, offsets, spans
from coview.indexer.settings import SessionSettings
from coview.indexer.workers import Workers

# A session of more views than this, at a median gap under this many seconds, is a crawler's.
CRAWLER_VIEWS, CRAWLER_SECONDS = 100, 2
PARTITION_INTERACTIONS = 3_000_000
NOTHING_LEFT_OUT = dict.fromkeys(
    ("interactions", "crawler_sessions", "crawler_interactions", "sessions_outside_window"), 0
)

_SECOND = 1_000_000
_WEEK = 7 * 86_400
_YEAR = 52 * _WEEK
_NO_TIME = -(2**62)
# A save or a booking shows interest as a view does. A dislike or a cancellation does not.
_INTEREST = (
    f"kind IN ({InteractionKind.VIEW:d}, {InteractionKind.SAVE:d}, {InteractionKind.BOOK:d})"
)


class LogDay(NamedTuple):
    """The interactions of one day, in a log or a share of one."""

    last: int  # Unix seconds.
    interactions: int
    has_seconds: bool


class Timing(NamedTuple):
    """What one partition must know of the whole log's times."""

    newest: int | None  # Unix seconds, or None if the log has no times.
    # Times in whole minutes or days cannot show how fast a visitor clicked.
    has_seconds: bool


class SessionPartition(NamedTuple):
    sessions: Sessions
    positions: Array  # Where each session ends in the log, which orders those that tie in time.

    def where(self, chosen: Array) -> "SessionPartition":
        return SessionPartition(self.sessions[chosen], self.positions[chosen])


def prepare_sessions(
    log: Interactions | None,
    settings: SessionSettings,
    progress: Callable[[str], None] = lambda _: None,
    window: bool = True,
    workers: Workers | None = None,
) -> tuple[Sessions, dict[str, int]]:
    """The sessions, and counts of what was left out. With no `window`, none is too old."""
    report = Counter(NOTHING_LEFT_OUT)
    if log is None or not log.count:
        return Sessions.of([]), dict(report)
    progress(f"Cutting {log.count:,} interactions into sessions")
    timing, partitions = timing_of(days_of(log), settings), []
    with tempfile.TemporaryDirectory(dir=log.workspace.folder) as folder:
        with log.connect() as connection:
            parts = write_partitions(connection, Path(folder), log.count)
        calls = ((files, settings, timing, window) for files in parts)
        for partition, left_out in (workers or Workers()).map(cut_partition, calls):
            partitions.append(partition)
            report.update(left_out)
    return merged(partitions), dict(report)


def cut_partition(
    files: list[str], settings: SessionSettings, timing: Timing, window: bool
) -> tuple[SessionPartition, Counter[str]]:
    with duckdb.connect(config={"threads": 1}) as connection:
        ordered = (
            "FROM read_parquet(?, hive_partitioning = false) ORDER BY given, owner, time, position"
        )
        log = connection.execute(ordered, [files]).fetchnumpy()
    rows, times, books = log["row"], log["time"], log["books"]
    gaps = np.diff(times, prepend=times[0])

    opens = np.ones(len(rows), bool)
    ended = (gaps[1:] >= settings.idle_minutes * 60 * _SECOND) | books[:-1]
    strangers = (log["owner"][1:] != log["owner"][:-1]) | (log["given"][1:] != log["given"][:-1])
    opens[1:] = strangers | (ended & ~log["given"][1:])
    starts = np.append(np.flatnonzero(opens), len(rows))

    def latest(values: Array, known: Array, unknown: int = 0) -> Array:
        places = np.maximum.reduceat(np.where(known, np.arange(len(rows)), -1), starts[:-1])
        return np.where(places >= 0, values[places], unknown)

    positions, ends = log["position"][starts[1:] - 1], times[starts[1:] - 1] // _SECOND
    weights = np.ones(len(ends))
    if timing.newest is not None:
        # In a log with times, a session that has none counts as the oldest of the window.
        ends[ends == _NO_TIME // _SECOND] = timing.newest - int(settings.training_weeks * _WEEK)
        if window:
            weights = _weights(timing.newest - ends, settings)
    dated = log["nights"] > 0
    sessions = Sessions(
        starts,
        rows,
        repeats=np.ones(len(rows), np.uint8),
        weights=weights.astype(np.float32),
        booked=latest(rows, books, NO_ROW),
        times=positions if timing.newest is None else ends,
        visitors=latest(log["visitor"], log["visitor"] > 0),
        check_ins=latest(log["check_in"], dated),
        nights=latest(log["nights"], dated),
        guests=latest(log["guests"], log["guests"] > 0),
        timed=timing.newest is not None,
    )

    crawlers = np.zeros(len(sessions), bool)
    if timing.has_seconds:
        for session in np.flatnonzero(sessions.lengths > CRAWLER_VIEWS):
            first, stop = starts[session : session + 2]
            hurried = np.median(gaps[first + 1 : stop]) < CRAWLER_SECONDS * _SECOND
            crawlers[session] = hurried and times[first] != _NO_TIME
    report = Counter(
        interactions=len(rows),
        crawler_sessions=int(crawlers.sum()),
        crawler_interactions=int(sessions.lengths[crawlers].sum()),
        sessions_outside_window=int((~crawlers & (weights == 0)).sum()),
    )
    kept = ~crawlers & (weights > 0)
    return SessionPartition(sessions[kept].collapsed(), positions[kept]), report


def _weights(ages: Array, settings: SessionSettings) -> Array:
    """0 outside the window."""
    halvings = (ages / (settings.half_life_weeks * _WEEK)).clip(0, 30)
    weights = np.where((ages >= 0) & (ages <= settings.training_weeks * _WEEK), 0.5**halvings, 0)
    # Last year's coming weeks show the season ahead, and count as one half-life old.
    in_season = (ages <= _YEAR) & (ages > _YEAR - settings.season_weeks * _WEEK)
    return np.where(in_season, weights.clip(min=0.5), weights)


def days_of(log: Interactions) -> list[LogDay]:
    with log.connect() as connection:
        days = connection.execute(
            f"""SELECT max(time), count(*), bool_or(time % {60 * _SECOND} <> 0)
            FROM interactions WHERE time IS NOT NULL AND {_INTEREST}
            GROUP BY time // {86_400 * _SECOND}"""
        ).fetchall()
    return [LogDay(last // _SECOND, count, fine) for last, count, fine in days]


def timing_of(days: list[LogDay], settings: SessionSettings) -> Timing:
    """A day may come several times, once from each share of the log."""
    if not days:
        return Timing(None, has_seconds=False)
    lasts, counts, has_seconds = np.array(sorted(days), np.int64).T
    # A few rows from a wrong clock, long after all others, must not push the log out of the window.
    few_after = counts.sum() - counts.cumsum() < counts.sum() / 100
    before_gap = np.append(np.diff(lasts) > max(settings.training_weeks / 2, 4) * _WEEK, True)
    return Timing(int(lasts[np.argmax(few_after & before_gap)]), bool(has_seconds.any()))


def write_partitions(connection: Connection, folder: Path, rows: int) -> list[list[str]]:
    """The files of each partition of the view `interactions`, which has this many rows."""
    count = 1 + rows // PARTITION_INTERACTIONS
    connection.execute(
        f"""COPY (
            SELECT row, position, kind = {InteractionKind.BOOK:d} AS books,
                session IS NOT NULL AS given,
                coalesce(session, visitor) AS owner, coalesce(visitor, 0)::UBIGINT AS visitor,
                coalesce(time, {_NO_TIME}) AS time,
                coalesce(check_in - DATE '1970-01-01', 0)::INT AS check_in,
                coalesce(try_cast(check_out - check_in AS SMALLINT), 0)::SMALLINT AS nights,
                coalesce(try_cast(guests AS SMALLINT), 0)::SMALLINT AS guests,
                coalesce(session, visitor) % {count} AS part
            FROM interactions WHERE {_INTEREST}
        ) TO ? (FORMAT parquet, PARTITION_BY part)""",
        [str(folder)],
    )
    return [sorted(map(str, part.iterdir())) for part in sorted(folder.glob("part=*"))]


def merged(partitions: list[SessionPartition]) -> Sessions:
    return joined(partitions).sessions if partitions else Sessions.of([])


def joined(partitions: list[SessionPartition]) -> SessionPartition:
    """In time order. It empties `partitions` a field at a time, so as not to hold all twice."""
    timed = partitions[0].sessions.timed
    positions = np.concatenate([partition.positions for partition in partitions])
    parts = [dict(vars(partition.sessions)) for partition in partitions]
    partitions.clear()
    order = np.lexsort([positions, np.concatenate([part["times"] for part in parts])])
    positions = positions[order]
    fields = {
        name: np.concatenate([part.pop(name) for part in parts])[order] for name in PER_SESSION
    }

    starts = offsets(np.concatenate([np.diff(part["starts"]) for part in parts])[order])
    firsts = np.empty_like(order)
    firsts[order] = starts[:-1]
    rows, repeats = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint8)
    while parts:
        part = parts.pop(0)
        lengths = np.diff(part["starts"])
        places, firsts = spans(firsts[: len(lengths)], lengths), firsts[len(lengths) :]
        rows[places], repeats[places] = part["rows"], part["repeats"]
    return SessionPartition(Sessions(starts, rows, repeats, timed=timed, **fields), positions)
