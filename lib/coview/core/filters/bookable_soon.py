"""With no dates, a listing must have some allowed stay that is open soon."""

from typing import Any, ClassVar

import numpy as np

from coview.core.catalogue.listing import Listing
from coview.core.filters.filter import Filter, Keep, Search
from coview.core.index.columns import Columns
from coview.core.index.layout import NEVER
from coview.core.index.stays import SOON_DAYS, SOON_NIGHTS
from coview.core.kernels.compile import kernel
from coview.core.parts import Array


@kernel()
def keep_soon(mask: Array, columns: Columns, filters: Any) -> None:
    soonest, nights = columns.soonest, filters.soon_nights
    for word in range(len(mask) if nights else 0):
        if mask[word]:
            stays, passing = soonest[word << 6 : (word + 1) << 6], np.uint64(0)
            for bit in range(len(stays)):
                passing |= np.uint64(stays[bit] <= nights) << np.uint64(bit)
            mask[word] &= passing


class BookableSoonFilter(Filter):
    steps: ClassVar[dict[str, Keep]] = {"bookable_soon": keep_soon}
    # The longest stay that counts.
    arguments: ClassVar[dict[str, Any]] = {"soon_nights": 0}

    def prepare(self, search: Search) -> dict[str, Any]:
        nights = SOON_NIGHTS
        if search.anchor and search.is_substitute:
            home, row = search.anchor
            nights = min(max(nights, int(home.arrays.stays[row]["minimum"])), NEVER - 1)
        return {"soon_nights": nights}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        shortest = search.market.arrays.soonest[row]
        if shortest == NEVER:
            return f"no allowed stay of two nights or more can start within {SOON_DAYS} days"
        return (
            f"its shortest stay within {SOON_DAYS} days is {shortest} nights, and with no dates "
            f"the limit is {search.filters.soon_nights}"
        )
