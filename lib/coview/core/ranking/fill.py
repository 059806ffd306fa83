"""Filling a strip from the anchor's market, in one kernel call."""

from typing import NamedTuple

from coview.core.filters.fused import Filters, eligible
from coview.core.index.columns import Columns
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.ranking.choosing import choose_slots
from coview.core.ranking.guesses import Guess
from coview.core.ranking.likeness import keeps_to_like
from coview.core.ranking.query import Policy, StripQuery
from coview.core.ranking.reasons import LIKE_VIEWED, SIMILAR, give_reasons
from coview.core.ranking.scoring import score_for_anchor
from coview.core.ranking.session import SessionQuery, weigh
from coview.core.ranking.slots import Slots, describe


class Filled(NamedTuple):
    slots: Slots
    eligible_count: int
    guessed: Guess


@kernel()
def fill_strip(
    columns: Columns,
    filters: Filters,
    query: StripQuery,
    policy: Policy,
    session: SessionQuery | None,
) -> Filled:
    """Filter, score, then diversify and explore. With no session, the anchor alone is the query."""
    prefetch(columns.lines, query.anchor)
    mask = eligible(columns, filters)
    if session is None:
        candidates, reason = score_for_anchor(columns, mask, query), SIMILAR
    else:
        weighed = weigh(columns, filters, query, session.model, session.views, mask)
        candidates, reason = weighed.candidates, LIKE_VIEWED if weighed.beyond_anchor else SIMILAR
    plausible_first = keeps_to_like(columns, query.anchor)
    slots = choose_slots(columns.facts, columns, candidates, query, policy, plausible_first)
    give_reasons(columns, slots, query, reason)
    return Filled(describe(columns, slots), len(candidates.survivors.rows), candidates.guessed)
