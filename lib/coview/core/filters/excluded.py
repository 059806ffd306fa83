"""The caller's `exclude_ids` are never shown, and nor is the anchor."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from coview.core.catalogue.listing import MAX_ID_BYTES, Listing
from coview.core.errors import InputError
from coview.core.filters.filter import Filter, Keep, Search
from coview.core.index.columns import Columns
from coview.core.index.ids import MISSING
from coview.core.index.masks import NO_ROWS, drop
from coview.core.kernels.compile import kernel
from coview.core.parts import Array

MAX_EXCLUDE_IDS = 10_000


@kernel()
def drop_excluded(mask: Array, columns: Columns, filters: Any, shift: int) -> None:
    for row in filters.excluded:
        drop(mask, np.int64(row))  # type: ignore[arg-type]
    if filters.anchor != MISSING:
        drop(mask, filters.anchor)


class ExcludedFilter(Filter):
    steps: ClassVar[dict[str, Keep]] = {"excluded": drop_excluded}
    arguments: ClassVar[dict[str, Any]] = {"excluded": NO_ROWS, "anchor": MISSING}

    def __init__(self, exclude_ids: Sequence[str] = ()) -> None:
        self._ids = read_ids(exclude_ids, "exclude_ids", MAX_EXCLUDE_IDS)

    def prepare(self, search: Search) -> dict[str, Any]:
        market, anchor = search.market, search.anchor
        return {
            "excluded": search.index.rows_in(market, self._ids) if self._ids else NO_ROWS,
            "anchor": anchor[1] if anchor and anchor[0] is market else MISSING,
        }

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        return "it is the anchor" if row == search.filters.anchor else "it is in exclude_ids"


def read_ids(given: Sequence[str], field: str, limit: int) -> list[str]:
    if len(given) > limit:
        raise InputError(f"{field} may hold {limit:,} ids, not {len(given):,}")
    # No listing has a longer id, and a session's memory must stay small.
    return [listing_id.strip()[: MAX_ID_BYTES + 1] for listing_id in given[:]]
