"""Guests' reviews, cleaned and kept on disk."""

from dataclasses import dataclass

from coview.indexer.inputs.findings import TableReport
from coview.indexer.inputs.parsing import values
from coview.indexer.inputs.parsing.staging import Stager
from coview.indexer.inputs.parsing.tables import InputColumn, InputTable
from coview.indexer.inputs.workspace import Connection, Workspace

_REVIEWS = InputTable(
    "reviews",
    (
        InputColumn("listing_id", values.ID, required=True),
        InputColumn("date", values.DAY),
        InputColumn("text", values.TEXT, aliases=("comments",)),
        InputColumn("score", values.decimal(0, 100), aliases=("rating",)),
    ),
    "row, date, text, score::FLOAT AS score",
)


@dataclass(frozen=True)
class Reviews:
    """`rows` is SQL for row (the listing's), date, text, score and position (file order)."""

    workspace: Workspace
    rows: str
    report: TableReport

    def connect(self) -> Connection:
        """A new connection with the view `reviews`."""
        return self.workspace.connect().execute(f"CREATE VIEW reviews AS FROM {self.rows}")


def read_reviews(stager: Stager) -> Reviews | None:
    staged = stager.stage(_REVIEWS)
    return Reviews(stager.workspace, staged.rows, staged.report) if staged else None
