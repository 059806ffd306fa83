"""The SimilarListings service."""

from typing import NamedTuple

from coview.core.errors import CoviewError, InputError
from coview.core.filters.rules import Rules
from coview.core.index.index import Index
from coview.core.strip.arms import Assignment
from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender, Strip, listings_read
from coview.core.strip.settings import Arm
from coview.core.strip.warming import warm
from coview.server.api.batcher import BATCHER
from coview.server.api.methods import CallError, stop_if_abandoned
from coview.server.replica.replica import Replica, View
from coview.server.settings import ServerSettings
from coview.storage.strips.log import StripLog
from coview.v1.similar_pb2 import (
    BatchGetSimilarListingsRequest,
    BatchGetSimilarListingsResponse,
    ExplainRequest,
    ExplainResponse,
    Failure,
    GetSimilarListingsRequest,
    GetSimilarListingsResponse,
)

MAX_BATCH = 1000


class _Variant(NamedTuple):
    """How the visitors of one arm, or of none, are served."""

    experiment: str
    arm: str
    replica: Replica
    recommender: Recommender


class SimilarListings:
    def __init__(self, settings: ServerSettings, replica: Replica, log: StripLog) -> None:
        self._log, self._region = log, settings.replica.region
        self._assignment, arms = Assignment(settings.experiment), settings.experiment.arms
        self._usual = _Variant("", "", replica, Recommender(settings.strip))
        # An arm's own snapshot has a replica of its own, which follows the same ledger.
        versions = {arm.snapshot for arm in arms if arm.snapshot}
        self._pinned = {version: Replica(settings.replica, warm, version) for version in versions}
        self._variants = {arm.name: self._variant(arm, settings) for arm in arms}

    @property
    def rules(self) -> dict[str, Rules]:
        """By the name of the arm. The server's own are under the empty name."""
        return {one.arm: one.recommender.rules for one in (self._usual, *self._variants.values())}

    def warm(self, index: Index) -> None:
        """Refuses the first index if a rule, of the server or of an arm, cannot be tested on it."""
        for variant in self._usual, *self._variants.values():
            variant.recommender.rules.check(index)
        warm(index)

    def start(self) -> None:
        for replica in self._pinned.values():
            replica.start()

    def close(self) -> None:
        for replica in self._pinned.values():
            replica.close()

    def GetSimilarListings(self, request: GetSimilarListingsRequest) -> GetSimilarListingsResponse:
        variant = self._variant_of(request) if self._variants else self._usual
        view = variant.replica.view(request.session_id, listings_read(request))
        strip = BATCHER.run(self._answer, request, variant, view, view.memory)
        return _remembered(strip, request, variant.replica)

    def BatchGetSimilarListings(
        self, batch: BatchGetSimilarListingsRequest
    ) -> BatchGetSimilarListingsResponse:
        if len(batch.requests) > MAX_BATCH:
            raise InputError(
                f"a batch may hold {MAX_BATCH:,} requests, not {len(batch.requests):,}"
            )
        read = [listings_read(request) for request in batch.requests]
        listing_ids = None if None in read else [one for some in read for one in some or ()]
        replicas = self._usual.replica, *self._pinned.values()
        views = {each: each.view("", listing_ids) for each in replicas}
        answers = BatchGetSimilarListingsResponse()
        for request in batch.requests:
            stop_if_abandoned()
            variant = self._variant_of(request) if self._variants else self._usual
            session_id, replica = request.session_id, variant.replica
            memory = replica.view(session_id, ()).memory if session_id else None
            try:
                strip = self._answer(request, variant, views[replica], memory)
                answers.responses.append(_remembered(strip, request, replica))
            except CoviewError as error:
                status = CallError.of(error).status.name
                failure = Failure(code=status, message=str(error), error_code=error.code)
                answers.responses.add(failure=failure)
        return answers

    def Explain(self, asked: ExplainRequest) -> ExplainResponse:
        variant = self._variant_of(asked.request)
        view = variant.replica.view(asked.request.session_id)
        answer = explain(variant.recommender, view.index, asked, view.memory)
        self._sign(answer.strip, variant, view)
        return answer

    def _variant(self, arm: Arm, settings: ServerSettings) -> _Variant:
        replica = self._pinned[arm.snapshot] if arm.snapshot else self._usual.replica
        recommender = Recommender(arm.over(settings.strip), shows=arm.strip)
        return _Variant(self._assignment.experiment, arm.name, replica, recommender)

    def _variant_of(self, request: GetSimilarListingsRequest) -> _Variant:
        arm = self._assignment.arm_of(request.visitor_id)
        return self._variants[arm.name] if arm else self._usual

    def _answer(
        self,
        request: GetSimilarListingsRequest,
        variant: _Variant,
        view: View,
        memory: bytes | None,
    ) -> Strip:
        experiment, arm, _, recommender = variant

        def log(strip: Strip) -> None:
            self._log.add(strip, view.index, request.visitor_id, view.calendar_age, experiment, arm)

        strip = recommender.strip(view.index, request, memory, log)
        self._sign(strip.response, variant, view)
        return strip

    def _sign(self, response: GetSimilarListingsResponse, variant: _Variant, view: View) -> None:
        response.region = self._region
        if view.calendar_age:
            response.calendar_age, response.stale = view.calendar_age, view.stale
        if variant.arm:
            response.arm = variant.arm


def _remembered(
    strip: Strip, request: GetSimilarListingsRequest, replica: Replica
) -> GetSimilarListingsResponse:
    if strip.memory is not None:
        replica.remember(strip.plan.request.session_id, request.visitor_id, strip.memory)
    return strip.response
