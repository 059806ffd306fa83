"""What the random slots show, free of the ranker's own choices, and what they cost and bring."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from coview.core.intervals import Estimate, jackknife
from coview.core.parts import Array
from coview.lab.logs.logs import DAY, LogDatabase, Period
from coview.lab.report.guardrail import MIN_OBSERVATIONS, Periods, ratio
from coview.lab.report.guests import BOOKINGS_NEEDED
from coview.lab.report.newcomers import HostWaits, horizon_of, joined_lately, waits

# A logged probability is that of a draw within its pool, so the pools are never mixed.
_POOLS = {"cold listings": "NOT explore_all", "warm and cold listings": "explore_all"}
_THIRDS = ("best-scored third", "middle third", "worst-scored third")


@dataclass(frozen=True)
class RandomSlotRates:
    """What a home of some pool would get in the random slot, averaged over homes and requests."""

    pool: str
    homes: str
    draws: int
    # As many unweighted draws as would be equally precise.
    effective_draws: float
    click_rate: Estimate | None
    booking_rate: Estimate | None


@dataclass(frozen=True)
class ExploreCost:
    """Bookings for each slot: the random one, and the last ranked one before it."""

    slots: int
    explored: Estimate
    ranked: Estimate
    lost: Estimate
    # Of all the bookings of the period.
    lost_share: Estimate | None


@dataclass(frozen=True)
class ExploreGain:
    """New hosts' wait as it was, and without the bookings that began at a random slot."""

    hosts: int
    of_first_days: int
    days: Estimate
    days_without: Estimate
    days_saved: Estimate | None
    waiting: list[float]
    waiting_without: list[float]


@dataclass(frozen=True)
class Exploration:
    estimates: list[RandomSlotRates]
    cost: ExploreCost | None
    gain: ExploreGain | None
    needs: str | None = None


def exploration(logs: LogDatabase, served: Period, activity: Periods) -> Exploration:
    if not logs.has(f"served WHERE {served.holds()} AND list_contains(explore, true)"):
        return Exploration([], None, None, "strips with a random slot (--explore-slots)")
    if not logs.has("clicks SEMI JOIN served USING (request_id)"):
        return Exploration([], None, None, "clicks: interactions with their strip's request_id")
    _make_draws(logs, served)
    estimates = [
        found
        for pool, chosen in _POOLS.items()
        for found in [_drawn(logs, pool, "all", chosen), *_by_score(logs, pool, chosen)]
        if found.draws
    ]
    if not logs.has("bookings WHERE time IS NOT NULL"):
        return Exploration(estimates, None, None, BOOKINGS_NEEDED)
    return Exploration(estimates, _cost(logs, served), _gain(logs, activity))


def _make_draws(logs: LogDatabase, period: Period) -> None:
    """A refresh repeats a session's draw, so it counts once."""
    logs.execute(f"""
        CREATE TABLE draws AS
        WITH slots AS (
            SELECT *, list_max(list_filter(
                    range(1, list_position(explore, true)), lambda i: promoted[i] IS NOT TRUE
                )) AS last_ranked,
                unnest(list_filter(range(1, len(explore) + 1), lambda i: explore[i])) AS place
            FROM served WHERE {period.holds()})
        SELECT s.who, explore_all, 1 / probabilities[place] AS weight,
            any_value(scores[place] - scores[last_ranked]) AS margin,
            count(last_ranked) > 0 AS paired,
            count(own.request_id) > 0 AS clicked, coalesce(bool_or(own.booked), false) AS booked,
            coalesce(bool_or(other.booked), false) AS ranked_booked
        FROM slots s
        LEFT JOIN clicks own
            ON own.request_id = s.request_id AND own.listing_id = listing_ids[place]
        LEFT JOIN clicks other
            ON other.request_id = s.request_id AND other.listing_id = listing_ids[last_ranked]
        GROUP BY s.who, coalesce(session_id, s.request_id), anchor_id, listing_ids[place], place,
            explore_all, weight
    """)


