"""Where a build prepares its log: on this machine, or on a cluster (see `distributed`)."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from coview.indexer.inputs.read import Inputs
from coview.indexer.inputs.report import InputReport
from coview.indexer.inputs.settings import InputSettings
from coview.indexer.score.terms import Counts
from coview.indexer.sessions.preparation import prepare_log
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import BuildSettings
from coview.indexer.workers import Workers


class Prepared(NamedTuple):
    sessions: Sessions
    # Of search results, as in `PreparedLog`.
    pages: Sessions
    # Of what was left out.
    counts: dict[str, int]
    report: InputReport
    # None if `sessions` are all that there are.
    count_whole_log: Callable[[Sessions], Counts] | None = None


class LogPreparer(Protocol):
    workers: Workers
    # The tables that this machine reads for itself.
    read_here: InputSettings

    def prepare(self, inputs: Inputs) -> Prepared: ...


class LocalPreparer:
    def __init__(self, settings: BuildSettings, progress: Callable[[str], None]) -> None:
        self.workers, self.read_here = Workers(settings.training.threads), settings.inputs
        self._training, self._progress = settings.training, progress

    def prepare(self, inputs: Inputs) -> Prepared:
        sessions, pages, counts = prepare_log(
            inputs.interactions, self._training, self._progress, workers=self.workers
        )
        return Prepared(sessions, pages, counts, inputs.report)
