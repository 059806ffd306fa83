"""Settings of the consumer's events loop."""

from typing import Self

from pydantic import model_validator

from coview.runtime.kafka.settings import KafkaSettings
from coview.storage.ledger.settings import LedgerSettings


class ConsumerSettings(LedgerSettings, KafkaSettings):
    @model_validator(mode="after")
    def _has_a_region(self) -> Self:
        if self.redis is None or self.kafka is None:
            raise ValueError("--redis and --kafka are required; one machine needs no consumer")
        return self
