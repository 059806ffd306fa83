"""Visitors' histories in time order, cut at the moments when a feed would have been shown."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coview.core.parts import Array
from coview.indexer.inputs.interactions import InteractionKind, Interactions
from coview.indexer.sessions.sessions import Sessions

# Of a long history, a replay reads the newest so many.
_REMEMBERED = 2000
_HISTORIES = """
    WITH log AS (
        SELECT coalesce(visitor, session) AS owner, row, kind, position,
            coalesce(time // 1000, position) AS time,
            CASE WHEN $timed THEN time // 1000000 >= $cut
                ELSE max(position) OVER (PARTITION BY session) >= $cut END AS held_out
        FROM interactions WHERE kind <> $cancel AND (time IS NOT NULL OR NOT $timed)
    ), sampled AS (
        SELECT DISTINCT owner FROM log WHERE held_out ORDER BY hash(owner) LIMIT $owners
    )
    SELECT owner, row, kind, time, held_out FROM log SEMI JOIN sampled USING (owner)
    ORDER BY owner, time, position
"""


class Visit(NamedTuple):
    visitor: int
    # In milliseconds. In a log with no times each interaction takes one, so nothing decays.
    time: int
    # What came before: rows of the export, kinds and times.
    rows: Array
    kinds: Array
    times: Array
    # The listings that the visitor went on to view, save or book for the first time.
    targets: Array


def held_out_visits(
    log: Interactions, test: Sessions, idle_minutes: float, most_cases: int
) -> list[Visit]:
    """An even sample of the visits among the test sessions whose visitor had a history by then.

    A log that cannot tell a visitor's visits apart has one for each interaction.
    """
    known = {
        "timed": test.timed,
        "cut": int(test.times.min()),
        "cancel": int(InteractionKind.CANCEL),
    }
    with log.connect() as connection:
        found = connection.execute(_HISTORIES, known | {"owners": most_cases}).fetchnumpy()
    idle = idle_minutes * 60_000 if test.timed and log.has_visitors else 0
    if not test.timed:
        found["time"] = np.arange(len(found["time"]))
    firsts = np.unique(found["owner"], return_index=True)[1].tolist()
    visits = [
        visit
        for first, stop in pairwise([*firsts, len(found["owner"])])
        for visit in _visits(first, {name: own[first:stop] for name, own in found.items()}, idle)
    ]
    cases = sum(len(visit.targets) for visit in visits)
    return visits[:: max(-(-cases // most_cases), 1)]


def _visits(visitor: int, own: dict[str, Array], idle: float) -> Iterator[Visit]:
    rows, kinds, times = own["row"], own["kind"], own["time"]
    wanted = np.zeros(len(rows), bool)
    wanted[np.unique(rows, return_index=True)[1]] = True
    wanted &= own["held_out"] & ~np.isin(rows, rows[kinds == InteractionKind.DISLIKE])
    starts = np.flatnonzero(np.diff(times) >= idle) + 1
    for first, stop in pairwise([*starts.tolist(), len(rows)]):
        if wanted[first:stop].any():
            before = slice(max(first - _REMEMBERED, 0), first)
            targets = rows[first:stop][wanted[first:stop]]
            yield Visit(
                visitor, int(times[first]), rows[before], kinds[before], times[before], targets
            )
