"""Stay rules: the export's runs, with those of `nights` events laid over them."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.export import INHERIT, StayRules
from coview.core.days import Horizon
from coview.core.parts import Array
from coview.v1.inventory_pb2 import Nights

_NO_RUNS = np.zeros((0, 3), np.int32)


class RuleChange(NamedTuple):
    first_day: int
    end_day: int
    # None keeps the export's.
    minimum: int | None
    maximum: int | None

    @classmethod
    def of(cls, nights: Nights, mask: int, horizon: Horizon) -> list["RuleChange"]:
        """An event's rules, for each run of the nights that it won."""
        minimum = max(nights.minimum_nights, 1) if nights.HasField("minimum_nights") else None
        maximum = nights.maximum_nights if nights.HasField("maximum_nights") else None
        if minimum is None and maximum is None:
            return []
        edges, days = mask ^ (mask << 1), []
        while edges:
            lowest = edges & -edges
            days.append(horizon.first_day + lowest.bit_length() - 1)
            edges ^= lowest
        return [cls(*run, minimum, maximum) for run in zip(days[::2], days[1::2], strict=True)]


def stay_rules(rules: StayRules, row: int | None, changes: Sequence[RuleChange]) -> Array:
    """`changes` do not overlap."""
    exported = _NO_RUNS if row is None or not len(rules.runs) else rules.of(row)
    if not changes:
        return exported
    base = exported.tolist()
    base_days = [run[0] for run in base]
    starting = {change.first_day: change for change in changes}
    runs, last, change = [], [INHERIT, INHERIT], None
    for day in sorted({*base_days, *starting, *(change.end_day for change in changes)}):
        place = bisect_right(base_days, day) - 1
        rule = base[place][1:] if place >= 0 else [INHERIT, INHERIT]
        change = starting.get(day, change)
        if change and day < change.end_day:
            rule = [old if new is None else new for old, new in zip(rule, change[2:], strict=True)]
        if rule != last:
            runs.append([day, *rule])
            last = rule
    return np.array(runs, np.int32).reshape(-1, 3)
