"""Which ledger a command uses, and how it is reached."""

from pathlib import Path

from pydantic import Field

from coview.runtime.settings import RedisSettings
from coview.storage.settings import IndexSettings


class LedgerSettings(RedisSettings):
    ledger_folder: Path | None = None
    """Where the ledger is kept when there is no Redis. By default, in the store."""
    refuse_seconds: float = Field(default=900, gt=0)
    """Refuse to answer when the calendar may be this far behind Kafka."""


class CurrentSettings(IndexSettings, LedgerSettings):
    """For whatever reads the current export with the ledger applied."""
