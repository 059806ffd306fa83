"""How long visitors' histories are kept. They are kept where the ledger is."""

from pydantic import Field

from coview.storage.ledger.settings import LedgerSettings


class VisitorSettings(LedgerSettings):
    visitor_days: float = Field(default=400, gt=0, le=36_500)
    """How long a visitor's history is kept after it last changed."""
