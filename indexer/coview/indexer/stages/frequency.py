"""How often each listing turns up in a batch, estimated as the batches go by."""

import numpy as np

from coview.core.parts import Array

# The least that the newest gap counts for, so that the estimate can follow a stream that drifts.
_LEAST_RATE = 0.02


class Frequencies:
    """A moving mean of the batches between two sightings of a listing."""

    def __init__(self, listings: int) -> None:
        self._batches = 0
        self._last_seen, self._sightings, self._gaps = np.zeros((3, listings), np.float32)

    def log_chances(self, batch: Array) -> Array:
        """Notes a batch, and gives the log of how often each of its rows is in one."""
        self._batches += 1
        rows, counts = np.unique(batch, return_counts=True)
        self._sightings[rows] += counts
        rates = np.maximum(counts / self._sightings[rows], 1 - (1 - _LEAST_RATE) ** counts)
        gaps = (self._batches - self._last_seen[rows]) / counts
        self._gaps[rows] += rates * (gaps - self._gaps[rows])
        self._last_seen[rows] = self._batches
        return np.asarray(-np.log(self._gaps[batch]))
