"""Noticing that Redis may have lost writes, and beginning a new epoch when it may.

A restart or a failover can take Redis back in time. Either breaks connections and empties the cache
of scripts, so the client calls `_check_server` before it runs any script on the new server.
"""

import math
import uuid
from typing import Any

from redis.exceptions import ReadOnlyError, ResponseError

from coview.core.errors import UnavailableError
from coview.runtime.redis.client import Call, RedisClient, Script
from coview.runtime.settings import RedisSettings
from coview.storage.ledger.ledger import FORMAT

_BEGIN = Script.load(__package__, "scripts/begin_epoch")
# Stored in a new ledger. A write raises it when its records need a later one.
_FIRST_FORMAT = 1


def ledger_script(name: str) -> Script:
    return Script.load(__package__, "scripts/prelude", f"scripts/{name}")


class EpochClient:
    """Runs the ledger's scripts, each within an epoch of a server that has lost nothing in it."""

    def __init__(self, settings: RedisSettings) -> None:
        self.redis = RedisClient(settings, self._check_server)
        self._may_ask_info = True
        self._epoch, self._head = b"", 0

    def run(self, script: Script, *arguments: object) -> Any:
        return self.redis.run(script, FORMAT, *arguments)

    def read(self, script: Script, *arguments: object) -> Any:
        """For a script whose reply begins with the epoch and the head."""
        epoch, head = self._epoch, self._head
        reply = self.run(script, *arguments)
        if reply[0] == epoch and reply[1] < head:
            # Writes were lost with no other sign, as can happen behind a proxy.
            self.redis.on_connection(lambda call: self._check_server(call, lost=epoch))
            return self.read(script, *arguments)
        self._epoch, self._head = reply[:2]
        return reply

    def check_server(self) -> None:
        """Check again, since a proxy may hide a failover. Refuse a Redis that evicts keys."""

        def check(call: Call) -> None:
            self._check_server(call)
            memory = self._info(call, "memory")
            policy = memory.get("maxmemory_policy", "noeviction")
            if policy != "noeviction" and memory.get("maxmemory") != "0":
                raise UnavailableError(
                    f"Redis may evict bookings or erasures, as its maxmemory-policy is {policy}."
                    " Set it to noeviction."
                )

        self.redis.on_connection(check)

    def max_memory(self) -> float:
        """In bytes. Infinite if there is no limit, or this user may not ask."""
        memory: dict[str, str] = {}
        self.redis.on_connection(lambda call: memory.update(self._info(call, "memory")))
        return float(memory.get("maxmemory", 0)) or math.inf

    def _check_server(self, call: Call, lost: bytes | None = None) -> None:
        # 0.1.0 kept the replication id as `identity`. It also changes when nothing is lost.
        fields = "epoch", "run_id", "promotion", "identity"
        stored = call("HMGET", f"{self.redis.prefix}state", *fields)
        epoch, run_id, promotion, identity = ((value or b"").decode() for value in stored)
        info = self._info(call, "server") | self._info(call, "replication")
        if info.get("role", "master") != "master":
            raise ReadOnlyError
        # A promoted replica keeps its old primary's id for a while. Otherwise this is zeros.
        server = info.get("run_id", ""), info.get("master_replid2", "").strip("0")
        if not epoch or epoch.encode() == lost:
            is_intact = False
        elif run_id and server[0]:
            is_intact = server[0] == run_id and server[1] in ("", promotion)
        else:
            (is_marked,) = call("SCRIPT", "EXISTS", _marker(epoch).digest)
            is_intact = is_marked or identity == info.get("master_replid")
        if not is_intact or (server[0] and not run_id):
            new = epoch if is_intact else uuid.uuid4().hex
            call("SCRIPT", "LOAD", _marker(new).text)
            call("EVAL", _BEGIN.text, 0, self.redis.prefix, _FIRST_FORMAT, epoch, new, *server)

    def _info(self, call: Call, section: str) -> dict[str, str]:
        """Empty for a user who may not ask."""
        try:
            lines = call("INFO", section).decode().splitlines() if self._may_ask_info else []
        except ResponseError as error:
            if "permission" not in str(error) and "unknown command" not in str(error):
                raise
            self._may_ask_info, lines = False, []
        return dict(line.split(":", 1) for line in lines if ":" in line)


def _marker(epoch: str) -> Script:
    """Redis 7 neither saves nor replicates scripts, so only the epoch's own server has this one."""
    return Script.of(f"return '{epoch}'".encode())
