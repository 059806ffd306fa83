"""A strip's request from the command line."""

from typing import TYPE_CHECKING, Literal

from pydantic import ConfigDict, Field, field_validator

from coview.core.settings import Settings
from coview.v1.similar_pb2 import GetSimilarListingsRequest, Surface, Trip

if TYPE_CHECKING:
    from coview.core.index.index import Index


class TripOptions(Settings):
    check_in: str = ""
    """The first night, as an ISO date."""

    check_out: str = ""
    """The day of departure."""

    guests: int = Field(default=0, ge=0, lt=2**31)
    """The size of the party."""

    min_price: str = ""
    """The lowest price for a night."""

    max_price: str = ""
    """The highest price for a night."""

    # Not `currency`, which in coview.toml is the currency of the listings file.
    price_currency: str = ""
    """The currency of those prices. By default, the anchor's."""

    amenities: list[str] = Field(default_factory=list)
    """Amenities that every listing must have."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    def message(self) -> Trip:
        return Trip(
            check_in=self.check_in,
            check_out=self.check_out,
            guests=self.guests,
            min_price=self.min_price,
            max_price=self.max_price,
            currency=self.price_currency,
            amenities=self.amenities,
        )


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

    def message(self, index: "Index") -> GetSimilarListingsRequest:
        return GetSimilarListingsRequest(
            anchor_id=self.anchor_id,
            trip=self.trip.message(),
            count=self.count,
            session_id=self.session_id,
            recent_listing_ids=_ids(self.recent_listing_ids, index),
            exclude_ids=_ids(self.exclude_ids, index),
            surface=Surface.Value(f"SURFACE_{self.surface.upper().replace('-', '_')}"),
        )


def _ids(given: list[str], index: "Index") -> list[str]:
    """Unknown ids are passed over in silence, so `a,b` is two ids unless a listing has that one."""
    return [part for text in given for part in ([text] if text in index else text.split(","))]
