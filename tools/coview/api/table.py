"""Strips as a table, with a row for each slot."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.descriptor import FieldDescriptor

from coview.core.index.index import Index
from coview.v1.similar_pb2 import (
    GetSimilarListingsRequest,
    GetSimilarListingsResponse,
    SimilarListing,
)

_TYPES = {
    FieldDescriptor.TYPE_STRING: pa.string(),
    FieldDescriptor.TYPE_BOOL: pa.bool_(),
    FieldDescriptor.TYPE_FLOAT: pa.float32(),
    FieldDescriptor.TYPE_DOUBLE: pa.float64(),
}
_SLOT = {one.name: _TYPES[one.type] for one in SimilarListing.DESCRIPTOR.fields if one.type in _TYPES}


class StripTable:
    def __init__(self, index: Index, request: GetSimilarListingsRequest) -> None:
        pass

    def of(
        self, anchor_ids: Sequence[str], responses: Sequence[GetSimilarListingsResponse]
    ) -> pa.Table:
        strips = [response.listings[:] for response in responses]
        slots = [slot for strip in strips for slot in strip]
        counts = np.array([*map(len, strips)], np.int32)
        owners = np.repeat(np.arange(len(strips)), counts)
        columns = {
            "anchor_id": pa.array(anchor_ids, pa.string()).take(owners),
            "slot": (np.arange(len(slots)) - (np.cumsum(counts) - counts)[owners] + 1),
        }
        for name, kind in _SLOT.items():
            column = pa.array([*map(attrgetter(name), slots)], kind)
            is_text = kind == pa.string()
            columns[name] = pc.if_else(pc.equal(column, ""), None, column) if is_text else column
        return pa.table(columns)