def _by_score(logs: LogDatabase, pool: str, chosen: str) -> list[RandomSlotRates]:
    """If the score means anything, the homes that it rates higher are clicked more."""
    edges, draws = logs.row(f"""
        SELECT approx_quantile(margin, [2 / 3, 1 / 3]::FLOAT[]), count(margin)
        FROM draws WHERE {chosen}
    """)
    if draws < MIN_OBSERVATIONS * len(_THIRDS):
        return []
    high, low = edges
    bands = (f"margin > {high}", f"margin > {low} AND margin <= {high}", f"margin <= {low}")
    return [
        _drawn(logs, pool, name, f"{chosen} AND {band}")
        for name, band in zip(_THIRDS, bands, strict=True)
    ]


def _drawn(logs: LogDatabase, pool: str, homes: str, chosen: str) -> RandomSlotRates:
    source = f"draws WHERE {chosen}"
    draws, effective = logs.row(f"SELECT count(*), sum(weight) ^ 2 / sum(weight ^ 2) FROM {source}")

    def rate(outcome: str) -> Estimate | None:
        found = ratio(logs, f"sum(weight * {outcome}::INT)", "sum(weight)", source)
        if found is None:
            return None
        # A few light clicks say little of the heavy draws. Clopper–Pearson allows for that.
        hits = found.value * effective
        high = np.nan_to_num(stats.beta.ppf(0.975, hits + 1, effective - hits), nan=1)
        return found._replace(high=max(found.high, float(high))).within(0, 1)

    return RandomSlotRates(pool, homes, draws, effective, rate("clicked"), rate("booked"))


def _cost(logs: LogDatabase, period: Period) -> ExploreCost | None:
    explored, ranked, lost = (
        ratio(logs, f"sum({outcome})", "count(*)", "draws WHERE paired")
        for outcome in ("booked::INT", "ranked_booked::INT", "ranked_booked::INT - booked::INT")
    )
    if not (explored and ranked and lost) or explored.value == ranked.value == 0:
        return None
    slots = logs.value("SELECT count(*) FROM draws WHERE paired")
    first = logs.value(f"SELECT min(time) FROM served WHERE {period.holds()}")
    made = logs.value(f"""
        SELECT count(*) FROM bookings
        WHERE time BETWEEN {first} AND {period.end + DAY} AND cancelled IS NULL
    """)
    share = Estimate(*(part * slots / made for part in lost)) if made else None
    return ExploreCost(slots, explored.within(0, 1), ranked.within(0, 1), lost, share)


def _gain(logs: LogDatabase, periods: Periods) -> ExploreGain | None:
    joined = joined_lately(periods)
    hosts = waits(logs, joined, joined.end)
    if not len(hosts):
        return None
    logs.execute("""
        CREATE TABLE ranked_bookings AS
        FROM bookings ANTI JOIN (
            SELECT id FROM credits JOIN listings USING (row) JOIN served USING (request_id)
            WHERE explore[list_position(listing_ids, listing_id)]
        ) USING (id)
    """)
    without, horizon = waits(logs, joined, joined.end, "ranked_bookings"), horizon_of(hosts)
    days, days_without = hosts.mean(horizon), without.mean(horizon)
    curves = (each.waiting(horizon).tolist() for each in (hosts, without))
    saved = _days_saved(hosts, without, horizon)
    return ExploreGain(len(hosts), horizon, days, days_without, saved, *curves)


def _days_saved(hosts: HostWaits, without: HostWaits, horizon: int) -> Estimate | None:
    """The two waits are of the same hosts, so their difference is far surer than either."""

    def share(kept: Array) -> float:
        longer, real = (each.of(hosts.hosts[kept]).waiting(horizon) for each in (without, hosts))
        return float(np.mean(longer - real))

    saved = jackknife(share, hosts.hosts)
    return saved and Estimate(*(horizon * part for part in saved))
