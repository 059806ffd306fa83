"""Where served strips go, and for how long."""

from pydantic import Field

from coview.runtime.kafka.settings import TOPIC_NAME
from coview.storage.settings import StoreSettings


class StripFileSettings(StoreSettings):
    strip_log: str | None = None
    """The folder or fsspec URL of the strip log. By default, `strips` in the store."""
    strip_retention_days: int = Field(default=180, ge=1, le=36_500)
    """How many days of the strip log are kept, besides today."""
    strips_topic: str = Field(default="coview.strips", pattern=TOPIC_NAME)
    """The topic that carries served strips from a region's servers to the log."""
