"""Which table tells of each market's nights. One source's blocks must not open another's."""

from typing import NamedTuple

import pyarrow.compute as pc

from coview.core.errors import InputError
from coview.indexer.inputs.calendar import CalendarContents
from coview.indexer.inputs.listings import Listings
from coview.indexer.inputs.parsing.staging import RECORD_BITS, Stager


class KnownNights(NamedTuple):
    """As in `Export`."""

    calendar_ends: dict[str, int]
    markets_without_blocks: frozenset[str]


def known_nights(
    stager: Stager, listings: Listings, nights: CalendarContents | None
) -> KnownNights:
    ends = {market: span.end_day for market, span in nights.spans.items()} if nights else {}
    if not any(source.blocks for source in stager.sources):
        return KnownNights(ends, frozenset())
    # A source with no listings of its own has the calendar or the blocks of them all.
    common = [source for source in stager.sources if not source.listings]
    spelled = {market.lower(): market for market in pc.unique(listings.table["market"]).to_pylist()}
    with_blocks: set[str] = set()
    without_blocks: dict[str, str] = {}
    for market, number in stager.db.execute(
        f"SELECT DISTINCT market, position >> {RECORD_BITS} FROM {listings.staged.rows}"
    ).fetchall():
        file, source, *_ = listings.staged.files[number]
        market = spelled.get(market.lower(), market)
        if nights and any(other.calendar for other in (source, *common)):
            # Even with no rows of this market, or its blocks would open every other night.
            ends.setdefault(market, nights.calendar.span.end_day)
        if any(other.blocks for other in (source, *common)):
            with_blocks.add(market)
        else:
            without_blocks[market] = file.name
    if torn := (with_blocks & without_blocks.keys()) - ends.keys():
        market = min(torn)
        raise InputError(
            f"{without_blocks[market]}: this source has no calendar and no blocks, while another "
            f"in {market} has blocks, so all its nights would count as open. Give it either."
        )
    return KnownNights(ends, frozenset(without_blocks))
