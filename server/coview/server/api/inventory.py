"""The Inventory service."""

from coview.server.replica.replica import Replica
from coview.v1.inventory_pb2 import ApplyEventsRequest, ApplyEventsResponse


class Inventory:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    def ApplyEvents(self, request: ApplyEventsRequest) -> ApplyEventsResponse:
        response = ApplyEventsResponse()
        for place in self._replica.apply(request.events):
            response.superseded.add(index=place, listing_id=request.events[place].listing_id)
        return response
