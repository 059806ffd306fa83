"""The filters, run one at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.listing import Listing
from coview.core.days import date_of
from coview.core.index.filters import Filters, eligible, keep_allowed, keep_open
from coview.core.index.index import Index
from coview.core.index.layout import NEVER
from coview.core.index.stays import SOON_DAYS, stay_limits
from coview.core.parts import Array
from coview.core.strip.plan import Plan
from coview.v1.similar_pb2 import FunnelStep, Obstacle

_ORDER = (
    *("market", "listed", "nights", "stay_rules", "bookable_soon"),
    *("guests", "price", "amenities", "excluded"),
)


class Step(NamedTuple):
    name: str
    # The rows that this filter alone lets through.
    passes: Array
    # Why a listing, at its row, does not pass.
    why: Callable[[Listing, int], str]


def funnel(index: Index, plan: Plan, candidate_id: str) -> tuple[list[FunnelStep], list[Obstacle]]:
    """How many remain in all the searched markets after each filter, and which stop a candidate."""
    home, row = index.find(candidate_id) if candidate_id else (None, 0)
    removed, obstacles, searched = Counter[str](), [], plan.searched()
    for market, filters in searched:
        remaining = np.ones(market.size, bool)
        removed["market"] -= len(remaining)
        for step in _steps(index, plan._replace(market=market, filters=filters)):
            passes = step.passes[: len(remaining)]
            removed[step.name] += int((remaining & ~passes).sum())
            remaining &= passes
            if home is market and not step.passes[row]:
                why = step.why(index.listing(candidate_id), row)
                obstacles.append(Obstacle(name=step.name, detail=why))
    names = [market.name for market, _ in searched]
    if home is not None and home.name not in names:
        detail = f"it is in {home.name}, not {' or '.join(names) or 'a destination'}"
        obstacles.append(Obstacle(name="market", detail=detail))
    used = [name for name in _ORDER if name in removed]
    counts = accumulate(-removed[name] for name in used)
    return [FunnelStep(name=x, count=n) for x, n in zip(used, counts, strict=True)], obstacles


def _steps(index: Index, plan: Plan) -> Iterator[Step]:
    market, filters, size = plan.market, plan.filters, plan.market.size

    def unpacked(mask: Array) -> Array:
        return np.unpackbits(mask.view(np.uint8), count=size, bitorder="little").view(bool)

    listed = unpacked(eligible(market.columns, Filters()))

    def passing(mask: Array) -> Array:
        """A delisted home is put to no other filter."""
        return np.where(listed, unpacked(mask), True)

    def only(alone: Filters) -> Array:
        return passing(eligible(market.columns, alone))

    def dated(keep: Callable[..., None]) -> Array:
        mask = eligible(market.columns, Filters())
        keep(mask, market.columns, filters.check_in, filters.nights)
        return passing(mask)

    yield Step("listed", listed, lambda *_: "it is delisted or inactive")
    if filters.nights:
        yield Step("nights", dated(keep_open), lambda _, row: _closed_night(index, plan, row))
        yield Step("stay_rules", dated(keep_allowed), lambda _, row: _broken_rule(plan, row))
    if filters.soon_nights:
        soon = only(Filters(soon_nights=filters.soon_nights))
        yield Step("bookable_soon", soon, lambda _, row: _not_soon(plan, row))
    if filters.guests:
        yield Step("guests", only(Filters(guests=filters.guests)), _too_small)
    if len(filters.price_bounds):
        priced = only(Filters(price_bounds=filters.price_bounds))
        yield Step("price", priced, lambda listing, _: _outside_budget(plan, listing))
    if len(filters.within):
        equipped = only(Filters(within=filters.within))
        yield Step("amenities", equipped, lambda listing, _: _lacking(plan, listing))
    wanted = only(Filters(excluded=filters.excluded))
    if plan.legs is None:
        wanted[plan.ask.anchor] = not listed[plan.ask.anchor]
    yield Step("excluded", wanted, lambda _, row: _unwanted(plan, row))


def _closed_night(index: Index, plan: Plan, row: int) -> str:
    open_nights = plan.market.calendar(row)[0] >> plan.trip.check_in - index.horizon.first_day
    day = plan.trip.check_in + (~open_nights & open_nights + 1).bit_length() - 1
    known = day < min(index.horizon.end_day, plan.market.profile.calendar_end or 0)
    return f"the night of {date_of(day)} is {'closed' if known else 'beyond the calendar'}"


def _broken_rule(plan: Plan, row: int) -> str:
    arrays, trip = plan.market.arrays, plan.trip
    minimum, maximum = stay_limits(arrays.stays, arrays.rules, row, trip.check_in)
    rule = f"minimum stay is {minimum}" if trip.nights < minimum else f"maximum stay is {maximum}"
    return f"its {rule} nights from {date_of(trip.check_in)}, and the trip has {trip.nights}"


def _not_soon(plan: Plan, row: int) -> str:
    shortest = plan.market.arrays.soonest[row]
    if shortest == NEVER:
        return f"no allowed stay of two nights or more can start within {SOON_DAYS} days"
    return (
        f"its shortest stay within {SOON_DAYS} days is {shortest} nights, and with no dates the "
        f"limit is {plan.filters.soon_nights}"
    )


def _too_small(listing: Listing, _: int) -> str:
    return f"it sleeps {listing.capacity}" if listing.capacity else "its capacity is unknown"


def _outside_budget(plan: Plan, listing: Listing) -> str:
    if listing.price is None:
        return "its price is unknown"
    low, high = plan.filters.price_bounds[plan.market.currencies.index(listing.currency)]
    price = f"{listing.price:.15g} {listing.currency or ''}".rstrip()
    if low > high:
        return f"its price of {price} has no rate to {plan.currency}"
    side = f"below {low:.15g}" if listing.price < low else f"above {high:.15g}"
    return f"its price of {price} is {side}"


def _lacking(plan: Plan, listing: Listing) -> str:
    has = listing.amenities or ()
    return "it lacks " + ", ".join(name for name in plan.trip.amenities if name not in has)


def _unwanted(plan: Plan, row: int) -> str:
    return (
        "it is the anchor"
        if plan.legs is None and row == plan.ask.anchor
        else "it is in exclude_ids"
    )
