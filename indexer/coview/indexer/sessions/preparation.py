"""Cuts a log into sessions, one partition of visitors at a time."""

import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from coview.core.parts import Array
from coview.indexer.inputs.interactions import IS_SHOWN, InteractionKind, Interactions
from coview.indexer.inputs.workspace import Connection
from coview.indexer.sessions.pages import NO_LIST, NO_SESSION, Pages, find_pages
from coview.indexer.sessions.sessions import NO_ROW, PER_SESSION, Sessions, offsets, spans
from coview.indexer.settings import SessionSettings
from coview.indexer.workers import Workers

# A session of more views than this, at a median gap under this many seconds, is a crawler's.
CRAWLER_VIEWS, CRAWLER_SECONDS = 100, 2
PARTITION_INTERACTIONS = 3_000_000
# Of more `shown` rows than this, those of a sample of the visitors are kept.
MAX_SHOWN = 30_000_000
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


class CutPartition(NamedTuple):
    sessions: SessionPartition
    pages: SessionPartition
    counts: Counter[str]


class PreparedLog(NamedTuple):
    sessions: Sessions
    # Each is a page of search results. It has the time and the weight of its session.
    pages: Sessions
    # Of what was left out.
    counts: dict[str, int]


def prepare_log(
    log: Interactions | None,
    settings: SessionSettings,
    progress: Callable[[str], None] = lambda _: None,
    window: bool = True,
    workers: Workers | None = None,
    with_pages: bool = True,
) -> PreparedLog:
    """With no `window`, no session is too old."""
    counts, sessions, pages = Counter(NOTHING_LEFT_OUT), [], []
    if log is not None and log.count:
        progress(f"Cutting {log.count:,} interactions into sessions")
        timing = timing_of(days_of(log), settings)
        with tempfile.TemporaryDirectory(dir=log.workspace.folder) as folder:
            with log.connect(with_shown=True) as connection:
                share = page_share(log.kind_counts) if with_pages else 0
                parts = write_partitions(connection, Path(folder), share)
            calls = ((files, settings, timing, window) for files in parts)
            for cut in (workers or Workers()).map(cut_partition, calls):
                sessions.append(cut.sessions)
                pages.append(cut.pages)
                counts.update(cut.counts)
                del cut
    return PreparedLog(merged(sessions), merged(pages), dict(counts))


def prepare_sessions(
    log: Interactions | None,
    settings: SessionSettings,
    progress: Callable[[str], None] = lambda _: None,
    window: bool = True,
    workers: Workers | None = None,
) -> tuple[Sessions, dict[str, int]]:
    """The sessions alone, and counts of what was left out."""
    prepared = prepare_log(log, settings, progress, window, workers, with_pages=False)
    return prepared.sessions, prepared.counts


def page_share(kind_counts: Mapping[str, int]) -> float:
    """The share of the visitors whose search results are kept."""
    return MAX_SHOWN / max(kind_counts.get("shown", 0), MAX_SHOWN)


def cut_partition(
    files: list[str], settings: SessionSettings, timing: Timing, window: bool
) -> CutPartition:
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.read_parquet(files, hive_partitioning=False).create_view("log")
        log = connection.execute("""
            SELECT * EXCLUDE (page) FROM log WHERE page IS NULL
            ORDER BY given, owner, time, position
        """).fetchnumpy()
        sessions, positions, crawlers = _cut_views(log, settings, timing, window)
        firsts, lasts = sessions.starts[:-1], sessions.starts[1:] - 1
        extents = {name: log[name][firsts] for name in ("given", "owner")}
        extents |= {"first": log["time"][firsts], "last": log["time"][lasts]}
        extents["number"] = np.arange(len(sessions))
        pages = find_pages(connection, pa.table(extents), int(settings.idle_minutes * 60 * _SECOND))

    counts = Counter(
        interactions=len(sessions.rows),
        crawler_sessions=int(crawlers.sum()),
        crawler_interactions=int(sessions.lengths[crawlers].sum()),
        sessions_outside_window=int((~crawlers & (sessions.weights == 0)).sum()),
    )
    sessions.weights[crawlers] = 0
    kept = sessions.weights > 0
    return CutPartition(
        SessionPartition(sessions[kept].collapsed(), positions[kept]),
        _as_sessions(pages, sessions, settings, timing, window),
        counts,
    )


