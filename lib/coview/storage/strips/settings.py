"""Where served strips go, and for how long."""

from pydantic import Field

from coview.storage.settings import StoreSettings


class StripLogSettings(StoreSettings):
    strip_log: str | None = None
    """The folder or fsspec URL of the strip log. By default, `strips` in the store."""


class StripFileSettings(StripLogSettings):
    strip_retention_days: int = Field(default=180, ge=1, le=36_500)
    """How many days of the strip log are kept, besides today."""
