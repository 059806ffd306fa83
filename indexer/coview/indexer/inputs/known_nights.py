"""Which table tells of each market's nights. One source's blocks must not open another's."""

from dataclasses import replace

import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.errors import InputError
from coview.indexer.inputs.parsing.staged import RECORD_BITS, Staged
from coview.indexer.inputs.parsing.staging import Stager


def with_known_nights(export: Export, stager: Stager, listings: Staged) -> Export:
    if not any(source.blocks for source in stager.sources):
        return export
    ends = dict(export.calendar_ends)
    # A source with no listings of its own has the calendar or the blocks of them all.
    common = [source for source in stager.sources if not source.listings]
    spelled = {
        market.lower(): market for market in pc.unique(export.listings["market"]).to_pylist()
    }
    with_blocks: set[str] = set()
    without_blocks: dict[str, str] = {}
    for market, number in stager.db.execute(
        f"SELECT DISTINCT market, position >> {RECORD_BITS} FROM {listings.rows}"
    ).fetchall():
        file, source, *_ = listings.files[number]
        market = spelled.get(market.lower(), market)
        if export.calendar and any(other.calendar for other in (source, *common)):
            # Even with no rows of this market, or its blocks would open every other night.
            ends.setdefault(market, export.calendar.span.end_day)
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
    return replace(export, calendar_ends=ends, markets_without_blocks=frozenset(without_blocks))
