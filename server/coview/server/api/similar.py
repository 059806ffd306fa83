"""The SimilarListings service."""

from coview.core.errors import CoviewError, InputError
from coview.core.strip.recommender import Recommender
from coview.server.api.methods import status_of
from coview.server.replica.replica import Replica, View
from coview.stores.strip_log import StripLog
from coview.v1.similar_pb2 import (
    BatchGetSimilarListingsRequest,
    BatchGetSimilarListingsResponse,
    GetSimilarListingsRequest,
    GetSimilarListingsResponse,
)

MAX_BATCH = 1000


class SimilarListings:
    def __init__(
        self, replica: Replica, recommender: Recommender, log: StripLog, region: str
    ) -> None:
        self._replica, self._recommender, self._log, self._region = (
            replica,
            recommender,
            log,
            region,
        )

    def GetSimilarListings(self, request: GetSimilarListingsRequest) -> GetSimilarListingsResponse:
        view = self._replica.view(request.session_id)
        return self._answer(request, view, view.memory)

    def BatchGetSimilarListings(
        self, batch: BatchGetSimilarListingsRequest
    ) -> BatchGetSimilarListingsResponse:
        if len(batch.requests) > MAX_BATCH:
            raise InputError(
                f"a batch may hold {MAX_BATCH:,} requests, not {len(batch.requests):,}"
            )
        view, answers = self._replica.view(""), BatchGetSimilarListingsResponse()
        for request in batch.requests:
            memory = self._replica.view(request.session_id).memory if request.session_id else None
            try:
                answers.responses.append(self._answer(request, view, memory))
            except CoviewError as error:
                answers.responses.add(
                    failure={"code": status_of(error).name, "message": str(error)}
                )
        return answers

    def _answer(
        self, request: GetSimilarListingsRequest, view: View, memory: bytes | None
    ) -> GetSimilarListingsResponse:
        strip = self._recommender.strip(view.index, request, memory)
        response, visitor_id = strip.response, request.visitor_id
        if strip.plan.memory is not None:
            self._replica.remember(strip.plan.session_id, visitor_id, strip.plan.memory)
        response.region = self._region
        if view.calendar_age:
            response.calendar_age, response.stale = view.calendar_age, view.stale
        self._log.add(strip, view.index, visitor_id, view.calendar_age)
        return response
