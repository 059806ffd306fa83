"""Which strips an erasure removes: the visitor's until then, and the unnamed of their sessions."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from coview.storage.erasures import Erasure, visitor_key

WHO = ["visitor_id", "session_id", "served_at"]
# The clocks of the eraser and of the server that served a strip may differ.
_MARGIN_MILLISECONDS = 1000


class Erased:
    """Is shown tables, and learns from them which visitors and sessions are meant."""

    def __init__(self, erasures: Sequence[Erasure]) -> None:
        self._until = {key: (at + _MARGIN_MILLISECONDS) * 1000 for at, key in sorted(erasures)}
        self._visitors: dict[str, int] = {}
        self._sessions: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._visitors)

    def note(self, strips: pa.Table) -> bool:
        """Whether any of them names an erased visitor."""
        for visitor_id in pc.unique(strips["visitor_id"]).drop_null().to_pylist():
            if until := self._until.get(visitor_key(visitor_id)):
                self._visitors[visitor_id] = until
        sessions = strips["session_id"].filter(self._named(strips))
        self._sessions.update(sessions.drop_null().to_pylist())
        return len(sessions) > 0

    def mask(self, strips: pa.Table) -> pa.ChunkedArray:
        linked = pc.is_in(strips["session_id"], pa.array(self._sessions, pa.string()))
        return pc.or_(self._named(strips), pc.and_(linked, pc.is_null(strips["visitor_id"])))

    def _named(self, strips: pa.Table) -> pa.ChunkedArray:
        places = pc.index_in(strips["visitor_id"], pa.array(list(self._visitors), pa.string()))
        until = pc.take(pa.array(list(self._visitors.values()), pa.int64()), places)
        return pc.less_equal(strips["served_at"].cast(pa.int64()), until).fill_null(False)


def without(strips: pa.Table, erasures: Sequence[Erasure]) -> pa.Table:
    erased = Erased(erasures)
    if erasures:
        erased.note(strips)
    return strips.filter(pc.invert(erased.mask(strips))) if erased else strips
