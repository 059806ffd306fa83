"""The guard against publishing an export that was cut short."""

import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.days import Clock, date_of
from coview.core.errors import CorruptReleaseError, InputError
from coview.storage.releases import Store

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

    if old.blocks is None:
        return
    standing = _is_future(old.blocks, clock)
    had = pc.sum(standing, min_count=0).as_py()
    has = pc.sum(_is_future(new.blocks, clock)).as_py() if new.blocks else 0
    # Counting first is cheap, and spares an export that only renumbers its blocks.
    if had - has > MAX_LOST_SHARE * had:
        lost = _keys(old, old.blocks).filter(standing)
        if new.blocks:
            # A block that the new export shows as cancelled, or as moved, is not lost.
            lost = lost.join(_keys(new, new.blocks), lost.column_names, join_type="left anti")
        _refuse(len(lost), had, "future blocks")


def _refuse(lost: int, had: int, what: str) -> None:
    if lost > MAX_LOST_SHARE * had:
        raise InputError(
            f"This export loses {lost:,} of the {had:,} {what} now served ({lost / had:.0%}), "
            "which is over a fifth, so nothing was published. Check that every file is there and "
            "whole. If the loss is real, pass --force."
        )


def _is_future(blocks: pa.Table, clock: Clock) -> pa.ChunkedArray:
    """Holds are left out, since they come and go between any two exports."""
    ahead = pc.greater(blocks["check_out"], date_of(clock.local_day(None)[0]))
    return pc.and_not(ahead, pc.or_(blocks["cancelled"], pc.equal(blocks["kind"], "hold")))


def _keys(export: Export, blocks: pa.Table) -> pa.Table:
    listing_ids = export.listings["listing_id"].take(blocks["row"])
    return pa.table({"listing_id": listing_ids, "block_id": blocks["block_id"]})
