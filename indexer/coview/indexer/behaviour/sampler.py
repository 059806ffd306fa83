"""Negatives, from a listing's own market and from everywhere.

Global negatives alone teach only which city a home is in, and local ones alone pile all cities
on top of each other. Draws use Walker's alias method: one random word and one read of memory.
"""

from typing import NamedTuple

import numpy as np

from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed
from coview.core.parts import Array

# An entry of an alias table is a threshold in its high half and a row in its low half.
_HALF = np.uint64(32)
_LOW = np.uint64(0xFFFFFFFF)


class Sampler(NamedTuple):
    market_starts: Array  # int64[markets + 1]: a market's rows are contiguous
    markets: Array  # int32[listings]
    local: Array  # uint64[listings]: the alias tables of the markets, end to end
    everywhere: Array  # uint64[listings]: the alias table of all listings
    chances: Array  # float32[listings]: of being a global draw
    market_chances: Array  # float32[markets]: their sum over each market

    @classmethod
    def of(cls, counts: Array, market_starts: Array, power: float = 0.5) -> "Sampler":
        """Draws each listing in proportion to `counts ** power`."""
        # The floor keeps a market that nobody viewed drawable, and every logarithm finite.
        masses = np.maximum(counts.astype(np.float64) ** power, 1e-6)
        masses /= masses.sum()
        sizes = np.diff(market_starts)
        return cls(
            market_starts,
            np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
            _alias_tables(masses, market_starts),
            _alias_tables(masses, np.array([0, len(masses)])),
            masses.astype(np.float32),
            np.add.reduceat(masses, market_starts[:-1]).astype(np.float32),
        )

    def draw(self, rows: Array, local: int, everywhere: int, random: np.random.Generator) -> Array:
        """int32[len(rows), local + everywhere]: negatives for each row, its market's first."""
        drawn = np.empty((len(rows), local + everywhere), np.int32)
        draw_negatives(self, rows.astype(np.int32), local, new_counter(random), drawn)
        return drawn

    def log_q(self, rows: Array, candidates: Array, local: int, everywhere: int) -> Array:
        """The log of how often `draw` for `rows[i]` is expected to give `candidates[i, j]`."""
        markets = self.markets[rows][:, None]
        at_home = (self.markets[candidates] == markets) / self.market_chances[markets]
        expected: Array = self.chances[candidates] * (local * at_home + everywhere)
        np.log(expected.clip(min=1e-30), out=expected)
        return expected


def new_counter(random: np.random.Generator) -> np.uint64:
    return np.uint64(random.integers(2**62))


@kernel(forceinline=True)
def random_word(counter: np.uint64) -> np.uint64:
    """SplitMix64. Counting from any start gives a stream, and leaves no state to carry."""
    word = counter * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel(forceinline=True)
def draw_row(table: Array, first: int, stop: int, counter: np.uint64) -> np.int64:
    """One of the rows from `first` to `stop`, by their alias table."""
    word = random_word(counter)
    slot = np.uint64(first) + (((word & _LOW) * np.uint64(stop - first)) >> _HALF)
    entry = table[slot]
    # Chosen by a mask: a branch would be guessed wrong half of the time, after a wait for memory.
    own = np.uint64(0) - np.uint64(word < entry)
    return np.int64((slot & own) | (entry & _LOW & ~own))


@kernel(nogil=True)
def draw_negatives(
    sampler: Sampler, rows: Array, local: int, counter: np.uint64, drawn: Array
) -> None:
    """Fill `drawn[i]` with negatives for `rows[i]`, the first `local` from its market."""
    sampler, rows, drawn = borrowed((sampler, rows, drawn))
    listings = len(sampler.markets)
    for i in range(len(rows)):
        market = sampler.markets[rows[i]]
        first, stop = sampler.market_starts[market], sampler.market_starts[market + 1]
        start = counter + np.uint64(i * drawn.shape[1])
        for j in range(local):
            drawn[i, j] = draw_row(sampler.local, first, stop, start + np.uint64(j))
        for j in range(local, drawn.shape[1]):
            drawn[i, j] = draw_row(sampler.everywhere, int64(0), listings, start + np.uint64(j))


def _alias_tables(masses: Array, starts: Array) -> Array:
    sizes = np.diff(starts)
    heights = masses * np.repeat(sizes / np.add.reduceat(masses, starts[:-1]), sizes)
    aliases = np.arange(len(masses), dtype=np.uint64)
    _level(heights, aliases, starts)
    thresholds = (heights.clip(0, 1) * float(_LOW)).astype(np.uint64)
    table: Array = thresholds << _HALF | aliases
    return table


@kernel()
def _level(heights: Array, aliases: Array, starts: Array) -> None:
    """Fill each column lower than 1 from a higher one of its table, which becomes its alias."""
    for table in range(len(starts) - 1):
        high, stop = starts[table], starts[table + 1]
        for column in range(starts[table], stop):
            low = column
            # A donor that falls below 1 behind the sweep is filled at once.
            while low <= column and heights[low] < 1:
                while high < stop and heights[high] < 1:
                    high += 1
                if high == stop:
                    break
                aliases[low] = high
                heights[high] -= 1 - heights[low]
                low = high
