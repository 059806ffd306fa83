"""How long sessions are remembered. They are kept where the ledger is."""

from pydantic import Field

from coview.storage.ledger.settings import LedgerSettings


class SessionMemorySettings(LedgerSettings):
    session_minutes: float = Field(default=30, gt=0)
    """How long an idle session's trip and views are remembered."""
    max_sessions: int = Field(default=1_000_000, ge=2)
    """The most sessions that are remembered. Past it, the oldest are forgotten early."""
