"""The visitors of a region. `swap.lua` describes the keys."""

import json
import math
from collections.abc import Sequence

from coview.core.feed.state import Count
from coview.runtime.redis.client import RedisClient, Script, pairs
from coview.storage.sessions.redis import run_making_room
from coview.storage.visitors.settings import VisitorSettings
from coview.storage.visitors.visitors import COUNTED_DAYS, PAGE, Swap, Visitors

_SWAP, _COUNTS = Script.load(__package__, "swap"), Script.load(__package__, "counts")


class RedisVisitors(Visitors):
    def __init__(self, settings: VisitorSettings) -> None:
        self._redis = RedisClient(settings)
        self._lifetimes = math.ceil(settings.visitor_days * 86_400), COUNTED_DAYS * 86_400

    def counts_since(self, stamp: int, first_day: int) -> tuple[int, list[Count]]:
        counts = []
        for listing_id, score, fields in self._redis.run(_COUNTS, stamp, PAGE):
            stamp, own = int(float(score)), {field: int(value) for field, value in pairs(fields)}
            counts += [
                Count(
                    listing_id.decode(), day, own[b"%d:tenths" % day], own[b"%d:impressions" % day]
                )
                for day in sorted({int(field.partition(b":")[0]) for field in own})
                if day >= first_day
            ]
        return stamp, counts

    def close(self) -> None:
        self._redis.close()

    def _read(self, keys: Sequence[str]) -> list[bytes | None]:
        prefix = f"{self._redis.prefix}visitors:visitor:"
        return list(self._redis.call("MGET", *(prefix + key for key in keys))) if keys else []

    def _swap(self, swaps: list[Swap]) -> list[str]:
        if not swaps:
            return []
        arguments: list[object] = [*self._lifetimes]
        for key, before, after, counts in swaps:
            arguments += key, before or b"", after, json.dumps(counts)
        return [key.decode() for key in run_making_room(self._redis, _SWAP, *arguments)]
