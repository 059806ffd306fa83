"""The visitors of a region. `swap.lua` describes the keys."""

import json
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple, cast

from coview.core.feed.state import Count
from coview.internal.visitors_pb2 import VisitorState
from coview.runtime.connections import open_redis, reaching_redis, redis_prefix
from coview.storage.visitors.settings import VisitorSettings
from coview.storage.visitors.visitors import COUNTED_DAYS, PAGE, Swap, Visitors


class Standing(NamedTuple):
    """What a consumer learns when it checks in."""

    members: list[str]
    offsets: dict[str, int]


class RedisVisitors(Visitors):
    def __init__(self, settings: VisitorSettings) -> None:
        self._redis = open_redis(settings)
        self._prefix = f"{redis_prefix(settings)}visitors:"
        self._lifetimes = math.ceil(settings.visitor_days * 86_400), COUNTED_DAYS * 86_400
        self._script = self._redis.register_script((files(__package__) / "swap.lua").read_bytes())

    def consume(
        self, updates: Iterable[tuple[str, VisitorState]], moves: Mapping[str, tuple[int, int]]
    ) -> None:
        """Record updates, and with them move each partition's offset from one value to another."""
        self._merge(updates, partial(self._swap, moves=moves))

    def check_in(self, member: str, seconds: float) -> Standing:
        """Count a consumer as alive for so long."""
        members, now = f"{self._prefix}members", time.time()
        with reaching_redis(), self._redis.pipeline() as pipeline:
            pipeline.zremrangebyscore(members, "-inf", now)
            pipeline.zadd(members, {member: now + seconds})
            pipeline.zrange(members, 0, -1)
            pipeline.hgetall(f"{self._prefix}offsets")
            *_, alive, offsets = pipeline.execute()
        stored = {partition.decode(): int(offset) for partition, offset in offsets.items()}
        return Standing(sorted(one.decode() for one in alive), stored)

    def counts_since(self, stamp: int, first_day: int) -> tuple[int, list[Count]]:
        with reaching_redis(), self._redis.pipeline(transaction=False) as pipeline:
            changed: Any = self._redis.zrangebyscore(
                f"{self._prefix}counted", stamp + 1, "+inf", 0, PAGE, withscores=True
            )
            listing_ids = [listing_id.decode() for listing_id, _ in changed]
            for listing_id in listing_ids:
                pipeline.hgetall(f"{self._prefix}counts:{listing_id}")
            hashes = pipeline.execute()
        counts = [
            Count(listing_id, day, int(own[b"%d:tenths" % day]), int(own[b"%d:impressions" % day]))
            for listing_id, own in zip(listing_ids, hashes, strict=True)
            for day in sorted({int(field.partition(b":")[0]) for field in own})
            if day >= first_day
        ]
        return int(changed[-1][1]) if changed else stamp, counts

    def close(self) -> None:
        self._redis.close()

    def _read(self, keys: Sequence[str]) -> list[bytes | None]:
        with reaching_redis():
            stored = self._redis.mget([f"{self._prefix}visitor:{key}" for key in keys])
        return cast(list[bytes | None], stored)

    def _swap(
        self, swaps: list[Swap], moves: Mapping[str, tuple[int, int]] | None = None
    ) -> list[str]:
        if not (swaps or moves):
            return []
        # As text, since Lua would round a long number.
        offsets = [[name, *map(str, move)] for name, move in (moves or {}).items()]
        arguments: list[Any] = [self._prefix, *self._lifetimes, json.dumps(offsets)]
        for key, before, after, counts in swaps:
            arguments += key, before or b"", after, json.dumps(counts)
        with reaching_redis():
            return [key.decode() for key in self._script(args=arguments)]
