"""Traces and metrics to an OpenTelemetry collector, as the standard OTEL_* variables say."""

import importlib
import importlib.metadata
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider, export
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from prometheus_client import REGISTRY, Metric

from coview.core.errors import InputError
from coview.runtime.telemetry import tracing

# Of reads that come with no trace, unless OTEL_TRACES_SAMPLER is set. Writes are all traced.
_READ_SHARE = 0.01
# The SDK's shutdown retries a dead collector for many seconds.
_FLUSH_SECONDS = 1.5
_TRANSPORTS = {"grpc": "grpc", "http/protobuf": "http"}
_CUMULATIVE = export.AggregationTemporality.CUMULATIVE


@contextmanager
def exporting(signals: list[str], service: str, region: str) -> Iterator[None]:
    ours = {
        "service.name": service,
        "service.version": importlib.metadata.version("coview"),
        "service.instance.id": str(uuid.uuid4()),
        "cloud.region": region,
    }
    resource = Resource.create(ours).merge(OTELResourceDetector().detect())
    shutdowns: list[Callable[[], object]] = []
    if "TRACES" in signals:
        traces = TracerProvider(resource=resource, shutdown_on_exit=False)
        traces.add_span_processor(BatchSpanProcessor(_exporter("TRACES", "trace", "Span")))
        own_sampler = os.environ.get("OTEL_TRACES_SAMPLER")
        tracing.use(traces.get_tracer("coview"), 1.0 if own_sampler else _READ_SHARE)
        shutdowns.append(traces.shutdown)
    if "METRICS" in signals:
        reader = export.PeriodicExportingMetricReader(
            _exporter("METRICS", "metric", "Metric"), metric_producers=[_Producer()]
        )
        shutdowns.append(MeterProvider([reader], resource, shutdown_on_exit=False).shutdown)
    try:
        yield
    finally:
        tracing.use(None)
        flushes = [threading.Thread(target=shutdown, daemon=True) for shutdown in shutdowns]
        deadline = time.monotonic() + _FLUSH_SECONDS
        for flush in flushes:
            flush.start()
        for flush in flushes:
            flush.join(max(deadline - time.monotonic(), 0))


def _exporter(signal: str, module: str, kind: str) -> Any:
    names = (f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    protocol = next(filter(None, map(os.environ.get, names)), "grpc")
    if protocol not in _TRANSPORTS:
        raise InputError(f"{names[1]} must be grpc or http/protobuf, not {protocol!r}")
    package = f"opentelemetry.exporter.otlp.proto.{_TRANSPORTS[protocol]}.{module}_exporter"
    return getattr(importlib.import_module(package), f"OTLP{kind}Exporter")()


class _Producer(export.MetricProducer):
    """coview's metrics, as prometheus_client has counted them."""

    def __init__(self) -> None:
        self._since = time.time_ns()

    def produce(self, timeout_millis: float = 0) -> list[export.ScopeMetrics]:
        metrics = [
            self._metric(family)
            for family in REGISTRY.collect()
            if family.samples and family.name.startswith("coview_")
        ]
        return [export.ScopeMetrics(InstrumentationScope("coview"), metrics, "")]

    def _metric(self, family: Metric) -> export.Metric:
        name, about, times = family.name, family.documentation, (self._since, time.time_ns())
        if family.type == "histogram":
            spreads = list(_histogram_points(family, *times))
            return export.Metric(name, about, "", export.Histogram(spreads, _CUMULATIVE))
        points = [export.NumberDataPoint(one.labels, *times, one.value) for one in family.samples]
        if family.type == "gauge":
            return export.Metric(name, about, "", export.Gauge(points))
        return export.Metric(f"{name}_total", about, "", export.Sum(points, _CUMULATIVE, True))


def _histogram_points(family: Metric, since: int, now: int) -> Iterator[export.HistogramDataPoint]:
    """Each series is its cumulative buckets, then its count, then its sum."""
    buckets: dict[float, int] = {}
    for sample in family.samples:
        if sample.name.endswith("_bucket"):
            buckets[float(sample.labels["le"])] = int(sample.value)
        elif sample.name.endswith("_sum"):
            counts = [upto - below for below, upto in pairwise([0, *buckets.values()])]
            bounds = list(buckets)[:-1]
            yield export.HistogramDataPoint(
                sample.labels, since, now, sum(counts), sample.value, counts, bounds, None, None
            )
