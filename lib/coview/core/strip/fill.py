"""Filling a strip from the anchor's market, in one kernel call."""

from typing import Any, NamedTuple

import numpy as np

from coview.core.filters.filter import stay_of
from coview.core.filters.flexible import NO_SHIFT, first_shift
from coview.core.filters.fused import Filters, offers
from coview.core.index.columns import Columns
from coview.core.index.layout import HAS_UNIT_ID, OFFERED
from coview.core.index.masks import has
from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed, prefetch
from coview.core.model.session.model import SessionModel
from coview.core.model.session.tower import QueryTower
from coview.core.model.session.trees import Forest
from coview.core.ranking.adjustments import adjustments_of
from coview.core.ranking.caps import Caps
from coview.core.ranking.guesses import Guess, GuessWeights
from coview.core.ranking.likeness import keeps_to_like
from coview.core.ranking.placing import claims_of, fill_slots
from coview.core.ranking.query import Policy, StripQuery
from coview.core.ranking.reasons import LIKE_VIEWED, SIMILAR, give_reasons
from coview.core.ranking.scoring import score_for_anchor
from coview.core.ranking.session import SessionQuery, weigh
from coview.core.ranking.slots import Slots, describe
from coview.core.ranking.views import Session
from coview.core.strip.wire import encode


class Filled(NamedTuple):
    slots: Slots
    # The slots as a serialised response.
    wire: bytes
    eligible_count: int
    guessed: Guess


@kernel()
def caps_for(columns: Columns, filters: Filters, anchor: int, caps: Caps) -> Caps:
    """When the anchor cannot be booked, a copy of it is its best substitute.

    That does not hold for an anchor with a `unit_id`, whose twins are the same physical home.
    """
    bookable = has(columns.bits[OFFERED], anchor)
    if filters.nights:
        days = filters.flexible_days
        bookable = first_shift(columns, anchor, filters.check_in, filters.nights, days) != NO_SHIFT
    hides = bookable or has(columns.bits[HAS_UNIT_ID], anchor)
    return Caps(caps.host, caps.nearby, caps.metres, hides)


def fill_strip(
    columns: Columns,
    filters: Filters,
    query: StripQuery,
    policy: Policy,
    session: SessionQuery | None,
) -> Filled:
    """With no session, the anchor alone is the query.

    Records go in and out as plain tuples. numba takes a microsecond or two over each named one.
    """
    plain = filters[:], query[:-1], query.weights[:], policy.caps[:], policy[1:]
    viewed = None
    if session:
        (tower, weights, forest, history), views = session
        viewed = tower[:], weights, forest[:], history, views[:]
    packed, ids, wire, eligible_count, log_price, party = _fill(columns, plain, viewed)
    return Filled(Slots(packed, ids), wire, eligible_count, Guess(log_price, party))


@kernel()
def _fill(columns: Columns, plain: Any, viewed: Any) -> Any:
    filters, query, policy = _named(columns, borrowed(plain))
    prefetch(columns.lines, query.anchor)
    prefetch(columns.snapshot_rows, columns.first + query.anchor)
    prefetch(columns.stays, query.anchor)
    # Filter.
    found = offers(columns, filters, np.zeros(0, np.uint64))
    # Score.
    adjustments = adjustments_of(found, filters)
    if viewed is None:
        candidates, reason = score_for_anchor(columns, found.mask, adjustments, query), SIMILAR
    else:
        model, views = _named_session(borrowed(viewed))
        weighed = weigh(columns, filters, query, model, views, found.mask, adjustments)
        candidates, reason = weighed.candidates, LIKE_VIEWED if weighed.beyond_anchor else SIMILAR
    # Pin, diversify and explore.
    rows, like_first = candidates.survivors.rows, keeps_to_like(columns, query.anchor)
    claims = claims_of(columns, filters, rows)
    records = fill_slots(columns.facts, columns, candidates, query, policy, like_first, claims)
    # Price each slot, and say why it is shown.
    ids = describe(columns, filters, found.shifted, records)
    give_reasons(columns, records, query, stay_of(filters, 0), int64(reason))
    log_price, party = candidates.guessed
    # Bytes that a kernel makes have no length until Python has them, so they are only returned.
    return records.tobytes(), ids.tobytes(), encode(records, ids), len(rows), log_price, party


@kernel()
def _named(columns: Columns, plain: Any) -> tuple[Filters, StripQuery, Policy]:
    arguments, asked, weights, caps, (diversity, explore_slots) = plain
    anchor, recent, count, seed, explore_all = asked
    filters = Filters(*arguments)
    query = StripQuery(anchor, recent, count, seed, explore_all, GuessWeights(*weights))
    own_caps = caps_for(columns, filters, anchor, Caps(*caps))
    return filters, query, Policy(own_caps, diversity, explore_slots)


@kernel()
def _named_session(viewed: Any) -> SessionQuery:
    tower, weights, forest, history, views = viewed
    model = SessionModel(QueryTower(*tower), weights, Forest(*forest), history)
    return SessionQuery(model, Session(*views))
