"""Why a strip has fewer listings than were asked for."""

from typing import NamedTuple

from coview.core.days import date_of
from coview.core.filters.filter import Search, unmatched
from coview.core.filters.fused import Filters, eligible
from coview.core.strip.plan import Plan
from coview.v1.similar_pb2 import SURFACE_AFTER_BOOKING

_DATE_ARGUMENTS = ("check_in", "nights", "flexible_days", "soon_nights", "any_season")


class Shortfall(NamedTuple):
    # It never changes. docs/strips.md lists them.
    code: str
    text: str


def shortfall(plan: Plan, shown: int, eligible_count: int, reach: float) -> Shortfall:
    """`reach` is how far a nearby destination may be."""
    searches, home = plan.searches(), plan.home.market.name
    if not plan.query.count:
        return Shortfall("no_strip", "This visitor's arm of the experiment has no strip.")
    if eligible_count > shown:
        return Shortfall(
            "capped",
            f"Only {eligible_count} other listings pass the filters, and {eligible_count - shown} "
            "of them are twins or over a cap on hosts or places.",
        )
    if eligible_count:
        passing = "listing passes" if eligible_count == 1 else "listings pass"
        few = f"Only {eligible_count} other {passing} the filters."
        return Shortfall("few_match", " ".join([few, *filter(None, map(unmatched, searches))]))
    if searches:
        codes, texts = zip(*map(_why_none, searches), strict=True)
        return Shortfall(codes[0] if len(set(codes)) == 1 else "no_match", " ".join(texts))
    if plan.request.surface == SURFACE_AFTER_BOOKING:
        text = (
            f"There is no market but {home} and its neighbours, whose homes are substitutes for "
            "the booked trip."
        )
    else:
        text = (
            f"No other market is known to lie within {reach:g} km of {home}. That takes listings "
            "with coordinates, or sessions that view both markets."
        )
    return Shortfall("no_destination", text)


def _why_none(search: Search) -> Shortfall:
    market, filters = search.market, search.filters
    end = market.profile.calendar_end
    if filters.nights and end is not None and filters.check_in + filters.nights > end:
        known = f"The calendar of {market.name} is known only until {date_of(end - 1)}."
        return Shortfall("calendar_ends", known)
    if values := unmatched(search):
        return Shortfall("unknown_value", values)
    dates_alone = Filters(**{name: getattr(filters, name) for name in _DATE_ARGUMENTS})
    if (filters.nights or filters.soon_nights) and not eligible(market.columns, dates_alone).any():
        when = "for these dates" if filters.nights else "on any date"
        return Shortfall("sold_out", f"{market.name} is sold out: no listing can be booked {when}.")
    return Shortfall("no_match", f"No other listing in {market.name} passes the filters.")
