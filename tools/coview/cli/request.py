"""A strip's request from the command line."""

from pydantic import ConfigDict, Field

from coview.core.settings import Settings
from coview.v1.similar_pb2 import GetSimilarListingsRequest, Trip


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

    def trip(self) -> Trip:
        return Trip(
            check_in=self.check_in,
            check_out=self.check_out,
            guests=self.guests,
            min_price=self.min_price,
            max_price=self.max_price,
            currency=self.price_currency,
            amenities=self.amenities,
        )


class RequestOptions(TripOptions):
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

    def request(self) -> GetSimilarListingsRequest:
        return GetSimilarListingsRequest(
            anchor_id=self.anchor_id,
            trip=self.trip(),
            count=self.count,
            session_id=self.session_id,
            recent_listing_ids=self.recent_listing_ids,
            exclude_ids=self.exclude_ids,
        )
