"""Counters, gauges and histograms that cost a fraction of a microsecond to record.

OpenTelemetry's own instruments take several microseconds each, which is a tenth of a request. These
only add up numbers; exporters read them when asked. Declare one at the top of the module that
records it. Names are Prometheus's, and label values are given by place.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

Labels: TypeAlias = tuple[str, ...]


class Reading(NamedTuple):
    """One metric at one moment."""

    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    bounds: Sequence[float]
    # For each set of labels: the value, or a histogram's count in each bucket and then its sum.
    series: list[tuple[dict[str, str], list[float]]]


class _Metric:
    kind: Literal["counter", "gauge", "histogram"]
    bounds: Sequence[float] = ()

    def __init__(self, name: str, help: str, *labels: str) -> None:
        self.name, self.help, self.labels = name, help, labels
        self._series: dict[Labels, list[float]] = {}
        _METRICS[name] = self

    def read(self) -> Reading:
        series = [
            (dict(zip(self.labels, labels, strict=True)), list(values))
            for labels, values in self._series.copy().items()
        ]
        return Reading(self.name, self.kind, self.help, self.bounds, series)


_METRICS: dict[str, _Metric] = {}


class Counter(_Metric):
    kind = "counter"

    def __init__(self, name: str, help: str, *labels: str) -> None:
        super().__init__(name, help, *labels)
        if not labels:
            # An alert on a counter's increase misses the first one unless it has seen the zero.
            self.add(0)

    def add(self, amount: float = 1, *labels: str) -> None:
        # No lock: the interpreter does not switch threads inside an addition of numbers.
        (self._series.get(labels) or self._series.setdefault(labels, [0]))[0] += amount


class Gauge(_Metric):
    kind = "gauge"

    def set(self, value: float, *labels: str) -> None:
        self._series[labels] = [value]

    def set_only(self, value: float, *labels: str) -> None:
        """Also forget every other set of labels."""
        self._series = {labels: [value]}


class Histogram(_Metric):
    kind = "histogram"

    def __init__(self, name: str, help: str, *labels: str, bounds: Sequence[float]) -> None:
        super().__init__(name, help, *labels)
        self.bounds = tuple(bounds)

    def record(self, value: float, *labels: str) -> None:
        cells = self._series.get(labels)
        if cells is None:
            cells = self._series.setdefault(labels, [0] * (len(self.bounds) + 2))
        cells[bisect_left(self.bounds, value)] += 1
        cells[-1] += value


def readings() -> list[Reading]:
    return [metric.read() for metric in list(_METRICS.values())]
