"""Settings of the processes that keep running. OTLP is set by the standard OTEL_* variables."""

from typing import Literal

from pydantic import Field

from coview.core.settings import Settings


class TelemetrySettings(Settings):
    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    """Serve Prometheus metrics on this port, with no credential. They hold no ids."""
    metrics_host: str = "127.0.0.1"
    """The address that the metrics port binds."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """json, text, or auto: text at a terminal and one JSON object a line elsewhere."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """debug, info, warning or error."""


class ProcessSettings(Settings):
    """The base of a server's and a consumer's settings. No secret among them is ever logged."""

    telemetry: TelemetrySettings
