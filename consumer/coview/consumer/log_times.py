"""By when a partition's messages were logged, remembered after Kafka has deleted them.

An empty Redis is refilled from what Kafka retains, and the export must cover the rest. These notes
tell how old the rest is. They are kept with the group's offsets in Kafka, so they outlive Redis.
"""

import math
from typing import NamedTuple, Self

# Well within the 4,096 bytes that a broker keeps beside an offset.
_MAX_NOTES = 64


class Note(NamedTuple):
    """Every message before this offset was logged by this second."""

    offset: int
    logged_by: int


class LogTimes:
    def __init__(self, notes: list[Note]) -> None:
        self._notes = notes

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls([Note(*map(int, word.split("@"))) for word in text.split()])
        except (ValueError, TypeError):
            return cls([])

    def __str__(self) -> str:
        return " ".join(f"{offset}@{logged_by}" for offset, logged_by in self._notes)

    def logged_by(self, offset: int) -> float:
        """A time by which all messages before the offset were logged. Infinite if unknown."""
        return next((note.logged_by for note in self._notes if note.offset >= offset), math.inf)

    def note(self, offset: int, logged_by: float, keep_seconds: float) -> None:
        """Dropping a note is safe: its offsets then get the next note's later time."""
        notes = self._notes
        last = notes[-1] if notes else Note(0, 0)
        if offset <= last.offset:
            return
        notes.append(Note(offset, max(math.ceil(logged_by), last.logged_by)))
        if len(notes) <= _MAX_NOTES:
            return
        if notes[1].logged_by < logged_by - keep_seconds:
            del notes[0]
        else:
            inner = range(1, len(notes) - 1)
            del notes[min(inner, key=lambda n: notes[n + 1].logged_by - notes[n - 1].logged_by)]
