"""Settings of `coview serve`."""

from pydantic import Field

from coview.core.strip.settings import StripSettings
from coview.server.replica.settings import ReplicaSettings


class ServerSettings(ReplicaSettings, StripSettings):
    host: str = "127.0.0.1"
    """The address to listen on."""

    port: int = Field(default=50051, ge=0, le=65535)
    """The gRPC port. 0 takes a free one."""

    workers: int = Field(default=1, ge=1, le=256)
    """How many processes serve the port. Each uses about one core."""

    grace_seconds: float = Field(default=10, ge=0)
    """How long a stopping server waits for the calls in progress."""

    strip_log: str | None = None
    """The folder or fsspec URL of the strip log. By default, `strips` in the store."""

    strip_log_seconds: float = Field(default=5, gt=0)
    """How often served strips are written."""
