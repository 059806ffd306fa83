"""Settings of the consumer."""

from typing import Self

from pydantic import Field, model_validator

from coview.runtime.kafka.settings import KafkaSettings
from coview.runtime.telemetry.settings import ProcessSettings
from coview.storage.ledger.settings import LedgerSettings
from coview.storage.sessions.settings import SessionMemorySettings
from coview.storage.strips.settings import StripFileSettings
from coview.storage.visitors.settings import VisitorSettings


class ArchiveSettings(StripFileSettings):
    store: str = ""
    """The store, for the strip log and erasures. By default, that of the region's servers."""
    strip_file_seconds: float = Field(default=300, gt=0)
    """The longest that a served strip waits in Kafka for its file."""


class ConsumerSettings(ProcessSettings, LedgerSettings, KafkaSettings):
    archive: ArchiveSettings
    sessions: SessionMemorySettings
    visitors: VisitorSettings

    @model_validator(mode="after")
    def _has_a_region(self) -> Self:
        if self.redis is None or self.kafka is None:
            raise ValueError("--redis and --kafka are required; one machine needs no consumer")
        return self
