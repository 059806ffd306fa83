"""Settings of a replica."""

from typing import Self

from pydantic import Field, model_validator

from coview.runtime.kafka.settings import KafkaSettings
from coview.storage.ledger.settings import CurrentSettings
from coview.storage.sessions.settings import SessionMemorySettings


class ReplicaSettings(CurrentSettings, KafkaSettings):
    sessions: SessionMemorySettings
    stale_seconds: float = Field(default=30, gt=0)
    """Mark answers stale when the calendar may be this far behind Kafka."""
    max_unknown_events: int = Field(default=100_000, ge=0)
    """The most events that are kept for listings which no export or event has described."""
    release_poll_seconds: float = Field(default=0.5, gt=0)
    """How often to look for a new export or snapshot."""

    @model_validator(mode="after")
    def _whole_region(self) -> Self:
        if (self.redis is None) != (self.kafka is None):
            raise ValueError(
                "--redis and --kafka go together: a region's ledger is rebuilt from Kafka"
            )
        return self
