import numpy as np
import pyarrow as pa
import pytest

from coview.core.chunked import take_rows

CHUNKS = [["a", None, "c"], [], ["d"], ["e", "a"]]


@pytest.mark.parametrize("rows", [[], [3], [5, 0, 3, 1, 5, 2, 4]])
@pytest.mark.parametrize("kind", [pa.string(), pa.dictionary(pa.int32(), pa.string())])
def test_rows_come_in_the_order_asked(rows, kind):
    column = pa.chunked_array([pa.array(chunk, kind) for chunk in CHUNKS])
    taken = take_rows(column, np.array(rows, np.int32))
    assert taken.type == kind
    assert taken.to_pylist() == [column[row].as_py() for row in rows]


def test_the_column_is_not_copied():
    column = pa.chunked_array([pa.repeat("a long description", 50_000)] * 4)
    usual = pa.default_memory_pool()
    pa.set_memory_pool(counting := pa.proxy_memory_pool(usual))
    try:
        assert len(take_rows(column, np.array([7, 199_999]))) == 2
    finally:
        pa.set_memory_pool(usual)
    assert 0 < counting.max_memory() < column.nbytes / 100
