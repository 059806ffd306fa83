"""Servers note in their region's Redis where the store and the strip log are.

A consumer that was given no store finds them there, and so still logs strips and erases visitors.
A region with no such note has no server, and its name may be mistyped.
"""

import logging
import threading
from contextlib import closing, suppress

from coview.core.errors import UnavailableError
from coview.runtime.redis.client import RedisClient, pairs
from coview.runtime.running import keep_trying
from coview.runtime.settings import RedisSettings
from coview.storage.locations import Place
from coview.storage.releases import Store

_ANNOUNCE_SECONDS, _LOOK_SECONDS = 5.0, 0.5
_KEY = "whereabouts"

_log = logging.getLogger(__name__)


def announce(
    settings: RedisSettings, store: Place, strip_log: Place, stop: threading.Event
) -> None:
    """Again and again, since Redis may come back empty."""
    places = "store", store.absolute, "strip_log", strip_log.absolute

    def repeat() -> None:
        with closing(RedisClient(settings)) as redis:
            while not stop.is_set():
                with suppress(UnavailableError):
                    redis.call("HSET", redis.prefix + _KEY, *places)
                stop.wait(_ANNOUNCE_SECONDS)

    threading.Thread(target=repeat, name="discovery", daemon=True).start()


def has_servers(settings: RedisSettings) -> bool:
    """Whether a server of this region has used this Redis."""
    with closing(RedisClient(settings)) as redis, suppress(UnavailableError):
        if redis.call("EXISTS", redis.prefix + _KEY):
            return True
        _log.warning(
            "Not ready: no server of the region %r has used this Redis. If its servers are "
            "running, check --region and --redis.",
            settings.region,
        )
    return False


def wait_for_places(settings: RedisSettings, stop: threading.Event) -> dict[str, str] | None:
    """The settings `store` and `strip_log`, or None if `stop` is set first."""
    with closing(RedisClient(settings)) as redis:

        def look() -> dict[str, str]:
            if not (found := redis.call("HGETALL", redis.prefix + _KEY)):
                raise UnavailableError("no server of this region has named it")
            places = {name.decode(): url.decode() for name, url in pairs(found)}
            # A folder of the server's machine may not be on this one, or not be readable here.
            Store(places["store"]).current()
            return places

        warning = "Waiting for the store, as --store was not given"
        return keep_trying(look, stop, warning, pause=_LOOK_SECONDS)
