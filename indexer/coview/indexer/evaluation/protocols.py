"""Each protocol takes an evaluation, and gives its results as data and as a report."""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

from coview.core.intervals import Estimate
from coview.indexer.evaluation.feed import evaluate_feeds, feed_report
from coview.indexer.evaluation.holdout import Evaluation
from coview.indexer.evaluation.next_item import evaluate_next_item, next_item_report
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.evaluation.strip import evaluate_strips
from coview.indexer.evaluation.strip_report import strip_report
from coview.reporting.report import Report

_PROTOCOLS: dict[
    str, tuple[Callable[[Evaluation, EvaluationSettings], Any], Callable[[Any], Report]]
]
_PROTOCOLS = {
    "strip": (evaluate_strips, strip_report),
    "next-item": (evaluate_next_item, next_item_report),
    "feed": (evaluate_feeds, feed_report),
}


def evaluate(evaluation: Evaluation, settings: EvaluationSettings) -> tuple[dict[str, Any], Report]:
    run, describe = _PROTOCOLS[settings.protocol]
    results = run(evaluation, settings)
    return {"protocol": settings.protocol} | _plain(results), describe(results)


def _plain(value: Any) -> Any:
    """As JSON holds it. An estimate is its value, with its interval under a key of its own."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if not is_dataclass(value):
        return value
    plain: dict[str, Any] = {}
    for name, item in vars(value).items():
        if isinstance(item, Estimate):
            plain |= {name: item.value, f"{name}_interval": [item.low, item.high]}
        else:
            plain[name] = _plain(item)
    return plain
