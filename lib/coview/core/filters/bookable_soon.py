"""With no dates, a listing must have some allowed stay that is open soon."""

from typing import Any, ClassVar

from coview.core.catalogue.listing import Listing
from coview.core.filters.filter import Filter, Keep, Search
from coview.core.index.columns import Columns
from coview.core.index.layout import NEVER
from coview.core.index.masks import keep_between
from coview.core.index.stays import SOON_DAYS, SOON_NIGHTS
from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.parts import Array


@kernel()
def keep_soon(mask: Array, columns: Columns, filters: Any, shift: int) -> None:
    if filters.soon_nights:
        stays = columns.shortest if filters.any_season else columns.soonest
        keep_between(mask, stays, int64(0), filters.soon_nights)


class BookableSoonFilter(Filter):
    steps: ClassVar[dict[str, Keep]] = {"bookable_soon": keep_soon}
    # The longest stay that counts, and whether it may begin on any day of the horizon.
    arguments: ClassVar[dict[str, Any]] = {"soon_nights": 0, "any_season": False}

    def prepare(self, search: Search) -> dict[str, Any]:
        nights = SOON_NIGHTS
        if search.anchor and search.is_substitute:
            home, row = search.anchor
            nights = min(max(nights, int(home.arrays.stays[row]["minimum"])), NEVER - 1)
        return {"soon_nights": nights}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        arrays, any_season = search.market.arrays, search.filters.any_season
        shortest = (arrays.shortest if any_season else arrays.soonest)[row]
        when = "in its calendar" if any_season else f"within {SOON_DAYS} days"
        if shortest == NEVER:
            return f"no allowed stay of two nights or more can start {when}"
        return (
            f"its shortest stay {when} is {shortest} nights, and with no dates the limit is "
            f"{search.filters.soon_nights}"
        )


def widen(search: Search) -> bool:
    """Admit the homes that are out of season too. False if the search has no such limit."""
    if not search.filters.soon_nights or search.filters.any_season:
        return False
    search.filters = search.filters._replace(any_season=True)
    return True
