"""Settings of every command that opens the store."""

from datetime import date
from typing import Annotated

from pydantic import Field

from coview.core.days import Clock
from coview.core.settings import Settings

StoreUrl = Annotated[
    str,
    Field(min_length=1, description="The folder or fsspec URL that holds exports and snapshots."),
]


class ClockSettings(Settings):
    today: date | None = None
    """Pin the date, so that an old export can be tried."""

    @property
    def clock(self) -> Clock:
        return Clock(self.today)


class StoreSettings(ClockSettings):
    store: StoreUrl


class IndexSettings(StoreSettings):
    horizon_nights: int = Field(default=400, ge=365, le=1100)
    """How many nights ahead can be asked about."""
