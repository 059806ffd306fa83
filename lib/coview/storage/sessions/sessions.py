"""What both stores of sessions' memory do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

# A session can have several visitor ids, as when its traveller logs in. Erasing any of them
# deletes it. Once it has this many, nothing from a further visitor is stored in it.
MAX_VISITORS = 8


class Memory(NamedTuple):
    # The session's visitors, from `erasures.visitor_key`. They add to those that it had.
    visitor_keys: frozenset[str]
    memory: bytes


class SessionStore(ABC):
    """Safe to share between threads, and between processes that open the same store."""

    @abstractmethod
    def recall(self, session_id: str) -> bytes | None: ...

    def start_recall(self, session_ids: Sequence[str]) -> Callable[[], list[bytes | None]]:
        """Ask for memories now, and collect them later by calling the result.

        A replica reads the ledger in between, so a request waits for one round trip and not two.
        """
        return lambda: [self.recall(session_id) for session_id in session_ids]

    @abstractmethod
    def remember(self, memories: dict[str, Memory]) -> None:
        """Store memories, by session id, until they expire or the store needs their room."""

    @abstractmethod
    def erase(self, visitor_key: str) -> int:
        """Delete the memories of a visitor's sessions, and count them."""

    @abstractmethod
    def close(self) -> None: ...
