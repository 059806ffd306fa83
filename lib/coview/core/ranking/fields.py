"""The `fields` of a card: a listing's columns and attributes, as the site gave them."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.struct_pb2 import NULL_VALUE

from coview.core.catalogue.attributes import unknown_name
from coview.core.catalogue.column_types import Weekdays, weekday_names
from coview.core.catalogue.listing import COLUMNS, Listing
from coview.core.chunked import take_rows
from coview.core.errors import InputError
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.v1.similar_pb2 import SimilarListing

MAX_FIELDS = 50


class CardField(NamedTuple):
    name: str
    column: pa.ChunkedArray
    # From a known value to one that a Struct can hold, if it is not one already.
    plain: Callable[[Any], Any] | None


def read_fields(names: Sequence[str], index: Index) -> Sequence[CardField]:
    if not names:
        return ()
    if len(names) > MAX_FIELDS:
        raise InputError(f"fields may name {MAX_FIELDS} columns, not {len(names):,}")
    key, readings = (CardField, *names[:]), index.attributes.readings
    return readings.get(key) or readings.keep(key, [_field(x.strip(), index) for x in names])


def card_fields(
    fields: Sequence[CardField], index: Index, markets: Sequence[Market], rows: Sequence[int]
) -> list[bytes]:
    """For each row of a market: a serialised SimilarListing that has only its `fields`."""
    known, names, cards = index.attributes.cards, tuple([field.name for field in fields]), []
    for market, row in zip(markets, rows, strict=True):
        export_row = market.profile.first + row
        if row in market.changed:
            card = _card(fields, [_value(market.changed[row], name) for name in names])
        elif not (card := known.get((names, export_row), b"")):
            card = _card(fields, [field.column[export_row].as_py() for field in fields])
            known.keep((names, export_row), card, len(card))
        cards.append(card)
    return cards


def _card(fields: Sequence[CardField], values: list[Any]) -> bytes:
    card = SimilarListing()
    struct = card.fields
    for (name, _, plain), value in zip(fields, values, strict=True):
        if type(value) is str:
            struct.fields[name].string_value = value
        elif value is None or value != value:  # NaN could not be read.
            struct.fields[name].null_value = NULL_VALUE
        else:
            struct[name] = plain(value) if plain else value
    return card.SerializeToString()


def field_columns(
    fields: Sequence[CardField], index: Index, listing_ids: Sequence[str]
) -> Iterator[tuple[str, pa.Array]]:
    """The same fields for many cards at once. Numbers and dates keep their types."""
    rows, changed = index.export_rows(listing_ids), [*map(index.changed_listing, listing_ids)]
    is_changed = np.array([listing is not None for listing in changed], bool)
    # The changed listings' values follow the exported ones, and this puts all back in order.
    order = np.argsort(np.argsort(is_changed, kind="stable"))
    for name, column, plain in fields:
        exported = take_rows(column, rows[~is_changed])
        exported = exported.cast(_without_codes(exported.type))
        own = pa.array([_value(one, name) for one in changed if one], exported.type)
        values = pa.concat_arrays([exported, own]).take(order)
        if plain is weekday_names:
            days = [None if bits is None else plain(bits) for bits in values.to_pylist()]
            values = pa.array(days, pa.list_(pa.string()))
        elif pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        yield name, values


def _value(listing: Listing, name: str) -> Any:
    return getattr(listing, name) if name in COLUMNS else listing.attributes.get(name)


def _without_codes(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(pa.string())
    return pa.string() if pa.types.is_dictionary(kind) or kind == pa.large_string() else kind


def _field(name: str, index: Index) -> CardField:
    attributes = index.export.attributes
    private = {each.name for each in attributes.values() if not each.public}
    known = (COLUMNS.keys() | attributes.keys()) - private
    if name not in known:
        raise unknown_name("fields", name, "a column or an attribute", known)
    column = index.export.listings[name if name in COLUMNS else attributes[name].column]
    if name in COLUMNS and isinstance(COLUMNS[name].type, Weekdays):
        return CardField(name, column, weekday_names)
    return CardField(name, column, date.isoformat if pa.types.is_date(column.type) else None)
