"""How strips are filled."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field, StringConstraints

from coview.core.settings import Settings

Cap = Annotated[int, Field(ge=0, le=100)]
Metres = Annotated[float, Field(gt=0, le=50_000)]
CurrencyCode = Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$", to_upper=True)]


class MarketCaps(Settings):
    """One market's own caps. What is unset is as everywhere else."""

    host_cap: Cap | None = None
    nearby_cap: Cap | None = None
    nearby_metres: Metres | None = None


class StripSettings(Settings):
    explore_slots: int = Field(default=1, ge=0, le=10)
    """How many of every ten slots are drawn at random from cold listings. 0 turns this off."""

    explore_all_share: float = Field(default=0.02, ge=0, le=1)
    """The share of requests whose random slots draw from all eligible listings instead."""

    diversity: float = Field(default=0.5, ge=0, le=100)
    """What a listing loses for resembling an earlier slot in place, price and host, in standard
    deviations of the shortlist's scores."""

    host_cap: Cap = 2
    """The most listings of one host in a strip. 0 is no cap."""

    nearby_cap: Cap = 4
    """The most listings near the anchor, or near a later slot. 0 is no cap."""

    nearby_metres: Metres = 300
    """How close counts as near."""

    market_caps: dict[str, MarketCaps] = Field(default_factory=dict)
    """Other caps for some markets, such as {"Verbier": {"nearby_cap": 0}}."""

    rates: dict[CurrencyCode, Annotated[Decimal, Field(gt=0)]] = Field(default_factory=dict)
    """How much of each currency buys the same thing, such as {"EUR": 1, "USD": 1.08}."""
