"""The client that a web tier keeps for the life of its process."""

from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, Unpack, cast

import grpc

from coview.client.channels import Tls
from coview.client.failover import Failover
from coview.client.messages import Fields, Id, SimilarArguments, similar_request, to_message
from coview.client.transports import AsyncTransport, Transport
from coview.v1.admin_pb2_grpc import AdminStub
from coview.v1.feed_pb2_grpc import FeedStub
from coview.v1.inventory_pb2 import ApplyEventsRequest, ApplyEventsResponse, Event
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2 import GetSimilarListingsResponse
from coview.v1.similar_pb2_grpc import SimilarListingsStub

if TYPE_CHECKING:
    from coview.v1.admin_pb2_grpc import AdminAsyncStub
    from coview.v1.feed_pb2_grpc import FeedAsyncStub
    from coview.v1.inventory_pb2_grpc import InventoryAsyncStub
    from coview.v1.similar_pb2_grpc import SimilarListingsAsyncStub

Stub = TypeVar("Stub")
Strip = TypeVar("Strip")
Applied = TypeVar("Applied")


class _Calls(Generic[Strip, Applied]):
    """What the two clients have in common. They differ in whether a call must be awaited."""

    _open: Callable[..., Any]

    def __init__(
        self,
        regions: str | Sequence[str],
        *,
        token: str | None = None,
        tls: Tls | None = None,
        timeout: float = 5.0,
        rest: float = 5.0,
    ) -> None:
        """`regions` are gRPC targets, nearest first.

        `timeout` is each call's deadline in seconds, retries included. A region that fails or is
        stale is asked last for `rest` seconds. A call that fails raises `grpc.RpcError`.
        """
        if not (targets := [regions] if isinstance(regions, str) else list(regions)):
            raise ValueError("a client needs at least one region")
        # A token read from a file usually ends in a line break.
        metadata = (("authorization", f"Bearer {token.strip()}"),) if token else ()
        self._transport = self._open(targets, tls, metadata, Failover(len(targets), timeout, rest))
        self.similar_listings: Any = self.stub(SimilarListingsStub)
        self.inventory: Any = self.stub(InventoryStub)
        self.feed: Any = self.stub(FeedStub)
        self.admin: Any = self.stub(AdminStub)

    def stub(self, generated: Callable[[Any], Stub]) -> Stub:
        """Any service's generated stub, with failover. Calls take `timeout` and `metadata`."""
        return generated(self._transport)

    def similar(
        self, anchor_id: Id, *, timeout: float | None = None, **arguments: Unpack[SimilarArguments]
    ) -> Strip:
        """One strip. The arguments are the fields of GetSimilarListingsRequest and of its Trip.

        An empty `candidate_ids` gives no listings, and None allows them all.
        """
        if unknown := arguments.keys() - SimilarArguments.__annotations__.keys():
            raise TypeError(f"similar() got an unexpected keyword argument {min(unknown)!r}")
        request = similar_request(anchor_id, arguments)
        return cast(Strip, self.similar_listings.GetSimilarListings(request, timeout=timeout))

    def apply_events(
        self, events: Iterable[Event | Fields], *, timeout: float | None = None
    ) -> Applied:
        """Returns when no replica of the region that took them can answer without them."""
        request = to_message(ApplyEventsRequest, {"events": events})
        return cast(Applied, self.inventory.ApplyEvents(request, timeout=timeout))


class Client(_Calls[GetSimilarListingsResponse, ApplyEventsResponse]):
    """Threads can share one."""

    _open = Transport
    similar_listings: SimilarListingsStub
    inventory: InventoryStub
    feed: FeedStub
    admin: AdminStub

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()


class AsyncClient(
    _Calls[
        Coroutine[Any, Any, GetSimilarListingsResponse], Coroutine[Any, Any, ApplyEventsResponse]
    ]
):
    """For asyncio: await each call. It may be made before the event loop starts."""

    _open = AsyncTransport
    similar_listings: "SimilarListingsAsyncStub"
    inventory: "InventoryAsyncStub"
    feed: "FeedAsyncStub"
    admin: "AdminAsyncStub"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()


def error_code(error: grpc.RpcError) -> str:
    """The lasting name of a failed call's cause, such as "past_trip"."""
    # As pairs, since `dict` cannot read the asyncio metadata of older grpcio as a mapping.
    trailers = dict(iter(cast(Any, error).trailing_metadata() or ()))
    return str(trailers.get("coview-error-code") or error.code().name.lower())
