"""What the unretired entries of one listing say. Each kind of event writes its own fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple

from coview.core.ledger.blocks import Booked
from coview.core.ledger.runs import ListingRuns
from coview.core.ledger.stay_rules import RuleChange


class Part(IntEnum):
    """What an index must write again when a listing's entries change."""

    CALENDAR = auto()
    PRICES = auto()
    COLUMNS = auto()


class BlockChange(NamedTuple):
    # Versions that tie unite.
    versions: Sequence[Booked]
    # The versions that stood when the export's calendar was made.
    at_export: Sequence[Booked]
    # False if the export's version of the block closes its nights too.
    replaces_export: bool
    # Such a block counts against `units_left`.
    is_since_cut: bool


class Restriction(NamedTuple):
    name: str
    # Bits on the horizon.
    dates: int
    value: int
    # False if the export's value holds where it is stricter.
    replaces_export: bool


@dataclass(slots=True)
class Changes:
    blocks: dict[bytes, BlockChange] = field(default_factory=dict)
    set_nights: int = 0
    opened_nights: int = 0
    rules: Sequence[RuleChange] = ()
    restrictions: Sequence[Restriction] = ()
    # All of its nightly prices, the export's included. None leaves them to the export.
    prices: ListingRuns | None = None
    # Of the entries that they were worked out from.
    prices_digest: int | None = field(default=None, compare=False)
    # The fields of `Listing` that replace the export's, with only the attributes that do.
    columns: Mapping[str, Any] | None = None
    # None leaves it to the export.
    listed: bool | None = None
    # The keys of the unreadable messages that withhold it.
    withheld: frozenset[str] = frozenset()
