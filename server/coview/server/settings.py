"""Settings of `coview serve`."""

from pydantic import Field

from coview.core.strip.settings import ExperimentSettings, StripSettings
from coview.runtime.telemetry.settings import ProcessSettings
from coview.server.api.settings import ApiSettings
from coview.server.inspector.settings import InspectorSettings
from coview.server.replica.settings import ReplicaSettings
from coview.storage.strips.settings import StripFileSettings
from coview.storage.visitors.settings import VisitorSettings


class ServerSettings(ProcessSettings):
    api: ApiSettings
    replica: ReplicaSettings
    strip: StripSettings
    experiment: ExperimentSettings
    strip_files: StripFileSettings
    visitors: VisitorSettings
    inspector: InspectorSettings

    workers: int = Field(default=1, ge=1, le=256)
    """How many processes serve the port. Each uses about one core."""

    grace_seconds: float = Field(default=10, ge=0)
    """How long a stopping server waits for the calls in progress."""

    strip_log_seconds: float = Field(default=5, gt=0)
    """How often served strips are written, or sent to Kafka."""
