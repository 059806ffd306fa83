"""How strips are filled."""

from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, ValidationError, field_validator, model_validator

from coview.core.filters.rule_settings import MAX_RULES, Rule
from coview.core.settings import Settings

Cap = Annotated[int, Field(ge=0, le=100)]
Metres = Annotated[float, Field(gt=0, le=50_000)]
CurrencyCode = Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$", to_upper=True)]


class MarketCaps(Settings):
    """One market's own caps. What is unset is as everywhere else."""

    host_cap: Cap | None = None
    nearby_cap: Cap | None = None
    nearby_metres: Metres | None = None


class RankerSettings(Settings):
    ranker: bool = True
    """Let gradient-boosted trees reorder a session's shortlist, if they win on held-out ones."""


class RuleSettings(Settings):
    rules: list[Rule] = Field(default_factory=list, max_length=MAX_RULES)
    """Rules that hide, boost or pin the homes whose attributes match, such as [{"name": "ads",
    "where": [{"attribute": "plan", "any_of": ["gold"]}], "pin": 3}]."""

    @field_validator("rules")
    @classmethod
    def _names_differ(cls, rules: list[Rule]) -> list[Rule]:
        if len({rule.name for rule in rules}) < len(rules):
            raise ValueError("two rules have the same name.")
        return rules


class StripSettings(RuleSettings, RankerSettings):
    explore_slots: int = Field(default=1, ge=0, le=10)
    """How many of every ten slots are drawn at random from the best cold listings. 0 is none."""

    explore_all_share: float = Field(default=0.02, ge=0, le=1)
    """The share of requests whose random slots draw from the best of all listings instead."""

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

    destination_km: float = Field(default=150, gt=0, le=20_000)
    """Markets whose centres are within this distance can be nearby destinations."""

    rates: dict[CurrencyCode, Annotated[Decimal, Field(gt=0)]] = Field(default_factory=dict)
    """How much of each currency buys the same thing, such as {"EUR": 1, "USD": 1.08}."""


class Arm(Settings):
    name: str = Field(min_length=1, max_length=100)
    # Of all visitors.
    share: float = Field(gt=0, le=1)
    # A version in the store, instead of the current one.
    snapshot: str | None = None
    # Any of StripSettings, instead of the server's.
    settings: dict[str, Any] = Field(default_factory=dict)
    strip: bool = True

    @model_validator(mode="after")
    def _has_valid_settings(self) -> Self:
        try:
            StripSettings(**self.settings)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ValueError(f"settings.{fault['loc'][0]}: {fault['msg']}") from None
        return self

    def over(self, usual: StripSettings) -> StripSettings:
        return usual.replace(**self.settings)


class ExperimentSettings(Settings):
    experiment: str | None = Field(default=None, min_length=1, max_length=100)
    """The name of the experiment. Another name deals the visitors out afresh."""

    arms: list[Arm] = Field(default_factory=list, max_length=20)
    """Its arms, each with a name, a share of visitors, and a snapshot, settings or strip = false.
    The first is the control. Visitors beyond the shares are served as usual."""

    @model_validator(mode="after")
    def _arms_fit(self) -> Self:
        if self.arms and not self.experiment:
            raise ValueError("arms need the name of their experiment; set `experiment`.")
        if len({arm.name for arm in self.arms}) < len(self.arms):
            raise ValueError("two arms have the same name.")
        if sum(arm.share for arm in self.arms) > 1 + 1e-9:
            raise ValueError("the shares of the arms add up to more than 1.")
        return self
