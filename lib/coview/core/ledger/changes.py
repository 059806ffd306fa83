"""What the unretired entries of one listing say. Each kind of event writes its own fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from coview.core.catalogue.listing import Listing
from coview.core.ledger.stay_rules import RuleChange


class BlockChange(NamedTuple):
    # For each winning version: its nights, and when it expires.
    closed: tuple[tuple[int, float], ...]
    # The nights that it covered when the export was made.
    covered: int
    # False if the export's version of the block closes its nights too.
    replaces_export: bool


@dataclass(slots=True)
class Changes:
    blocks: dict[bytes, BlockChange] = field(default_factory=dict)
    set_nights: int = 0
    opened_nights: int = 0
    rules: Sequence[RuleChange] = ()
    listing: Listing | None = None
    # None leaves it to the export.
    listed: bool | None = None
    # The keys of the unreadable messages that withhold it.
    withheld: frozenset[str] = frozenset()
