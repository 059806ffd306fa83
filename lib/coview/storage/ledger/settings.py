"""Which ledger a command uses, and how it is reached."""

from pathlib import Path

from pydantic import Field

from coview.runtime.settings import RedisSettings
from coview.storage.settings import IndexSettings


class LedgerSettings(RedisSettings):
    ledger_folder: Path | None = None
    """Where the ledger is kept when there is no Redis. By default, in the store."""
    retention_days: float = Field(default=7, gt=0)
    """How long the events topic keeps an event. Retired entries are deleted after as long."""
    refuse_seconds: float = Field(default=900, gt=0)
    """Refuse to answer when the calendar may be this far behind Kafka."""
    session_minutes: float = Field(default=30, gt=0)
    """How long an idle session's trip and views are remembered."""
    max_sessions: int = Field(default=1_000_000, ge=2)
    """The most sessions that are remembered. Past it, the oldest are forgotten early."""


class CurrentSettings(IndexSettings, LedgerSettings):
    """For whatever reads the current export with the ledger applied."""
