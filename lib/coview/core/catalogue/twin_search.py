"""The rule for twins that have no `unit_id`, and the search for founders that meet it."""

import math

import numpy as np

from coview.core.catalogue.twins import TwinEvidence
from coview.core.earth import EARTH_METRES
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import count_bits
from coview.core.parts import Array

# Published places are jittered, so copies in one building can be this many metres apart.
REACH = 300.0
FEWEST_AMENITIES = 10


@kernel()
def _have_like_amenities(seen: TwinEvidence, one: int, other: int, owner: Array) -> bool:
    """Nine tenths in common, of ten or more. `owner` is `one` at each amenity that `one` has."""
    starts = seen.amenity_starts
    shared = 0
    for place in range(starts[other], starts[other + 1]):
        shared += owner[seen.amenities[place]] == one
    either = starts[one + 1] - starts[one] + starts[other + 1] - starts[other] - shared
    return bool(either >= FEWEST_AMENITIES and 10 * shared >= 9 * either)


@kernel(inline="always")
def _slot(shape: int, x: float, y: float, z: float, slots: int) -> int:
    """Cells are cubes in space, which have no seam at the date line or the poles."""
    key = shape * 2_654_435_761 + math.floor(x / (2 * REACH)) * 73_856_093
    key += math.floor(y / (2 * REACH)) * 19_349_663 + math.floor(z / (2 * REACH)) * 83_492_791
    return key % slots


@kernel(nogil=True)
def _join(
    seen: TwinEvidence,
    rows: Array,
    fixed: int,
    points: Array,
    newest: Array,
    earlier: Array,
    owner: Array,
    sketches: Array,
    found: Array,
) -> None:
    shapes, photos, descriptions = seen.shape, seen.photo, seen.description
    prices, currencies = seen.price, seen.currency
    for turn in range(len(rows)):
        row, shape = rows[turn], shapes[rows[turn]]
        x, y, z = points[turn, 0], points[turn, 1], points[turn, 2]
        start, stop = seen.amenity_starts[row], seen.amenity_starts[row + 1]
        for place in range(start, stop):
            owner[seen.amenities[place]] = row
            sketches[row] |= np.uint64(1) << np.uint64(seen.amenities[place] % 64)
        first = turn
        # A cell is as wide as the ball within reach, so that ball touches at most eight.
        for corner in range(8 if turn >= fixed else 0):
            dx = REACH if corner & 1 else -REACH
            dy = REACH if corner & 2 else -REACH
            dz = REACH if corner & 4 else -REACH
            tried = newest[_slot(shape, x + dx, y + dy, z + dz, len(newest))]
            while tried >= 0:
                other = rows[tried]
                if (
                    0 <= photos[row] == photos[other]
                    or 0 <= descriptions[row] == descriptions[other]
                    or (
                        # Sets differ in no fewer amenities than their sketches do in bits.
                        9 * count_bits(sketches[row] ^ sketches[other]) <= stop - start
                        and stop - start >= FEWEST_AMENITIES - 1
                        and currencies[row] == currencies[other]
                        and 10 * abs(prices[row] - prices[other])
                        <= max(prices[row], prices[other]) + 1e-9
                        and _have_like_amenities(seen, row, other, owner)
                    )
                ):
                    dx, dy, dz = x - points[tried, 0], y - points[tried, 1], z - points[tried, 2]
                    if shapes[other] == shape and dx * dx + dy * dy + dz * dz <= REACH * REACH:
                        first = min(first, tried)
                tried = earlier[tried]
        found[row] = rows[first]
        if first == turn:
            slot = _slot(shape, x, y, z, len(newest))
            earlier[turn] = newest[slot]
            newest[slot] = turn


def points_of(latitudes: Array, longitudes: Array) -> Array:
    """float64[places, 3], in metres from the centre of the Earth."""
    north, east = np.radians(latitudes), np.radians(longitudes)
    points: Array = EARTH_METRES * np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
    return points


def join_founders(seen: TwinEvidence, rows: Array, fixed: int, found: Array) -> None:
    """Write the founder of each of `rows`, in turn. The first `fixed` are founders already."""
    points = points_of(seen.latitude[rows], seen.longitude[rows])
    # The founders in each cell form a chain, from the newest to each earlier one.
    newest = np.full(4 * len(rows) + 1, -1, np.int32)
    earlier = np.empty(len(rows), np.int32)
    owner = np.full(seen.amenities.max(initial=0) + 1, -1, np.int32)
    # A listing's amenities folded into one word, which rules out most pairs at a glance.
    sketches = np.zeros(len(found), np.uint64)
    _join(seen, rows, fixed, points, newest, earlier, owner, sketches, found)
