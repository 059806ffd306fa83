"""The shape in which exports, snapshots and joined indexes are stored."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Part: TypeAlias = "Array | pa.Table"


class Bundle(NamedTuple):
    """Named arrays and tables, and facts about them that JSON can hold. Never a pickle."""

    parts: dict[str, Part]
    facts: dict[str, Any]
