"""What is measured of calls, of their responses and of the replica."""

import math
import time
from collections.abc import Callable
from typing import Any

from prometheus_client import Counter, Gauge, Histogram

from coview.server.replica.replica import Status
from coview.v1.similar_pb2 import BatchGetSimilarListingsResponse, GetSimilarListingsResponse

DURATION = Histogram(
    "coview_request_duration_seconds",
    "From a call's arrival to its response, waiting included.",
    ["method", "transport", "code"],
    buckets=[round(step * 10.0**power, 6) for power in range(-4, 1) for step in (1, 2.5, 5)],
)
_ELIGIBLE = Histogram(
    "coview_eligible_listings",
    "How many listings passed the filters of a strip.",
    buckets=[0, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000],
)
_SHORT = Counter("coview_short_strips_total", "Strips with fewer listings than were asked for.")
_READY = Gauge("coview_ready", "1 while the replica answers, 0 while it refuses.")
_STALE = Gauge("coview_calendar_stale", "1 while answers are marked stale.")
_AGE = Gauge("coview_calendar_age_seconds", "How far the calendar may be behind Kafka.")
_EXPORT_AGE = Gauge("coview_export_age_seconds", "The time since the cut of the export served.")
_REFUSED = Gauge("coview_release_refused", "1 while the current release cannot be loaded.")
_LISTINGS = Gauge("coview_listings", "Listings that the replica knows.")
_RELEASE = Gauge("coview_release_info", "The versions being served.", ["snapshot", "export"])


def _measure_strip(strip: GetSimilarListingsResponse) -> None:
    _ELIGIBLE.observe(strip.eligible_count)
    if strip.shortfall:
        _SHORT.inc()


def _measure_batch(batch: BatchGetSimilarListingsResponse) -> None:
    for strip in batch.responses:
        if not strip.HasField("failure"):
            _measure_strip(strip)


# What to record of each type of response.
MEASURES: dict[type, Callable[[Any], None]] = {
    GetSimilarListingsResponse: _measure_strip,
    BatchGetSimilarListingsResponse: _measure_batch,
}
# The fields of a response that its span shows. Nothing of a request is, so no visitor is.
TRACED_FIELDS = ("request_id", "snapshot_version", "eligible_count", "calendar_age", "stale")


def measure_replica(status: Status) -> None:
    _READY.set(status.fault is None)
    _STALE.set(status.stale)
    _AGE.set(math.nan if status.calendar_age is None else status.calendar_age)
    _REFUSED.set(status.refusal is not None)
    _LISTINGS.set(status.listings or 0)
    _EXPORT_AGE.set(time.time() - status.cut.timestamp() if status.cut else math.nan)
    if status.snapshot_version and status.export_version:
        _RELEASE.clear()
        _RELEASE.labels(status.snapshot_version, status.export_version).set(1)
