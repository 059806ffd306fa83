"""A strip's request from the command line."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from coview.client import to_message
from coview.core.filters.shorthand import parse_condition
from coview.core.settings import Settings
from coview.v1.similar_pb2 import GetSimilarListingsRequest, Trip

if TYPE_CHECKING:
    from coview.core.index.index import Index

_AREA, _NEAR = ("south", "west", "north", "east"), ("latitude", "longitude", "km")


def _parted(given: Any) -> Any:
    """People put commas between the items of a flag, too."""
    if not isinstance(given, list):
        return given
    return [part.strip() for item in given for part in str(item).split(",") if part.strip()]


Names = Annotated[list[str], BeforeValidator(_parted)]
Numbers = Annotated[list[float], BeforeValidator(_parted)]


class TripOptions(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    check_in: str = ""
    """The first night, as an ISO date."""
    check_out: str = ""
    """The day of departure."""
    flexible_days: int = Field(default=0, ge=0, le=7)
    """Also allow the stay to begin up to this many days earlier or later, at most 7."""
    guests: int = Field(default=0, ge=0, lt=2**31)
    """The size of the party."""
    min_price: str = ""
    """The lowest price for a night: on these dates, or with no dates the base price."""
    max_price: str = ""
    """The highest price for a night."""
    min_total: str = ""
    """The lowest price for the whole stay, with fees. It needs dates."""
    max_total: str = ""
    """The highest price for the whole stay, with fees. It needs dates."""
    # Not `currency`, which in coview.toml is the currency of the listings file.
    price_currency: str = ""
    """The currency of those prices. By default, the anchor's."""
    amenities: Names = Field(default_factory=list)
    """Amenities that every listing must have."""
    where: list[str] = Field(default_factory=list)
    """Conditions on attributes, each in quotes: 'bedrooms>=2', 'instant_bookable',
    'district=Alfama|Baixa', 'district!=Baixa', or 'district=@anchor' for the anchor's value."""
    area: Numbers = Field(default_factory=list)
    """A part of the map, in degrees: SOUTH WEST NORTH EAST."""
    near: Numbers = Field(default_factory=list)
    """A point and a distance from it: LATITUDE LONGITUDE KM."""

    @field_validator("area", "near")
    @classmethod
    def _has_every_number(cls, numbers: list[float], info: Any) -> list[float]:
        names = _AREA if info.field_name == "area" else _NEAR
        if numbers and len(numbers) != len(names):
            raise ValueError(f"needs {len(names)} numbers: {' '.join(names).upper()}")
        return numbers

    def message(self) -> Trip:
        fields = self.model_dump(exclude={"price_currency"}) | {
            "currency": self.price_currency,
            "where": list(map(parse_condition, self.where)),
            "area": dict(zip(_AREA, self.area, strict=False)) or None,
            "near": dict(zip(_NEAR, self.near, strict=False)) or None,
        }
        return to_message(Trip, fields)


class SurfaceOptions(Settings):
    surface: Literal["listing-page", "sold-out", "nearby-destinations", "after-booking"] = (
        "listing-page"
    )
    """The page that the strip is for: listing-page, sold-out, nearby-destinations or
    after-booking."""

    @field_validator("surface", mode="before")
    @classmethod
    def _as_the_log_and_the_api_spell_it(cls, name: object) -> str:
        return str(name).lower().replace("_", "-").removeprefix("surface-")


class RequestOptions(SurfaceOptions):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    trip: TripOptions

    anchor_id: str
    """The listing being read."""

    count: int = Field(default=10, ge=1, le=100)
    """How many listings to show."""

    session_id: str = ""
    """Makes the explore slot repeat."""

    recent_listing_ids: list[str] = Field(default_factory=list)
    """What was viewed before the anchor, oldest first."""

    exclude_ids: list[str] = Field(default_factory=list)
    """Listings never to show."""

    candidate_ids: list[str] = Field(default_factory=list)
    """Show only listings from among these."""

    fields: Names = Field(default_factory=list)
    """Columns or attributes to show for each listing, such as rating and url."""

    def message(self, index: "Index") -> GetSimilarListingsRequest:
        fields = self.model_dump(include={"anchor_id", "count", "session_id", "fields"})
        for name in "recent_listing_ids", "exclude_ids", "candidate_ids":
            fields[name] = _ids(getattr(self, name), index)
        fields |= {"trip": self.trip.message(), "surface": self.surface.replace("-", "_")}
        return to_message(GetSimilarListingsRequest, fields)


def _ids(given: list[str], index: "Index") -> list[str]:
    """Unknown ids are passed over in silence, so `a,b` is two ids unless a listing has that one."""
    return [part for text in given for part in ([text] if text in index else text.split(","))]
