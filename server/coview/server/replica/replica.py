"""A replica: what a request sees, and how events get in."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, Self

from coview.core.errors import CoviewError, OverloadedError, UnavailableError
from coview.core.index.index import Index
from coview.core.ledger import log_time
from coview.core.ledger.entry import UNLOGGED, Entry
from coview.core.ledger.events import clean_events
from coview.core.ledger.merge import entry_of
from coview.core.pauses import BULK, beside_requests, pause
from coview.runtime.settings import DEFAULT_REGION
from coview.runtime.telemetry import tracing
from coview.server.replica.follower import Follower
from coview.server.replica.log_clock import LogClock
from coview.server.replica.memories import Memories
from coview.server.replica.settings import ReplicaSettings
from coview.server.replica.upkeep import Upkeep
from coview.storage.ledger.current import open_ledger
from coview.storage.ledger.ledger import parts_of
from coview.storage.ledger.registration import Registration
from coview.storage.releases import Store
from coview.storage.sessions.opening import open_sessions
from coview.v1.inventory_pb2 import Event

if TYPE_CHECKING:
    from coview.runtime.kafka.publisher import Publisher

_FEW_EVENTS = 10
# Of a Redis's memory, this much at most goes to events for listings that are not known.
_UNKNOWN_SHARE = 0.25
# For so long after a request, another is expected, and long work leaves room for it.
_BUSY_SECONDS = 1.0


class View(NamedTuple):
    """All that one request reads. It holds this index from start to end."""

    index: Index  # type: ignore[assignment]
    calendar_age: float
    stale: bool
    memory: bytes | None


class Status(NamedTuple):
    # Why requests are refused. Then the fields that follow may be unknown.
    fault: str | None
    # Why the store's current release is not the one being served.
    refusal: str | None
    export_version: str | None = None
    snapshot_version: str | None = None
    listings: int | None = None
    cut: datetime | None = None
    calendar_age: float | None = None
    stale: bool = True


class Replica:
    def __init__(
        self,
        settings: ReplicaSettings,
        warm: Callable[[Index], object] = lambda index: None,
        snapshot: str | None = None,
    ) -> None:
        """`warm` is given each index before it serves. `snapshot` overrides the store's pointer."""
        self.settings = settings
        self.store = Store(settings.store)
        # Before the ledger's folder is made in a store that is not one.
        self.store.current()
        registration = Registration(self.store.place, settings.region)
        if settings.redis is None and settings.ledger_folder is None:
            registration.refuse_if_elsewhere(may_begin=settings.region != DEFAULT_REGION)
        self._ledger = open_ledger(settings, self.store)
        self._sessions = open_sessions(settings.sessions, self.store)
        self._log_clock = LogClock()

        def ready(index: Index) -> None:
            if settings.redis is not None and self._upkeep.follower is None:
                for region in {settings.region, DEFAULT_REGION}:
                    Registration(self.store.place, region).refuse_if_newer(index.export)
            self._log_clock.has_seen(index.export)
            warm(index)

        self._upkeep = Upkeep(settings, self.store, self._ledger, self._sessions, ready, snapshot)
        self._memories = Memories(self._sessions)
        self.remember = self._memories.remember
        self.publisher: Publisher | None = None
        if settings.kafka is not None:
            from coview.runtime.kafka import publisher

            self.publisher = publisher.Publisher(settings)
            # A server may have no right to write to its store.
            with suppress(CoviewError, OSError):
                registration.note_redis()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        try:
            self._upkeep.start()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._upkeep.stop()
        self._memories.close()
        if self.publisher is not None:
            self.publisher.close()
        self._sessions.close()
        self._ledger.close()

    def view(self, session_id: str = "", listing_ids: Sequence[str] | None = None) -> View:
        """The catalogue with every event that was acknowledged before this call.

        With `listing_ids`, that holds only for them and their markets.
        """
        follower = self._upkeep.follower
        if follower is None:
            raise UnavailableError(self._upkeep.fault or "the replica is starting")
        if listing_ids != ():
            follower.backlog.busy_until = time.monotonic() + _BUSY_SECONDS
        unstored = self._memories.waiting.get(session_id)
        age, memory = follower.catch_up("" if unstored else session_id)
        if follower.backlog.markets:
            follower.apply_for_request(listing_ids)
        stale = age > self.settings.stale_seconds
        return View(follower.index, age, stale, unstored.memory if unstored else memory)

    def apply(self, events: Sequence[Event], seconds: float = math.inf) -> list[int]:
        """Make events durable, and return the places of those that were superseded.

        A large call gives way to requests for up to half of the `seconds` that its caller waits.
        """
        hurries_at = time.monotonic() + seconds / 2
        follower, trace = self._upkeep.follower, tracing.current_parent()
        is_bulk = len(events) > _FEW_EVENTS
        is_busy = follower is not None and time.monotonic() < follower.backlog.busy_until
        with beside_requests(is_bulk and is_busy, BULK):
            clean_events(events, follower.index.export if follower else None)
            if follower:
                follower.check_ids(events)
            if unknown := follower and self._unknown_past_limit(follower, events):
                events = [event for event in events if event.listing_id not in unknown]
            entries = self._log(events, trace) if events else []
        superseded = []
        for places in parts_of(entries):
            outcomes = self._ledger.write([entries[place] for place in places], trace)
            superseded += [
                place
                for place, lost in zip(places, outcomes, strict=True)
                if lost or (follower and follower.baseline.revisions_ahead(events[place]) > 0)
            ]
            if is_bulk and time.monotonic() < hurries_at:
                self._keep_up({events[place].listing_id for place in places})
        if unknown:
            raise OverloadedError(
                "the ledger has no room for more events of listings that it does not know, such as"
                f" {min(unknown)!r}. The events of known listings were applied. Send a listing"
                " before its other events, or raise --max-unknown-events.",
                code="unknown_listings",
            )
        return sorted(superseded)

    def _unknown_past_limit(self, follower: Follower, events: Sequence[Event]) -> set[str]:
        """Their events are refused, as dropping them later could lose an acknowledged booking."""
        unknown = {event.listing_id for event in events if event.listing_id not in follower.index}
        if unknown:
            unknown -= {event.listing_id for event in events if event.HasField("listing")}
        if not unknown:
            return unknown
        # Another replica may just have created some.
        self._keep_up(unknown)
        unknown = {listing_id for listing_id in unknown if listing_id not in follower.index}
        limit = min(self.settings.max_unknown_events, self._ledger.capacity() * _UNKNOWN_SHARE)
        arriving = sum(event.listing_id in unknown for event in events)
        return unknown if follower.catalogue.unknown_entries + arriving > limit else set()

    def _log(self, events: Sequence[Event], trace: str | None) -> list[Entry]:
        # In a region the broker gives the log time, and the consumer brings it.
        earliest = self._log_clock.earliest()
        logged_at = max(time.time(), earliest) if self.publisher is None else UNLOGGED
        entries = []
        for event in events:
            entries.append(entry_of(event, logged_at, earliest))
            pause()
        if self.publisher is not None:
            headers = [log_time.header(earliest)]
            headers += [(tracing.HEADER, trace.encode())] if trace else []
            messages = [(e.event.listing_id.encode(), e.canonical, headers) for e in entries]
            self.publisher.publish(self.settings.events_topic, messages)
        return entries

    def _keep_up(self, listing_ids: Iterable[str]) -> None:
        """A bulk writer applies its own events, so it writes no faster than replicas can follow."""
        if follower := self._upkeep.follower:
            with suppress(UnavailableError):
                follower.catch_up()
                follower.backlog.apply_listings(listing_ids, gives_way_at=0)

    def erase(self, visitor_key: str) -> int:
        """Forget a visitor's sessions, and count them. The key is from `erasures.visitor_key`."""
        self._memories.store()
        return self._sessions.erase(visitor_key)

    def status(self) -> Status:
        status = Status(None, self._upkeep.refusal)
        try:
            view = self.view(listing_ids=())
            status = status._replace(calendar_age=view.calendar_age, stale=view.stale)
        except UnavailableError as error:
            status = status._replace(fault=str(error))
        if (follower := self._upkeep.follower) is None:
            return status
        if self.publisher and not follower.backlog.is_loaded and not status.fault:
            # It answers already, but the region's other replicas do so sooner.
            status = status._replace(fault="the replica is applying the ledger")
        index = follower.index
        return status._replace(
            export_version=index.export_version,
            snapshot_version=index.snapshot_version,
            listings=len(index),
            cut=index.export.cut,
        )
