"""Cards, the page that collects them, and the reason shown on each."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from coview.core.feed.replays import Taste
from coview.core.feed.scope import Scope
from coview.core.filters.dates import DatesFilter
from coview.core.filters.filter import Trip
from coview.core.filters.fused import Filters
from coview.core.filters.rules import BoundRule
from coview.core.index.market import Market
from coview.core.ranking.fields import CardField, card_fields
from coview.core.ranking.slots import SLOT, Slot, Slots, describe_afresh
from coview.v1.feed_pb2 import GetFeedResponse
from coview.v1.similar_pb2 import SimilarListing

_PHRASES = {
    "best": "Like a home you ",
    "hidden_gem": "A hidden gem like a home you ",
    "discover": "A little different from a home you ",
}
_CODES = {"best": "similar_to", "hidden_gem": "hidden_gem_like", "discover": "different_from"}


class Reason(NamedTuple):
    code: str
    phrase: str


class _Card(NamedTuple):
    market: Market
    # Those that it passed.
    filters: Filters
    row: int
    score: float
    promoted: bool
    # Its fields of FeedListing, but for its prices.
    values: dict[str, Any]


class PageBuilder:
    """The cards of one page. It passes over whatever must not be shown now."""

    def __init__(self, scope: Scope, count: int, passed_over: set[int]) -> None:
        self.scope, self.wanted = scope, count
        self.listing_ids: list[str] = []
        # Clusters of twins.
        self.passed_over = passed_over
        self._cards: list[_Card] = []
        # By their places on the page.
        self.pinned: dict[int, _Card] = {}

    def add(
        self, market: Market, row: int, cluster: int, score: float, lane: str, why: Taste | Reason
    ) -> None:
        if cluster in self.passed_over or not self.wanted:
            return
        listing_id, tags, blocked = (
            market.listing_id(row),
            self.scope.cache.tags,
            self.scope.blocked_tags,
        )
        # The filters know only the types of the export, and an event may have changed this one's.
        if blocked and blocked.intersection(tags.of(listing_id, market, row)):
            return
        values = {"listing_id": listing_id, "lane": lane, "market": market.name}
        if isinstance(why, Reason):
            values["reason_code"], values["reason"] = why
        else:
            own = tags.of(listing_id, market, row) if why.tags else ()
            values["tag"] = tag = next(filter(own.__contains__, why.tags), "")
            values["reason"] = _PHRASES[lane] + (f"{why.did}: {tag}" if tag else why.did)
            values["reason_code"] = f"{_CODES[lane]}_{why.did}"
            values["because_of"] = why.because_of
        self.passed_over.add(cluster)
        self.listing_ids.append(listing_id)
        self._cards.append(_Card(market, self.scope.filters(market), row, score, False, values))
        self.wanted -= 1

    @contextmanager
    def pinning(self, place: int, rule: BoundRule) -> Iterator[None]:
        """The one card that is dealt meanwhile matches a rule, and takes a place on the page."""
        scope, wanted = self.scope, self.wanted
        self.scope, self.wanted = scope.pinned_by(rule), 1
        yield
        if not self.wanted:
            self.pinned[place] = self._cards.pop()._replace(promoted=True)
        self.scope, self.wanted = scope, wanted - (not self.wanted)

    def write(self, response: GetFeedResponse, fields: Sequence[CardField]) -> Slots:
        cards, parts = self._cards.copy(), []
        for place, card in sorted(self.pinned.items()):
            cards.insert(place, card)
        for _, group in groupby(cards, lambda card: id(card.filters)):
            run = {card.row: card for card in group}
            markets, filters, rows, scores, promoted, _ = zip(*run.values(), strict=True)
            records = np.zeros(len(rows), SLOT)
            records["row"], records["score"], records["promoted"] = rows, scores, promoted
            records["probability"] = 1
            parts.append(describe_afresh(markets[0], filters[0], records))
            for slot in map(Slot._make, parts[-1].records.tolist()):
                self._write_card(response, run[slot.row], slot, fields)
        return Slots.joined(parts)

    def _write_card(
        self, response: GetFeedResponse, card: _Card, slot: Slot, fields: Sequence[CardField]
    ) -> None:
        message = response.listings.add(**card.values, score=slot.score, promoted=slot.promoted)
        if not math.isnan(slot.nightly_price):
            message.nightly_price = f"{slot.nightly_price:.{slot.digits}f}"
            message.currency = slot.currency.to_bytes(3, "little").rstrip(b"\0")
        if not math.isnan(slot.total_price):
            message.total_price = f"{slot.total_price:.{slot.digits}f}"
        if slot.shift and (dates := self.scope.trip.find(DatesFilter)):
            message.check_in, message.check_out = dates.shifted(slot.shift)
        if fields:
            (written,) = card_fields(fields, self.scope.cache.index, [card.market], [slot.row])
            message.fields.CopyFrom(SimilarListing.FromString(written).fields)


class FeedPage(NamedTuple):
    """A response, and what the log keeps of it."""

    response: GetFeedResponse
    surface: str
    visitor_id: str
    market: str | None
    trip: Trip
    currency: str | None
    count: int  # type: ignore[assignment]
    # In the markets that were scanned.
    eligible_count: int
    slots: Slots
    # The names of those that applied.
    rules: tuple[str, ...]
