"""The guard against publishing an export that was cut short."""

import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.days import Clock, date_of
from coview.core.errors import CorruptReleaseError, InputError
from coview.stores.releases import Store

MAX_LOST_SHARE = 0.2


def served_export(store: Store) -> Export | None:
    """None if there is none, or if it is damaged: a new export is the remedy for that."""
    try:
        version = store.exports.current()
        return Export.from_bundle(store.exports.read(version)) if version else None
    except CorruptReleaseError:
        return None


def refuse_great_loss(old: Export | None, new: Export, clock: Clock) -> None:
    if old is None:
        return
    kept = pc.is_in(old.listings["listing_id"], new.listings["listing_id"])
    listings = old.listings.num_rows
    _refuse(listings - pc.sum(kept, min_count=0).as_py(), listings, "listings")

    standing, coming = _future_blocks(old, clock), _future_blocks(new, clock)
    # Counting first is cheap, and spares an export that only renumbers its blocks.
    if len(standing) - len(coming) > MAX_LOST_SHARE * len(standing):
        # A block that the new export shows as cancelled, or as moved, is not lost.
        lost = standing.join(_keys(new, new.blocks), standing.column_names, join_type="left anti")
        _refuse(len(lost), len(standing), "future blocks")


def _refuse(lost: int, had: int, what: str) -> None:
    if lost > MAX_LOST_SHARE * had:
        raise InputError(
            f"This export loses {lost:,} of the {had:,} {what} now served ({lost / had:.0%}), "
            "which is over a fifth, so nothing was published. Check that every file is there and "
            "whole. If the loss is real, pass --force."
        )


def _future_blocks(export: Export, clock: Clock) -> pa.Table:
    """Holds are left out, since they come and go between any two exports."""
    if export.blocks is None:
        return _keys(export, None)
    blocks = export.blocks
    ahead = pc.greater(blocks["check_out"], date_of(clock.local_day(None)[0]))
    passing = pc.or_(blocks["cancelled"], pc.equal(blocks["kind"], "hold"))
    return _keys(export, blocks.select(["row", "block_id"]).filter(pc.and_not(ahead, passing)))


def _keys(export: Export, blocks: pa.Table | None) -> pa.Table:
    if blocks is None:
        return pa.schema({"listing_id": pa.string(), "block_id": pa.string()}).empty_table()
    listing_ids = export.listings["listing_id"].take(blocks["row"])
    return pa.table({"listing_id": listing_ids, "block_id": blocks["block_id"]})
