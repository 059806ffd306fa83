"""Only the caller's `candidate_ids` may be shown."""

from collections.abc import Sequence
from typing import Any, ClassVar

from coview.core.catalogue.listing import Listing
from coview.core.filters.excluded import read_ids
from coview.core.filters.filter import Filter, Keep, Search, keep_within
from coview.core.index.market import Market
from coview.core.index.masks import NO_ROWS, mask_of
from coview.core.parts import Array

MAX_CANDIDATE_IDS = 10_000


class CandidatesFilter(Filter):
    steps: ClassVar[dict[str, Keep]] = {"candidates": keep_within}

    def __init__(self, candidate_ids: Sequence[str]) -> None:
        self._ids = read_ids(candidate_ids, "candidate_ids", MAX_CANDIDATE_IDS)
        self._located: dict[Market, tuple[Array, Array]] | None = None

    def prepare(self, search: Search) -> dict[str, Any]:
        market = search.market
        if search.anchor:
            rows = search.index.rows_in(market, self._ids)
        else:
            # A feed may search every market, so it finds them all at once.
            if self._located is None:
                self._located = search.index.locate(self._ids)
            rows = self._located[market][1] if market in self._located else NO_ROWS
        return {"within": mask_of(rows, market.arrays.bits.shape[1])}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        return "it is not in candidate_ids"
