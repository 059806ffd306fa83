"""What a simulation can be asked for."""

from typing import Literal, Self

from pydantic import Field, model_validator

from coview.core.settings import Settings

_MOST_SESSIONS_A_DAY = 1_000_000


class SimulationSettings(Settings):
    listings: int = Field(default=5_000, ge=20, le=20_000_000)
    """How many listings to simulate."""
    sessions: int = Field(default=50_000, ge=0, le=100_000_000)
    """How many browsing sessions to simulate. Each has about seven interactions."""
    days: int = Field(default=182, ge=1, le=1_100)
    """How many days the sessions are spread over."""
    booking_rate: float = Field(default=0.12, ge=0, le=0.4)
    """About what share of sessions end in a booking. A large site sees 0.024."""
    undecided_share: float = Field(default=0.6, ge=0, le=1)
    """The share of would-be guests who book only if they find a home that they like enough.
    At 0 a strip can move bookings about, but not add any."""
    world: Literal["full", "simple"] = "full"
    """In the simple world a home has one price, one unit, and no rule but a length of stay.
    The full one adds seasonal and weekend prices, fees, changeover days and a few hotels."""
    search_results: bool | None = None
    """Log search results too, as about 30 `shown` rows a session. [on, but off if simple]"""
    seed: int = Field(default=0, ge=0)
    """The same seed and settings give the same data."""

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.sessions > self.days * _MOST_SESSIONS_A_DAY:
            raise ValueError(f"at most {_MOST_SESSIONS_A_DAY:,} sessions fit a day; raise --days.")
        return self

    @property
    def logs_search_results(self) -> bool:
        return self.world != "simple" if self.search_results is None else self.search_results
