"""The Feed service."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from coview.core.errors import UnavailableError
from coview.core.feed.cards import FeedPage
from coview.core.feed.feeds import Feeds
from coview.core.feed.updates import impressions_update, interactions_update, read_id
from coview.core.feed.warming import compile_feed
from coview.core.filters.money import Rates
from coview.core.filters.rules import Rules
from coview.core.index.index import Index
from coview.core.strip.arms import Assignment
from coview.core.strip.settings import ExperimentSettings
from coview.internal.visitors_pb2 import VisitorState
from coview.server.api.methods import CallKind, Method, methods_of
from coview.server.replica.replica import Replica
from coview.server.settings import ServerSettings
from coview.storage.erasures import visitor_key
from coview.storage.strips.log import StripLog
from coview.storage.visitors.visitors import Visitors
from coview.v1.feed_pb2 import (
    DESCRIPTOR,
    GetFeedRequest,
    GetFeedResponse,
    GetGroupFeedRequest,
    GetPopularRequest,
    ListArchetypesRequest,
    ListArchetypesResponse,
    RecordImpressionsRequest,
    RecordImpressionsResponse,
    RecordInteractionsRequest,
    RecordInteractionsResponse,
)

Request = TypeVar("Request")


def feed_methods(
    settings: ServerSettings,
    replica: Replica,
    visitors: Visitors,
    log: StripLog,
    rules: dict[str, Rules],
) -> list[Method]:
    compile_feed()
    return methods_of(
        DESCRIPTOR.services_by_name["Feed"],
        Feed(settings, replica, visitors, log, rules),
        **dict.fromkeys(["GetFeed", "GetGroupFeed", "GetPopular", "ListArchetypes"], CallKind.READ),
    )


class Feed:
    def __init__(
        self,
        settings: ServerSettings,
        replica: Replica,
        visitors: Visitors,
        log: StripLog,
        rules: dict[str, Rules],
    ) -> None:
        self._replica, self._visitors, self._log = replica, visitors, log
        self._region, self._topic = settings.replica.region, settings.replica.visitors_topic
        usual = Feeds(visitors, Rates(settings.strip.rates))
        self._feeds = {arm: usual.with_rules(own) for arm, own in rules.items()}
        # Of an arm's settings, feeds follow only the rules. Other experiments leave them out.
        tries_rules = any("rules" in arm.settings for arm in settings.experiment.arms)
        self._assignment = Assignment(settings.experiment if tries_rules else ExperimentSettings())

    def GetFeed(self, request: GetFeedRequest) -> GetFeedResponse:
        return self._answer(Feeds.feed, request, request.visitor_id)

    def GetGroupFeed(self, request: GetGroupFeedRequest) -> GetFeedResponse:
        # Its members may be in different arms, so it belongs to none.
        return self._answer(Feeds.group_feed, request)

    def GetPopular(self, request: GetPopularRequest) -> GetFeedResponse:
        return self._answer(Feeds.popular, request, request.visitor_id)

    def ListArchetypes(self, request: ListArchetypesRequest) -> ListArchetypesResponse:
        return self._feeds[""].archetypes(self._replica.view().index, request)

    def RecordInteractions(self, request: RecordInteractionsRequest) -> RecordInteractionsResponse:
        self._record(request.visitor_id, interactions_update(request, _now()))
        response = RecordInteractionsResponse()
        # A history needs no calendar, so a replica that has none still records.
        with suppress(UnavailableError):
            named = list(dict.fromkeys(one.listing_id.strip() for one in request.interactions))
            index = self._replica.view(listing_ids=named).index
            response.unknown_listing_ids.extend(one for one in named if one not in index)
        return response

    def RecordImpressions(self, request: RecordImpressionsRequest) -> RecordImpressionsResponse:
        self._record(request.visitor_id, impressions_update(request, _now()))
        return RecordImpressionsResponse()

    def _answer(
        self,
        fill: Callable[[Feeds, Index, Request, int], FeedPage],
        request: Request,
        visitor_id: str = "",
    ) -> GetFeedResponse:
        view, arm = self._replica.view(), self._assignment.arm_of(visitor_id)
        experiment, name = (self._assignment.experiment, arm.name) if arm else ("", "")
        page = fill(self._feeds[name], view.index, request, _now())
        response = page.response
        response.region = self._region
        response.calendar_age, response.stale = view.calendar_age, view.stale
        self._log.add_feed(page, view.index, view.calendar_age, experiment, name)
        return response

    def _record(self, visitor_id: str, update: VisitorState) -> None:
        """Kafka first, as for an event: what this region has, the others will get."""
        key = visitor_key(read_id(visitor_id, "visitor_id"))
        if publisher := self._replica.publisher:
            # Or a region that has yet to hear of an erasure would erase this with the older ones.
            update.erased_at = self._visitors.states([visitor_id])[0].erased_at
            publisher.publish(self._topic, [(key.encode(), update.SerializeToString(), [])])
        self._visitors.record(key, update)


def _now() -> int:
    return time.time_ns() // 1_000_000
