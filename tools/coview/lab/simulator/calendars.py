"""Blocks over time: hosts close nights, guests book, and some of them cancel."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from coview.core.parts import Array
from coview.lab.simulator.homes import Homes
from coview.lab.simulator.markets import Markets
from coview.lab.simulator.nights import close_free, flip, occupy

DAY = 86_400
NEVER = np.iinfo(np.int32).max
# No stay ends further ahead than this.
REACH = 400
# Hosts were closing nights for this long before the first session.
LEAD_IN = 200
# How often a host tries to close a run of nights, for their own use or another site's guests.
_CLOSINGS_A_DAY = 0.075

# Days and seconds count from the start of the lead-in.
BLOCK = np.dtype(
    [
        ("row", "i4"),
        ("check_in", "i2"),
        ("check_out", "i2"),
        ("created", "i4"),
        ("cancelled", "i4"),  # NEVER for most
        ("visitor", "i4"),  # -1 in a host's block
    ]
)


class Calendars:
    def __init__(self, markets: Markets, homes: Homes, origin: int, days: int) -> None:
        self._markets, self._homes, self._origin = markets, homes, origin
        self.taken = np.zeros(((LEAD_IN + days + REACH) // 64 + 1, len(homes)), np.uint64)
        self.rooms = np.zeros((homes.facts["hotel"].max() + 1, 64 * len(self.taken)), np.int8)
        self._blocks: list[Array] = []
        self._count = 0
        self._cancellations: defaultdict[int, list[tuple[int, Any]]] = defaultdict(list)
        # A home that is not listed yet is under one long block, lifted on its first day. So
        # the blocks table alone tells what could be booked at any moment.
        rows = np.flatnonzero(homes.new)
        unlisted = _host_blocks(rows, 0, LEAD_IN + days + REACH, 0)
        unlisted["cancelled"] = (homes.facts["listed"][rows] - origin) * DAY
        self._place(unlisted)

    def lift(self, day: int) -> list[tuple[int, Any]]:
        """Open the nights of the blocks cancelled as this day begins. Gives them, numbered."""
        lifted = self._cancellations.pop(day, [])
        for _, block in lifted:
            row, check_in, check_out = block["row"], block["check_in"], block["check_out"]
            if block["visitor"] < 0:
                flip(self.taken, row, check_in, check_out)
            else:
                occupy(self.taken, self.rooms, self._homes.facts[row], row, check_in, check_out, -1)
        return lifted

    def close_some(self, day: int, rng: np.random.Generator) -> tuple[int, Array]:
        """What hosts close as this day begins: more in season, and more of the better homes."""
        homes = self._homes
        rows = np.sort(rng.integers(len(homes), size=rng.poisson(_CLOSINGS_A_DAY * len(homes))))
        check_in = day + 1 + rng.exponential(55, len(rows)).astype(np.int64) % (REACH - 65)
        check_out = check_in + rng.integers(4, 45, len(rows))
        wanted = self._markets.demand(homes.market[rows], self._origin + check_in)
        wanted *= 0.75 + 0.2 * homes.facts["quality"][rows]
        wanted[homes.facts["hotel"][rows] > 0] = 0  # A hotel never closes all its rooms.
        blocks = _host_blocks(rows, check_in, check_out, day * DAY)
        return self._place(blocks[(rng.random(len(rows)) < wanted) & (check_out > LEAD_IN)])

    def record(self, blocks: Array) -> int:
        """Keep blocks whose nights are already closed. Gives the number of the first."""
        first = self._count
        self._blocks.append(blocks)
        self._count += len(blocks)
        for place in np.flatnonzero(blocks["cancelled"] != NEVER).tolist():
            block = blocks[place]
            self._cancellations[int(block["cancelled"]) // DAY].append((first + place, block))
        return first

    def history(self, batch: int) -> Iterator[tuple[int, Array]]:
        """Every block so far, in batches, each with the number of its first."""
        first, held, size = 0, [], 0
        for place, blocks in enumerate(self._blocks, 1):
            held.append(blocks)
            size += len(blocks)
            if size >= batch or place == len(self._blocks):
                yield first, np.concatenate(held)
                first, held, size = first + size, [], 0

    def _place(self, blocks: Array) -> tuple[int, Array]:
        closed = np.zeros(len(blocks), bool)
        close_free(self.taken, blocks, closed)
        placed = blocks[closed]
        return self.record(placed), placed


def _host_blocks(rows: Array, check_in: Array | int, check_out: Array | int, created: int) -> Array:
    blocks = np.zeros(len(rows), BLOCK)
    blocks["row"], blocks["check_in"], blocks["check_out"] = rows, check_in, check_out
    blocks["created"], blocks["cancelled"], blocks["visitor"] = created, NEVER, -1
    return blocks
