"""Which arm of an experiment a visitor is in. A hash decides, so every region agrees."""

from bisect import bisect_right
from itertools import accumulate

from xxhash import xxh3_64_intdigest

from coview.core.strip.settings import Arm, ExperimentSettings


class Assignment:
    def __init__(self, settings: ExperimentSettings) -> None:
        self.experiment = settings.experiment or ""
        self._arms: list[Arm | None] = [*settings.arms, None]
        self._ends = list(accumulate(arm.share * 2**64 for arm in settings.arms))

    def arm_of(self, visitor_id: str) -> Arm | None:
        """None for a visitor with no id, or beyond the arms' shares."""
        visitor_id = visitor_id.strip()
        if not (self._ends and visitor_id):
            return None
        point = xxh3_64_intdigest(f"{self.experiment}\n{visitor_id}".encode())
        return self._arms[bisect_right(self._ends, point)]
