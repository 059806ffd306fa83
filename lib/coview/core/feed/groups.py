"""A feed for several visitors: homes that one of them loves and the others like."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from coview.core.feed.candidates import Gathered, gather
from coview.core.feed.cards import PageBuilder, Reason
from coview.core.feed.fatigue import SHOWN_BEFORE
from coview.core.feed.interests import vectors_of
from coview.core.feed.replays import Interests, Taste
from coview.core.parts import Array

MAX_MEMBERS = 20
# A member likes what is above this percentile of their own affinities.
LIKES = 0.5
BREADTH_LIFT = 0.25
LEADER_ALONE = 0.7
# Of each member's candidates, the nearest so many are weighed by all.
_EACH_OFFERS = 600
_SUITS_ALL = Reason("suits_all", "Suits all of you")
_SUITS_SOME = Reason("suits_some", "Suits some of you")


def discount(members: int) -> float:
    """0.75 for two, falling towards 0.35."""
    return 0.35 + 0.4 / max(members - 1, 1)


def group_scores(affinities: Array) -> tuple[Array, Array]:
    """From [members, candidates]: each candidate's score, and how many members like it."""
    members, candidates = affinities.shape
    percentiles = np.stack([_ranks(own) for own in affinities]) / max(candidates, 1)
    leader, fans = percentiles.max(0), (percentiles > LIKES).sum(0)
    scores = leader + discount(members) * (percentiles.sum(0) - leader)
    if members > 1:
        scores *= (1 + BREADTH_LIFT * fans / members) * np.where(fans == 1, LEADER_ALONE, 1)
    return scores, fans


def _ranks(values: Array) -> Array:
    """How many values are no greater than each. Searching in order is several times as fast."""
    order = np.argsort(values)
    ranks, ascending = np.empty_like(order), values[order]
    ranks[order] = np.searchsorted(ascending, ascending, "right")
    return ranks


def deal_to_group(builder: PageBuilder, members: Sequence[Interests], shown_before: Array) -> int:
    """Returns the eligible count. Members with no interest have no say."""
    scope = builder.scope
    pools = [gather(scope, interests) for interests in chain(members, _common_ground(members))]
    offered: dict[str, list[Array]] = {}
    for pool in pools:
        for name, rows in _nearest_rows(pool):
            offered.setdefault(name, []).append(rows)
    index = scope.cache.index
    found = [(index.market(name), np.unique(np.concatenate(x))) for name, x in offered.items()]
    if found:
        vectors = np.concatenate([vectors_of(market, rows) for market, rows in found])
        clusters = np.concatenate([market.facts["cluster"][rows] for market, rows in found])
        owners = np.repeat(np.arange(len(found)), [len(rows) for _, rows in found])
        rows = np.concatenate([rows for _, rows in found])
        # einsum, because a threaded BLAS stalls on a busy server.
        cosines = (np.einsum("ik,jk->ij", one.centroids, vectors) for one in members)
        scores, fans = group_scores(np.stack([own.max(0) for own in cosines]))
        scores += np.concatenate([scope.boosts(market, rows) for market, rows in found])
        scores[np.isin(clusters, shown_before)] *= SHOWN_BEFORE
        for at in np.lexsort((clusters, -scores)):
            if not builder.wanted:
                break
            why = _SUITS_ALL if fans[at] == len(members) > 1 else _SUITS_SOME
            market = found[owners[at]][0]
            builder.add(market, int(rows[at]), int(clusters[at]), scores[at], "group", why)
    return max(pool.eligible_count for pool in pools)


def _common_ground(members: Sequence[Interests]) -> Iterator[Interests]:
    """The mean of each one's weightiest interest, where homes may lie that nobody's own offer."""
    mean = np.sum([one.centroids[:1] for one in members], axis=0)
    if len(members) > 1 and (length := np.linalg.norm(mean)) > 1e-3:
        yield Interests(mean / length, np.ones(1), [Taste("", "", [], [])])


def _nearest_rows(pool: Gathered) -> Iterator[tuple[str, Array]]:
    interests, cosines = pool.candidates["interest"], pool.candidates["cosine"]
    offering = np.unique(interests)
    kept = np.zeros(len(interests), bool)
    for interest in offering:
        own = np.flatnonzero(interests == interest)
        kept[own[np.argsort(-cosines[own], kind="stable")[: _EACH_OFFERS // len(offering)]]] = True
    markets, rows = pool.candidates["market"][kept], pool.candidates["row"][kept]
    for number in np.unique(markets):
        yield pool.markets[number].name, rows[markets == number]