def _cut_views(
    log: dict[str, Array], settings: SessionSettings, timing: Timing, window: bool
) -> tuple[Sessions, Array, Array]:
    """Every session, where each ends in the log, and whether it is a crawler's."""
    rows, times, books = log["row"], log["time"], log["books"]
    gaps = np.diff(times, prepend=times[:1])

    opens = np.ones(len(rows), bool)
    ended = (gaps[1:] >= settings.idle_minutes * 60 * _SECOND) | books[:-1]
    strangers = (log["owner"][1:] != log["owner"][:-1]) | (log["given"][1:] != log["given"][:-1])
    opens[1:] = strangers | (ended & ~log["given"][1:])
    starts = np.append(np.flatnonzero(opens), len(rows))

    def latest(values: Array, known: Array, unknown: int = 0) -> Array:
        places = np.maximum.reduceat(np.where(known, np.arange(len(rows)), -1), starts[:-1])
        return np.where(places >= 0, values[places], unknown)

    positions = log["position"][starts[1:] - 1]
    ends, weights = _dated(times[starts[1:] - 1], positions, settings, timing, window)
    dated = log["nights"] > 0
    sessions = Sessions(
        starts,
        rows,
        repeats=np.ones(len(rows), np.uint8),
        weights=weights,
        booked=latest(rows, books, NO_ROW),
        times=ends,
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
    return sessions, positions, crawlers


def _as_sessions(
    pages: Pages, sessions: Sessions, settings: SessionSettings, timing: Timing, window: bool
) -> SessionPartition:
    times, weights = _dated(pages.times, pages.positions, settings, timing, window)
    viewed = pages.sessions != NO_SESSION
    times[viewed] = sessions.times[pages.sessions[viewed]]
    weights[viewed] = sessions.weights[pages.sessions[viewed]]
    fields = {name: np.full(len(times), none, kind) for name, (kind, none) in PER_SESSION.items()}
    fields |= {"times": times, "weights": weights}
    repeats = np.ones(len(pages.rows), np.uint8)
    found = Sessions(pages.starts, pages.rows, repeats, timed=sessions.timed, **fields)
    return SessionPartition(found, pages.positions).where(weights > 0)


def _dated(
    times: Array, positions: Array, settings: SessionSettings, timing: Timing, window: bool
) -> tuple[Array, Array]:
    """`Sessions.times` and `Sessions.weights`, from the last interaction of each."""
    weights = np.ones(len(times), np.float32)
    if timing.newest is None:
        return positions.copy(), weights
    # In a log with times, a session that has none counts as the oldest of the window.
    oldest = timing.newest - int(settings.training_weeks * _WEEK)
    seconds = np.where(times == _NO_TIME, oldest, times // _SECOND)
    if window:
        weights[:] = _weights(timing.newest - seconds, settings)
    return seconds, weights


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


def write_partitions(connection: Connection, folder: Path, page_share: float) -> list[list[str]]:
    """The files of each partition of the view `interactions`. `page` is null but in shown rows."""
    sampled = f"hash(coalesce(session, visitor)) < {page_share * 2.0**64}"
    wanted = f"interactions WHERE {_INTEREST} OR {IS_SHOWN} AND {sampled}"
    ((rows,),) = connection.execute(f"SELECT count(*) FROM {wanted}").fetchall()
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
                CASE WHEN {IS_SHOWN} THEN coalesce(list, {NO_LIST}) END AS page,
                coalesce(session, visitor) % {count} AS part
            FROM {wanted}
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
