"""The caps on hosts, places and twins. Each slot is checked against the earlier ones."""

from typing import NamedTuple

import numpy as np

from coview.core.earth import EARTH_METRES
from coview.core.index.layout import ANGLE, NOWHERE
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed, prefetch
from coview.core.parts import Array

_METRES = np.float32(np.radians(1 / ANGLE) * EARTH_METRES)
_RADIANS = np.float32(np.radians(1 / ANGLE))
_FAR = np.float32(1e30)
NO_CAP = 255
# A pool of this many stays in the processor's nearest cache while each slot is counted.
_BLOCK = 1024
_AHEAD = 64

# A candidate's tally packs what the slots so far mean for it into one number, so that one pass
# of vector instructions updates a whole pool.
SAME_HOST = 1  # Times the slots of its host.
NEARBY = 1 << 8  # Times the slots near it.
NEAR_ANCHOR = 1 << 16
TWIN = 1 << 17  # Times the slots, and the anchor, that are in its cluster.


class Caps(NamedTuple):
    host: int
    nearby: int
    metres: float
    # If not, one twin of the anchor may be shown.
    hides_anchors_twins: bool = True


class Pool(NamedTuple):
    """Candidates, column by column."""

    latitude: Array
    longitude: Array
    host: Array
    cluster: Array
    tally: Array


@kernel(inline="always")
def centre(facts: Array, row: int) -> tuple[int, int, float, float]:
    """A listing's place, ready for `squared_metres`."""
    latitude = np.float32(facts[row].latitude) * _RADIANS
    return facts[row].latitude, facts[row].longitude, np.cos(latitude), np.sin(latitude)


@kernel(inline="always")
def squared_metres(origin: tuple[int, int, float, float], latitude: int, longitude: int) -> float:
    """Good to a centimetre over a few kilometres. What has no place is far from everything."""
    north = np.float32(np.int32(latitude - origin[0]))
    east = np.float32(np.int32(longitude - origin[1]))
    east *= origin[2] - origin[3] * north * (_RADIANS / np.float32(2))
    squared = (north * north + east * east) * (_METRES * _METRES)
    return _FAR if (latitude == NOWHERE) | (origin[0] == NOWHERE) else squared  # type: ignore[return-value]


@kernel()
def open_pool(facts: Array, rows: Array, anchor: int, shown: Array, caps: Caps) -> Pool:
    """Tally candidates against the anchor and the slots filled so far."""
    table = np.empty((5, len(rows)), np.int32)
    pool = Pool(table[0], table[1], table[2], table[3], table[4])
    _gather(pool, facts, rows)
    origin, cluster, reach = (
        centre(facts, anchor),
        facts[anchor].cluster,
        np.float32(caps.metres**2),
    )
    for place in range(len(rows)):
        near = squared_metres(origin, pool.latitude[place], pool.longitude[place]) <= reach
        is_twin = (pool.cluster[place] == cluster) & caps.hides_anchors_twins
        pool.tally[place] = NEAR_ANCHOR * near + TWIN * is_twin
    for row in shown:
        count_slot(pool, facts, np.int64(row), caps)  # type: ignore[arg-type]
    return pool


@kernel()
def _gather(pool: Pool, facts: Array, rows: Array) -> None:
    latitude, longitude, hosts, clusters, _ = borrowed(pool)
    for place in range(len(rows)):
        prefetch(facts, rows[np.uint64(min(place + _AHEAD, len(rows) - 1))])
        listing = facts[np.uint32(rows[place])]
        latitude[place], longitude[place] = listing.latitude, listing.longitude
        hosts[place], clusters[place] = listing.host, listing.cluster


@kernel()
def count_slot(pool: Pool, facts: Array, row: int, caps: Caps) -> None:
    latitude, longitude, hosts, clusters, tally = borrowed(pool)
    origin, reach = centre(facts, row), np.float32(caps.metres**2)
    host, cluster = facts[row].host, facts[row].cluster
    for place in range(len(tally)):
        tally[place] += (
            SAME_HOST * ((hosts[place] == host) & (host != 0))
            + NEARBY * (squared_metres(origin, latitude[place], longitude[place]) <= reach)
            + TWIN * (clusters[place] == cluster)
        )


@kernel()
def anchor_is_crowded(facts: Array, anchor: int, shown: Array, caps: Caps) -> bool:
    origin, reach, near = centre(facts, anchor), np.float32(caps.metres**2), 0
    for row in shown:
        near += int(squared_metres(origin, facts[row].latitude, facts[row].longitude) <= reach)
    return near >= caps.nearby


@kernel(inline="always")
def broken_caps(tally: int, crowded: bool, caps: Caps) -> int:
    """Which of TWIN, SAME_HOST, NEARBY and NEAR_ANCHOR keep a candidate out of the next slot."""
    return (
        TWIN * (tally >= TWIN)
        | SAME_HOST * (tally & 255 >= caps.host)
        | NEARBY * (tally >> 8 & 255 >= caps.nearby)
        | (tally & NEAR_ANCHOR) * crowded
    )


@kernel()
def admissible(facts: Array, rows: Array, anchor: int, shown: Array, caps: Caps) -> Array:
    """A bool for each of `rows`: whether it could take the next slot."""
    crowded, allowed = anchor_is_crowded(facts, anchor, shown, caps), np.empty(len(rows), np.bool_)
    for first in range(0, len(rows), _BLOCK):
        tally = open_pool(facts, rows[first : first + _BLOCK], anchor, shown, caps).tally
        for place in range(len(tally)):
            allowed[np.uint64(first + place)] = broken_caps(tally[place], crowded, caps) == 0
    return allowed
