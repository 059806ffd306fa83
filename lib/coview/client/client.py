"""The client that a web tier keeps for the life of its process."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Self, TypeVar

from coview.client.channels import Tls, open_channel
from coview.client.failover import Failover
from coview.v1.admin_pb2_grpc import AdminStub
from coview.v1.feed_pb2_grpc import FeedStub
from coview.v1.inventory_pb2 import ApplyEventsRequest, ApplyEventsResponse, Event
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2 import (
    GetSimilarListingsRequest,
    GetSimilarListingsResponse,
    Surface,
    Trip,
)
from coview.v1.similar_pb2_grpc import SimilarListingsStub

Stub = TypeVar("Stub")


class Client:
    """`regions` are gRPC targets, nearest first. Threads can share one client.

    `timeout` is each call's deadline in seconds, retries included. A region that fails or is stale
    is asked last for `rest` seconds. A call that no region can answer raises `grpc.RpcError`.
    """

    def __init__(
        self,
        regions: str | Sequence[str],
        *,
        token: str | None = None,
        tls: Tls | None = None,
        timeout: float = 5.0,
        rest: float = 5.0,
    ) -> None:
        if not (targets := _several(regions)):
            raise ValueError("a client needs at least one region")
        self._channels = [open_channel(target, tls) for target in targets]
        # A token read from a file usually ends in a line break.
        metadata = (("authorization", f"Bearer {token.strip()}"),) if token else ()
        self._failover = Failover(self._channels, metadata, timeout, rest)
        self.similar_listings: SimilarListingsStub = self.stub(SimilarListingsStub)
        self.inventory: InventoryStub = self.stub(InventoryStub)
        self.feed: FeedStub = self.stub(FeedStub)
        self.admin: AdminStub = self.stub(AdminStub)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def stub(self, generated: Callable[[Any], Stub]) -> Stub:
        """Any service's generated stub, with failover. Calls take `timeout` and `metadata`."""
        return generated(self._failover)

    def similar(
        self,
        anchor_id: str,
        *,
        check_in: date | str | None = None,
        check_out: date | str | None = None,
        guests: int = 0,
        min_price: Decimal | int | str | None = None,
        max_price: Decimal | int | str | None = None,
        currency: str = "",
        amenities: Iterable[str] = (),
        count: int = 10,
        session_id: str = "",
        visitor_id: str = "",
        recent_listing_ids: Iterable[str] = (),
        exclude_ids: Iterable[str] = (),
        surface: "Surface.ValueType" = Surface.SURFACE_LISTING_PAGE,
        timeout: float | None = None,
    ) -> GetSimilarListingsResponse:
        """One strip. `similar_listings` takes the request message itself, and batches."""
        trip = Trip(
            check_in=_text(check_in),
            check_out=_text(check_out),
            guests=guests,
            min_price=_text(min_price),
            max_price=_text(max_price),
            currency=currency,
            amenities=_several(amenities),
        )
        request = GetSimilarListingsRequest(
            anchor_id=anchor_id,
            trip=trip,
            count=count,
            session_id=session_id,
            visitor_id=visitor_id,
            recent_listing_ids=_several(recent_listing_ids),
            exclude_ids=_several(exclude_ids),
            surface=surface,
        )
        return self.similar_listings.GetSimilarListings(request, timeout=timeout)

    def apply_events(
        self, events: Iterable[Event], *, timeout: float | None = None
    ) -> ApplyEventsResponse:
        """Returns when no replica of the region that took them can answer without them."""
        return self.inventory.ApplyEvents(ApplyEventsRequest(events=events), timeout=timeout)


def _several(texts: Iterable[str]) -> list[str]:
    """A lone string is one item, and not its characters."""
    return [texts] if isinstance(texts, str) else list(texts)


def _text(value: object) -> str:
    return "" if value is None else str(value)
