"""Learns which markets travellers weigh against each other, and where their next trip goes."""

from functools import cache

import numpy as np

from coview.core.index.atlas import Typical
from coview.core.index.ids import MISSING
from coview.core.index.scan import vector_of
from coview.core.model.snapshot import market_starts
from coview.core.model.trips import ONWARD, Tastes, Trips, Weights
from coview.core.parts import Array
from coview.core.ranking.guesses import Guess
from coview.core.strip.cross_market.scoring import CrossMarketQuery, each_term, taste_of
from coview.indexer.behaviour.vectors import learn_behaviour
from coview.indexer.score.terms import TrainingJob
from coview.indexer.score.weights import ChoiceSets, likeliest_weights
from coview.indexer.sessions.sessions import NO_ROW, Sessions, offsets, spans
from coview.indexer.stages.index import TrainingIndex

_MOST_SESSIONS = 1_500_000
# Of each market's ties, the strongest.
_TIES = 16
# A visitor who comes back to a market after this long is planning another trip.
_TRIP_SECONDS = 21 * 86_400
# A trip is known by its last views, which end with its booking if it had one.
_TRIP_VIEWS = 3
_LEAST_MOVES, _MOST_MOVES = 50, 2000
_RIVALS = 48
_EPOCHS = 8


def learn_trips(job: TrainingJob, sessions: Sessions, index: TrainingIndex) -> Trips:
    starts = market_starts(job.listings)
    markets = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
    if len(starts) < 3:
        return Trips()
    newest = sessions[-_MOST_SESSIONS:]
    seen, owners = markets[newest.rows], newest.owners
    steps = np.flatnonzero((owners[1:] == owners[:-1]) & (seen[1:] != seen[:-1]))
    spills = _flows(seen[steps], seen[steps + 1], owners[steps])

    trips = trips_of(sessions, markets)
    homes = homes_of(trips)
    moved = (trips.visitors[1:] == trips.visitors[:-1]) & (
        markets[homes[1:]] != markets[homes[:-1]]
    )
    moves = np.flatnonzero(moved)
    flows = _flows(markets[homes[moves]], markets[homes[moves + 1]], trips.visitors[moves])
    # One visitor in eight is kept from the table, to find out what it is worth.
    held_out = trips.visitors >> np.uint64(61) == 0
    pairs = index.places[np.column_stack([homes[moves], homes[moves + 1]])[held_out[moves]]]
    pairs = pairs[(pairs != MISSING).all(axis=1)][:_MOST_MOVES]
    if len(pairs) < _LEAST_MOVES:
        return Trips(spills, flows)
    job.progress(f"  the table of trips, from {len(trips):,} of them")
    tastes = _tastes(job, trips[~held_out], starts)
    return Trips(spills, flows, tastes, _weights(index, tastes, pairs))


def trips_of(sessions: Sessions, markets: Array) -> Sessions:
    """The last session of each trip, by visitor and then by time.

    A trip is a visitor's run of sessions in one market, up to a booking.
    """
    share = np.uint64(1 + len(sessions) // _MOST_SESSIONS)
    known = np.flatnonzero((sessions.visitors != 0) & (sessions.visitors % share == 0))
    own = sessions[known[np.argsort(sessions.visitors[known], kind="stable")]]
    at, ends = markets[homes_of(own)], np.ones(len(own), bool)
    ends[:-1] = (own.visitors[1:] != own.visitors[:-1]) | (at[1:] != at[:-1])
    ends[:-1] |= own.timed & (np.diff(own.times) > _TRIP_SECONDS)
    return own[ends | (own.booked != NO_ROW)]


def homes_of(sessions: Sessions) -> Array:
    """What each booked, or else viewed last."""
    last = sessions.rows[sessions.starts[1:] - 1]
    return np.where(sessions.booked != NO_ROW, sessions.booked, last)


def _flows(sources: Array, targets: Array, travellers: Array) -> Array:
    """As `Trips` holds them. One who goes back and forth counts once."""
    pairs = sources.astype(np.int64) << 32 | targets
    order = np.lexsort([travellers, pairs])
    pairs, travellers = pairs[order], travellers[order]
    new = np.ones(len(pairs), bool)
    new[1:] = (pairs[1:] != pairs[:-1]) | (travellers[1:] != travellers[:-1])
    pairs, counts = np.unique(pairs[new], return_counts=True)
    flows = np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF, counts])
    flows = flows[np.lexsort([-counts, flows[:, 0]])]
    return np.asarray(flows[np.arange(len(flows)) - flows[:, 0].searchsorted(flows[:, 0]) < _TIES])


def _tastes(job: TrainingJob, trips: Sessions, starts: Array) -> Tastes:
    """Each visitor's trips, end to end, are one session to the usual objective."""
    lengths = trips.lengths.clip(max=_TRIP_VIEWS)
    rows = trips.rows[spans(trips.starts[1:] - lengths, lengths)]
    _, firsts, counts = np.unique(trips.visitors, return_index=True, return_counts=True)
    own = np.split(rows, offsets(lengths)[firsts[1:]])
    lives = Sessions.of(
        views.tolist() for views, count in zip(own, counts, strict=True) if count > 1
    )
    recipe = {"objective": "softmax", "epochs": _EPOCHS}
    table = learn_behaviour(lives, starts, job.settings.model_copy(update=recipe))
    known = np.flatnonzero(lives.tally(len(table)) > 1)
    places = np.zeros(len(table), np.int32)
    places[known] = 1 + np.arange(len(known))
    lines = np.rint(127 * table[known]).astype(np.int8)
    return Tastes(places, np.pad(lines, ((1, 0), (0, 0))))


def _weights(index: TrainingIndex, tastes: Tastes, pairs: Array) -> Weights:
    """`pairs` are the homes of one trip and the next, which is chosen from its own market."""
    columns, facts, random = index.columns, index.facts, np.random.default_rng(0)

    @cache
    def typical(market: int, currency: int) -> Typical:
        return Typical.of(index.lines[slice(*index.starts[market : market + 2])], currency)

    terms = []
    for pair in pairs.tolist():
        anchor, target = pair
        home, away = (typical(index.markets[row], facts[row]["currency"]) for row in pair)
        log_price = float(facts[anchor]["log_price"]) - home.log_price + away.log_price
        query = CrossMarketQuery(
            vector_of(columns, anchor) - home.vector,
            taste_of(columns, tastes, anchor),
            Guess(log_price, float(facts[anchor]["capacity"]) or np.nan),
            index.log_rates(target),
        )
        market = index.markets[target]
        first, stop = index.starts[market : market + 2].tolist()
        rows = random.integers(first, stop, _RIVALS, np.int32)
        rows[0] = target
        terms.append(each_term(columns, tastes, rows, query))
    choices = ChoiceSets(
        np.array(terms),
        np.zeros((len(terms), _RIVALS), np.float32),
        np.zeros(len(terms), int),
    )
    weights = likeliest_weights([choices], np.array(ONWARD), np.ones(len(ONWARD)))
    return Weights(*weights.round(4).tolist())
