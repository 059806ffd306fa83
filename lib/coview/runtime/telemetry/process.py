"""Logs, traces and metrics for the life of one process."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from coview.core.errors import InputError
from coview.runtime.telemetry.logs import logging_to_stderr
from coview.runtime.telemetry.prometheus import Exposition
from coview.runtime.telemetry.settings import ProcessSettings


@contextmanager
def telemetry(
    settings: ProcessSettings,
    service: str,
    region: str,
    worker: int = 0,
    shared: Path | None = None,
) -> Iterator[Exposition]:
    """`shared` is a folder common to the workers of a server. The first serves the metrics port."""
    exposition = Exposition(region, worker, shared)
    with ExitStack() as stack:
        stack.enter_context(logging_to_stderr(settings, service, region))
        if signals := [signal for signal in ("TRACES", "METRICS") if _exported(signal)]:
            from coview.runtime.telemetry.otlp import exporting

            stack.enter_context(exporting(signals, service, region))
        if shared is not None:
            stack.enter_context(exposition.sharing())
        if (port := settings.telemetry.metrics_port) and worker == 0:
            stack.enter_context(exposition.serving(settings.telemetry.metrics_host, port))
        yield exposition


def _exported(signal: str) -> bool:
    """Only on request: by the standard's defaults every process would look for a collector."""
    variable = f"OTEL_{signal}_EXPORTER"
    asked = set(filter(None, os.environ.get(variable, "").replace(" ", "").split(",")))
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if asked - {"otlp", "none", "prometheus"}:
        raise InputError(f"{variable} must be otlp or none. For Prometheus, give --metrics-port.")
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")
    return "otlp" in asked if asked else any(map(os.environ.get, endpoints))
