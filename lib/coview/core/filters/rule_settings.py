"""A site's merchandising rules, as its settings state them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from coview.core.errors import InputError
from coview.core.filters.limits import check_sizes
from coview.core.settings import Settings

MAX_RULES = 200


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


Values = list[Annotated[str, BeforeValidator(_as_text)]]
SurfaceName = Literal[
    "listing_page",
    "sold_out",
    "nearby_destinations",
    "after_booking",
    "feed",
    "group_feed",
    "popular",
]


class RuleCondition(Settings):
    """The fields of the message Condition."""

    attribute: str
    any_of: Values = Field(default_factory=list)
    all_of: Values = Field(default_factory=list)
    none_of: Values = Field(default_factory=list)
    min: float | None = None
    max: float | None = None
    same_as_anchor: bool = False

    @property
    def needs_a_value(self) -> bool:
        """A listing whose value is unknown fails it, whatever the anchor."""
        return bool(self.any_of or self.all_of) or (self.min, self.max) != (None, None)

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        # Or a rule that hides would hide every home.
        if not (self.needs_a_value or self.none_of or self.same_as_anchor):
            raise ValueError(f"the condition on {self.attribute} gives no value and no bound.")
        return self


class Rule(Settings):
    name: str = Field(min_length=1, max_length=100)
    # The candidates that it affects.
    where: list[RuleCondition] = Field(min_length=1)
    # The anchors for which it applies.
    when: list[RuleCondition] = Field(default_factory=list)
    # Empty is all of them.
    surfaces: list[SurfaceName] = Field(default_factory=list)
    hide: bool = False
    boost: float | None = Field(default=None, ge=-1, le=1)
    # A slot, counted from 1.
    pin: int | None = Field(default=None, ge=1, le=100)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.hide + (self.boost is not None) + (self.pin is not None) != 1:
            raise ValueError(f"the rule {self.name!r} needs exactly one of hide, boost and pin.")
        try:
            check_sizes([*self.where, *self.when], f"the rule {self.name!r}")
        except InputError as error:
            raise ValueError(str(error)) from None
        return self
