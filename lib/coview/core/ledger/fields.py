"""Checks of the fields that several kinds of event have."""

from typing import Protocol

from google.protobuf.timestamp_pb2 import Timestamp

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.days import parse_day
from coview.core.errors import InputError

# The years 1 to 9999, which are all that a Timestamp may hold.
_SECONDS = range(-62_135_596_800, 253_402_300_800)


class Dated(Protocol):
    check_in: str
    check_out: str


def clean_id(text: str, field: str) -> str:
    text = text.strip()
    if not text:
        raise InputError(f"{field} is required")
    if len(text.encode()) > MAX_ID_BYTES or "\0" in text:
        raise InputError(f"{field} may have at most {MAX_ID_BYTES} bytes, and no null character")
    return text


def days_of(change: Dated) -> tuple[int, int]:
    return parse_day(change.check_in, "check_in"), parse_day(change.check_out, "check_out")


def check_dates(change: Dated) -> None:
    check_in, check_out = days_of(change)
    if check_out <= check_in:
        raise InputError("check_out must be after check_in: it is the morning of departure")


def check_moment(moment: Timestamp, field: str) -> None:
    """Milliseconds taken for seconds would outrank every later event, or hold a night for ever."""
    if moment.seconds not in _SECONDS or not 0 <= moment.nanos < 1_000_000_000:
        raise InputError(f"{field} must lie in the years 1 to 9999. Are its seconds milliseconds?")
