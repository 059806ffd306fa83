"""Which model to judge on which sessions, so that it never meets one that it learned from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.export import Export
from coview.core.chunked import rows_in
from coview.core.errors import MissingDataError
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.inputs.interactions import Interactions
from coview.indexer.sessions.preparation import prepare_log, prepare_sessions
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.training.record import OPENING_VIEWS, REMEMBERED, TrainingRecord
from coview.indexer.training.train import train

# In a small market, new sessions often begin like old ones. Past this share it is no coincidence.
_COINCIDENCE = 0.5
# Nor is a stretch of the log in which nearly all match. This is 50 in a row, or 120 with 7 misses.
_NEARLY_ALL, _STRETCH_SURPLUS = 0.9, 5
_LEAST_OPENINGS = 10
# A few stragglers after the build are not worth more than a split of the whole log.
_LEAST_LATER = 1000
_MOST_HELD_OUT = 500_000
_DAY = 86_400


@dataclass(frozen=True)
class Holdout:
    """A model, and sessions that its fitting did not see, as rows of the export."""

    export: Export
    snapshot: Snapshot
    test: Sessions
    # The sessions that it learned from, where they are at hand.
    training: Sessions | None
    method: str  # held-out file, later sessions or retrained
    notes: tuple[str, ...]

    @cached_property
    def snapshot_rows(self) -> Array:
        """The snapshot's row for each of the export's, or -1."""
        return rows_in(self.export.listings["listing_id"], self.snapshot.listings["listing_id"])

    @cached_property
    def sessions_seen(self) -> Array:
        """How many training sessions saw each listing of the export."""
        return np.where(self.snapshot_rows >= 0, self.snapshot.sessions[self.snapshot_rows], 0)


class Split(NamedTuple):
    """A log's early sessions, weighed as a build would, its newest, and all its search results."""

    early: Sessions
    late: Sessions
    pages: Sessions


@dataclass(frozen=True)
class Evaluation:
    """A published model, and a log that may or may not be the one it was built from."""

    export: Export
    snapshot: Snapshot
    log: Interactions
    progress: Callable[[str], None] = lambda _: None

    @property
    def recipe(self) -> TrainingSettings:
        return TrainingSettings(**self.snapshot.facts.get("settings", {}))

    def holdout(self, settings: EvaluationSettings) -> Holdout:
        if settings.held_out is False:
            return self._retrained(settings.test_share)
        sessions, _ = prepare_sessions(self.log, self.recipe, self.progress, window=False)
        record = TrainingRecord.kept_in(self.snapshot)
        if record is None or not record.sessions:
            return self._as_published(sessions, "held-out file", "The model saw no sessions.")

        newest = record.newest_time if sessions.timed else None
        if newest is not None:
            # A day's margin: a session that the build's log cut short was partly learned from.
            later = sessions[sessions.times > newest + _DAY]
            if len(sessions) and sessions.times[0] > newest:
                note = "Every session of this log ended after the newest that the model saw."
                return self._as_published(sessions, "held-out file", note)
            if len(later) >= _LEAST_LATER and not settings.held_out:
                note = f"Only the {len(later):,} sessions from after the build's log are used."
                return self._as_published(later, "later sessions", note)

        matches = self._matches(record, sessions)
        checked = len(matches) >= _LEAST_OPENINGS
        # The record holds only the newest sessions of a long log.
        unproven = newest is not None and not (checked and record.sessions <= REMEMBERED)
        suspect = unproven or (checked and _overlaps(matches))
        suspect |= record.share_within(self.export.listings, sessions) > _NEARLY_ALL
        if suspect and not settings.held_out:
            return self._retrained(settings.test_share)
        note = "Too few sessions are long enough to check that the model did not learn from them."
        if checked:
            note = (
                f"This log is taken as held out: {matches.mean():.1%} of its longer sessions begin "
                f"like one of the last {min(record.sessions, REMEMBERED):,} that the model learned "
                "from. If it did learn from them, pass --no-held-out."
            )
        if newest is not None:
            note += " They are not all later than the model's, which flatters every model."
        return self._as_published(sessions, "held-out file", note)

    def split(self, test_share: float) -> Split:
        sessions, pages, _ = prepare_log(self.log, self.recipe, self.progress)
        early, late = sessions.split(min(test_share, _MOST_HELD_OUT / max(1, len(sessions))))
        if not (len(early) and len(late)):
            raise MissingDataError(f"{len(sessions)} sessions are too few to split by time.")
        newest = early.weights.max()
        early, pages = (replace(own, weights=own.weights / newest) for own in (early, pages))
        return Split(early, late, pages)

    def _as_published(self, test: Sessions, method: str, note: str) -> Holdout:
        return Holdout(self.export, self.snapshot, test, None, method, (note,))

    def _retrained(self, test_share: float) -> Holdout:
        self.progress("The model may have learned from this log, so it is split by time")
        early, late, pages = self.split(test_share)
        notes = [
            "The published model may have learned from this log, so it is not the one judged. "
            f"One with its settings learned from the first {len(early):,} sessions, and is "
            f"judged on the last {len(late):,}. If the model never saw this log, pass --held-out."
        ]
        if self.snapshot.facts["training"].get("embeddings"):
            notes.append(
                "It lacks the published model's embeddings, which the store does not keep."
            )
        snapshot = train(self.export, early, self.recipe, self.progress, pages=pages)
        return Holdout(self.export, snapshot, late, early, "retrained", tuple(notes))

    def _matches(self, record: TrainingRecord, sessions: Sessions) -> Array:
        """For each of the longer sessions, whether it begins like one of the model's."""
        newest = sessions[-REMEMBERED:]
        long = replace(newest[newest.lengths >= OPENING_VIEWS], timed=False)
        return record.may_have_seen(self.export.listings, long)


def _overlaps(matches: Array) -> bool:
    """Chance matches are scattered. Sessions that were learned from all match, in one stretch."""
    surplus = np.cumsum(np.append(0, matches - _NEARLY_ALL))
    best_stretch = (surplus - np.minimum.accumulate(surplus)).max()
    return bool(matches.mean() > _COINCIDENCE or best_stretch >= _STRETCH_SURPLUS)
