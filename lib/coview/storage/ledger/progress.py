"""A region's consumers of one topic, and how far they have read it, in the region's Redis.

Offsets lie in the same Redis as what was read, and are saved after it and in the same epoch. So a
Redis that goes back in time takes the offsets with it, and the consumers read again what it lost.
"""

import json
import uuid
from collections.abc import Mapping
from typing import NamedTuple

from coview.runtime.kafka.topics import LogId
from coview.runtime.redis.client import pairs
from coview.runtime.settings import RedisSettings
from coview.storage.ledger.epochs import EpochClient, ledger_script

_CHECK_IN, _SAVE = ledger_script("check_in"), ledger_script("save_progress")


class Checkpoint(NamedTuple):
    # The next offset to read.
    offset: int = 0
    # The last message read. If the log has another at that offset, it is not the same log.
    last_offset: int | None = None
    last_digest: int = 0
    # The first message passed over for being of a newer format, and the format that could be read.
    deferred_offset: int | None = None
    deferred_format: int = 0


class Membership(NamedTuple):
    """What a consumer learns when it checks in."""

    epoch: str
    # Changes whenever the topic is read again from its start.
    generation: str
    # On Redis's clock, by which every calendar age is measured.
    now: float
    members: list[str]
    # The log that the checkpoints belong to.
    log_id: LogId
    checkpoints: dict[int, Checkpoint]
    # By partition: every message after its checkpoint was appended after this time.
    fresh_at: dict[int, float]


class ProgressStore:
    """`keys` is the prefix of the topic's keys. It is empty for the events topic."""

    def __init__(self, settings: RedisSettings, topic: str, keys: str) -> None:
        self._client, self._topic, self._keys = EpochClient(settings), topic, keys
        self.member = uuid.uuid4().hex

    def close(self) -> None:
        self._client.redis.close()

    def check_in(self, seconds: float) -> Membership:
        """Count this consumer as alive for so long."""
        self._client.check_server()
        epoch, _, now, members, offsets, rest, fresh = self._client.read(
            _CHECK_IN, self._keys, self.member, seconds
        )
        stored = {field.decode(): value.decode() for field, value in pairs(rest)}
        checkpoints, topics = {}, set()
        for field, offset in pairs(offsets):
            topic, _, number = field.decode().rpartition(":")
            topics.add(topic)
            if topic == self._topic:
                details = json.loads(stored.get(number, "[]"))
                checkpoints[int(number)] = Checkpoint(int(offset), *details)
        if "log" in stored:
            log_id = LogId(*json.loads(stored["log"]))
        else:
            # 0.1.0 stored only offsets, under their topic's name.
            log_id = LogId(self._topic if checkpoints else max(topics, default=""), "", "")
        generation, members = stored.get("generation", ""), sorted(m.decode() for m in members)
        fresh_at = {int(number): float(moment) for number, moment in pairs(fresh)}
        return Membership(
            epoch.decode(), generation, float(now), members, log_id, checkpoints, fresh_at
        )

    def save(
        self,
        membership: Membership,
        log_id: LogId,
        checkpoints: Mapping[int, Checkpoint],
        fresh: Mapping[int, float],
        partitions: int,
    ) -> None:
        """`fresh` tells, by partition, when an end offset that it has now reached was read."""
        details = {str(number): json.dumps(one[1:]) for number, one in checkpoints.items()}
        # Numbers go as text, since Lua would round them.
        self._save(
            membership,
            offsets={f"{self._topic}:{n}": str(one.offset) for n, one in checkpoints.items()},
            checkpoints={**details, "log": json.dumps(log_id)},
            fresh={number: repr(moment) for number, moment in fresh.items()},
            partitions=partitions,
        )

    def start_over(self, membership: Membership, log_id: LogId) -> None:
        """Forget all offsets, since they belong to another log than this one."""
        fields = {"log": json.dumps(log_id), "generation": uuid.uuid4().hex}
        self._save(membership, starts_over=True, offsets={}, checkpoints=fields, fresh={})

    def _save(self, membership: Membership, **progress: object) -> None:
        progress |= {"epoch": membership.epoch, "generation": membership.generation}
        self._client.run(_SAVE, self._keys, json.dumps(progress))
