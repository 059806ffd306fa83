"""The rule for twins that have no `unit_id`, and the search for founders that meet it."""

import math

import numpy as np

from coview.core.catalogue.twins import Evidence
from coview.core.kernels.compile import kernel
from coview.core.parts import Array

EARTH_RADIUS = 6_371_008.8
# Published places are jittered, so copies in one building can be this many metres apart.
REACH = 300.0
FEWEST_AMENITIES = 10


@kernel(inline="always")
def _share_evidence(seen: Evidence, one: int, other: int, owner: Array) -> bool:
    """`owner[amenity] == one` for each amenity that `one` has."""
    if seen.photo[one] >= 0 and seen.photo[one] == seen.photo[other]:
        return True
    if seen.description[one] >= 0 and seen.description[one] == seen.description[other]:
        return True
    gap = abs(seen.price[one] - seen.price[other])
    dearer = max(seen.price[one], seen.price[other])
    if seen.currency[one] != seen.currency[other] or not 10 * gap <= dearer + 1e-9:
        return False
    starts = seen.amenity_starts
    own = starts[one + 1] - starts[one]
    shared, either = 0, own
    for place in range(starts[other], starts[other + 1]):
        if owner[seen.amenities[place]] == one:
            shared += 1
        else:
            either += 1
            if 10 * own < 9 * either:
                return False
    return bool(either >= FEWEST_AMENITIES and 10 * shared >= 9 * either)


@kernel(inline="always")
def _slot(shape: int, x: float, y: float, z: float, slots: int) -> int:
    """Cells are cubes in space, which have no seam at the date line or the poles."""
    key = shape * 2_654_435_761 + math.floor(x / (2 * REACH)) * 73_856_093
    key += math.floor(y / (2 * REACH)) * 19_349_663 + math.floor(z / (2 * REACH)) * 83_492_791
    return key % slots


@kernel(nogil=True)
def _join(
    seen: Evidence,
    rows: Array,
    fixed: int,
    points: Array,
    newest: Array,
    earlier: Array,
    owner: Array,
    found: Array,
) -> None:
    for turn in range(len(rows)):
        row, shape = rows[turn], seen.shape[rows[turn]]
        x, y, z = points[turn, 0], points[turn, 1], points[turn, 2]
        for place in range(seen.amenity_starts[row], seen.amenity_starts[row + 1]):
            owner[seen.amenities[place]] = row
        first = turn
        # A cell is as wide as the ball within reach, so that ball touches at most eight.
        for corner in range(8 if turn >= fixed else 0):
            dx = REACH if corner & 1 else -REACH
            dy = REACH if corner & 2 else -REACH
            dz = REACH if corner & 4 else -REACH
            other = newest[_slot(shape, x + dx, y + dy, z + dz, len(newest))]
            while other >= 0:
                dx, dy, dz = x - points[other, 0], y - points[other, 1], z - points[other, 2]
                if (
                    other < first
                    and dx * dx + dy * dy + dz * dz <= REACH * REACH
                    and seen.shape[rows[other]] == shape
                    and _share_evidence(seen, row, rows[other], owner)
                ):
                    first = other
                other = earlier[other]
        found[row] = rows[first]
        if first == turn:
            slot = _slot(shape, x, y, z, len(newest))
            earlier[turn] = newest[slot]
            newest[slot] = turn


def join_founders(seen: Evidence, rows: Array, fixed: int, found: Array) -> None:
    """Write the founder of each of `rows`, in turn. The first `fixed` are founders already."""
    north, east = np.radians(seen.latitude[rows]), np.radians(seen.longitude[rows])
    points = EARTH_RADIUS * np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
    # The founders in each cell form a chain, from the newest to each earlier one.
    newest = np.full(4 * len(rows) + 1, -1, np.int32)
    earlier = np.empty(len(rows), np.int32)
    owner = np.full(seen.amenities.max(initial=0) + 1, -1, np.int32)
    _join(seen, rows, fixed, points, newest, earlier, owner, found)
