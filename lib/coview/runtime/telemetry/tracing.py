"""Spans. Until `use` is given a tracer they cost nothing, and OpenTelemetry is not imported.

A trace travels between processes as a W3C `traceparent` string: in gRPC metadata, HTTP and Kafka
headers, and beside a stamp in the ledger.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from random import random
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

HEADER = "traceparent"
Attribute: TypeAlias = str | int | float | bool

_tracer: "Tracer | None" = None
_read_share = 1.0
_NO_SPAN = nullcontext()


def use(tracer: "Tracer | None", read_share: float = 1.0) -> None:
    """`read_share` of the reads that come with no trace are offered to the tracer's sampler."""
    global _tracer, _read_share
    _tracer, _read_share = tracer, read_share


def enabled() -> bool:
    return _tracer is not None


def wanted(parent: str | None, writes: bool) -> bool:
    """Whether a call is worth a span. Even one that the sampler drops costs microseconds."""
    if _tracer is None:
        return False
    if _read_share >= 1:
        return True
    if parent:
        return not parent.endswith("-00")
    return writes or random() < _read_share


def follow(
    parent: str | None, name: str, **attributes: Attribute
) -> AbstractContextManager[object]:
    """A span in the trace of a message, if it has one."""
    if not parent or _tracer is None:
        return _NO_SPAN
    return span(name, "CONSUMER", parent, attributes)


@contextmanager
def span(
    name: str,
    kind: Literal["SERVER", "CONSUMER"],
    parent: str | None,
    attributes: Mapping[str, Attribute],
) -> Iterator["Span"]:
    from opentelemetry.trace import SpanKind, StatusCode
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    assert _tracer is not None
    context = TraceContextTextMapPropagator().extract({HEADER: parent or ""})
    # A fault's message is left out: it may quote a URL with its password, or a visitor's input.
    with _tracer.start_as_current_span(
        name,
        context,
        SpanKind[kind],
        attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_status(StatusCode.ERROR)
            current.set_attribute("error.type", type(error).__name__)
            raise


def current_parent() -> str | None:
    """The `traceparent` for a message sent now, or None if nothing is being recorded."""
    if _tracer is None:
        return None
    from opentelemetry.trace import get_current_span

    context = get_current_span().get_span_context()
    if not context.trace_flags.sampled:
        return None
    return f"00-{context.trace_id:032x}-{context.span_id:016x}-01"
