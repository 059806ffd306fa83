"""The Inventory service."""

import math

from coview.server.api.methods import current_call
from coview.server.replica.replica import Replica
from coview.v1.inventory_pb2 import ApplyEventsRequest, ApplyEventsResponse


class Inventory:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    def ApplyEvents(self, request: ApplyEventsRequest) -> ApplyEventsResponse:
        response = ApplyEventsResponse()
        call = current_call.get()
        for place in self._replica.apply(request.events, call.seconds_left() if call else math.inf):
            response.superseded.add(index=place, listing_id=request.events[place].listing_id)
        return response
