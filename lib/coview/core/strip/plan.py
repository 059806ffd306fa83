"""A request, put in the terms of the markets that it searches."""

from dataclasses import dataclass

from coview.core.filters.filter import Search
from coview.core.filters.rules import AppliedRules
from coview.core.ranking.query import Policy, StripQuery
from coview.core.ranking.session import SessionQuery
from coview.core.strip.cross_market.legs import Leg
from coview.core.strip.request import StripRequest


@dataclass(slots=True)
class Plan:
    request: StripRequest
    request_id: str
    # Of the anchor's market. It has no filters if there are legs.
    home: Search
    query: StripQuery
    policy: Policy
    rules: AppliedRules
    # None where the anchor alone is the query.
    session: SessionQuery | None
    # On a surface that looks beyond the anchor's market: the markets that it searches instead.
    legs: list[Leg] | None

    def searches(self) -> list[Search]:
        return [self.home] if self.legs is None else [leg.search for leg in self.legs]
