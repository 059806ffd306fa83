"""A market as kernels see it: all its arrays in one argument, which is cheap to pass."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numba
import numpy as np
from numba.experimental import structref

from coview.core.index.layout import FACTS, Arrays, Size, facts_of
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed, intrinsic
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array


class Links(NamedTuple):
    """A snapshot's co-views, and the maps between its rows and the export's. Markets share them."""

    coview_starts: Array = np.zeros(0, np.int64)
    coview_rows: Array = np.zeros(0, np.int32)
    coview_terms: Array = np.zeros(0, np.float32)
    # The bits of float16: how often each pair was really seen together. Empty if unknown.
    coview_counts: Array = np.zeros(0, np.uint16)
    # For each row of the snapshot, or MISSING.
    export_rows: Array = np.zeros(0, np.int32)
    # For each row of the export, or MISSING.
    snapshot_rows: Array = np.zeros(0, np.int32)

    @classmethod
    def of(cls, snapshot: Snapshot, export_rows: Array, snapshot_rows: Array) -> "Links":
        counted = snapshot.models.get("counts")
        counts = counted.parts["near"] if counted else np.zeros(0, np.float16)
        return cls(*snapshot.coviews, counts.view(np.uint16), export_rows, snapshot_rows)


@structref.register
class _ColumnsType(numba.types.StructRef):  # type: ignore[misc]
    pass


class Columns(structref.StructRefProxy):  # type: ignore[misc]
    """Inside a kernel it has every field of `Arrays` and `Links`, and those below.

    Kernels hold the GIL, so each sees a market between two writes. None may return a view of
    one of these arrays.
    """

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Array: ...

        first_day: int
        # The export's rows [first, first + exported) are this market's first rows.
        first: int
        exported: int
        mixed_currencies: bool
        # The market's date. Where its zone is unknown, the first and the last that it may be.
        today: int
        latest_today: int


structref.define_boxing(_ColumnsType, Columns)
_ARRAYS, _LINKS = numba.typeof(Arrays.blank(Size(0, 0, 0))), numba.typeof(Links())
_COLUMNS = _ColumnsType(
    [
        *zip(Arrays._fields, _ARRAYS, strict=True),
        *zip(Links._fields, _LINKS, strict=True),
        ("facts", numba.from_dtype(FACTS)[:]),
        *(
            (name, numba.int64)
            for name in ("first_day", "first", "exported", "today", "latest_today")
        ),
        ("mixed_currencies", numba.boolean),
        # These keep the arrays alive.
        ("arrays", _ARRAYS),
        ("links", _LINKS),
    ]
)


class _Facts(NamedTuple):
    facts: Array


@kernel()
def new_columns(links: Links, first_day: int, first: int, exported: int) -> Columns:
    columns: Columns = structref.new(_COLUMNS)
    columns.first_day, columns.first, columns.exported = first_day, first, exported
    columns.links, columns.today, columns.latest_today = links, first_day, first_day
    _set_fields(columns, borrowed(links))
    return columns


@kernel()
def set_today(columns: Columns, today: int, latest_today: int) -> None:
    columns.today, columns.latest_today = today, latest_today


def attach(columns: Columns, arrays: Arrays, mixed_currencies: bool = False) -> None:
    """Replace every array at once."""
    _attach(columns, arrays, _Facts(facts_of(arrays.lines)), mixed_currencies)


@kernel()
def _attach(columns: Columns, arrays: Arrays, facts: _Facts, mixed_currencies: bool) -> None:
    columns.arrays, columns.mixed_currencies = arrays, mixed_currencies
    _set_fields(columns, borrowed(arrays))
    _set_fields(columns, borrowed(facts))


@intrinsic
def _set_fields(_: Any, columns: Any, arrays: Any) -> Any:
    """Set the fields of the same names to `borrowed` arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for place, (name, kind) in enumerate(zip(arrays.fields, arrays, strict=True)):
            assign = context.get_setattr(name, numba.void(columns, kind))
            assign(builder, (arguments[0], builder.extract_value(arguments[1], place)))

    return numba.void(columns, arrays), generate
