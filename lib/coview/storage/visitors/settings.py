"""Where visitors' histories travel, and how long they are kept."""

from pydantic import Field

from coview.runtime.kafka.settings import TOPIC_NAME
from coview.storage.ledger.settings import LedgerSettings


class VisitorSettings(LedgerSettings):
    visitors_topic: str = Field(default="coview.visitors", pattern=TOPIC_NAME)
    """The topic that carries interactions and impressions to every region."""
    visitor_days: float = Field(default=400, gt=0, le=36_500)
    """How long a visitor's history is kept after it last changed."""
