"""A replica's background work: load, verify, apply the ledger, warm, swap, and sweep."""

import logging
import threading
import time
from collections.abc import Callable, Iterator

from prometheus_client import Counter

from coview.core.days import Horizon
from coview.core.errors import CorruptReleaseError, CoviewError
from coview.core.index.index import Index
from coview.core.pauses import beside_requests
from coview.server.replica.follower import Follower
from coview.server.replica.garbage import OldIndexes
from coview.server.replica.settings import ReplicaSettings
from coview.server.replica.swaps import Refusals, Release, candidates
from coview.storage.indexes import last_sound, open_index
from coview.storage.ledger.following import RESTARTED
from coview.storage.ledger.ledger import Ledger
from coview.storage.maps import give_back_pages
from coview.storage.releases import Store
from coview.storage.sessions.sessions import SessionStore

_log = logging.getLogger(__name__)
_SWAP_FAILURES = Counter("coview_swap_failures_total", "Releases that a replica refused.")
# With no requests to make it, a replica reads the head this often.
_FOLLOW_SECONDS = 0.1
# Events and cards read a little of the export, all over it, and each read may map megabytes.
_GIVE_BACK_SECONDS = 0.25
_SWEEP_SECONDS = 6 * 3600.0
# By then every replica of the region has swapped to a new export.
_SWAP_SECONDS = 600.0
# How long it applies its backlog before it sees to anything else, or begins to answer.
_APPLY_SECONDS = 0.1


class Upkeep:
    """`follower` is always whole: a new one is made apart, and then takes the old one's place."""

    def __init__(
        self,
        settings: ReplicaSettings,
        store: Store,
        ledger: Ledger,
        sessions: SessionStore,
        warm: Callable[[Index], object],
        snapshot: str | None,
    ) -> None:
        self._settings, self._store, self._ledger = settings, store, ledger
        self._sessions, self._warm, self._pinned_snapshot = sessions, warm, snapshot
        self._retention = settings.retention_days * 86_400
        self.follower: Follower | None = None
        # Why the replica cannot answer, and why it refused the release that is current.
        self.fault: str | None = "the replica is starting"
        self.refusal: str | None = None
        self._release: Release | None = None
        # Opened, and waiting for the ledger to be ready.
        self._spare: Follower | None = None
        self._refusals, self._old_indexes = Refusals(), OldIndexes()
        self._found_changes = False
        self._sweep: Iterator[None] | None = None
        self._next_sweep = self._next_poll = self._next_give_back = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)

    def start(self) -> None:
        """Raises if no release is sound. A ledger that is not ready yet is waited for behind."""
        self._release = wanted = self._wanted()
        try:
            self._spare = self._prepare(wanted)
        except CorruptReleaseError as error:
            # These are what a replica that had not restarted would still serve.
            export, snapshot = last_sound(self._store)
            self._release = Release(export, self._pinned_snapshot or snapshot, wanted.horizon)
            self._spare = self._prepare(self._release)
            self._refuse(wanted, error)
        self._put_off_sweep()
        self._follow()
        self._next_poll = time.monotonic() + self._settings.release_poll_seconds
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(self._idle_seconds()):
            for step in (self._poll, self._follow, self._sweep_a_little, self._give_back):
                try:
                    step()
                except CoviewError as error:
                    _log.warning("%s", error)
                except Exception:
                    _log.exception("The replica's upkeep failed, and goes on.")
                    self._stopping.wait(_FOLLOW_SECONDS)

    def _idle_seconds(self) -> float:
        if self.follower and not self.fault and self.follower.backlog.markets:
            return 0
        return _FOLLOW_SECONDS / (10 if self._sweep or self._found_changes else 1)

    def _follow(self) -> None:
        assert self._release is not None
        try:
            if self.follower is not None and not self.follower.cursor.lost:
                self.follower.catch_up()
                self._found_changes = bool(self.follower.backlog.markets)
                self.follower.apply_behind(_APPLY_SECONDS)
                self._note_fault(None)
                return
            # Bits cannot be taken back, so a new epoch starts from the export again.
            self.fault = self.fault or RESTARTED
            self._replace_follower(None)
            if self._spare is None or self._spare.cursor.lost:
                self._spare = self._prepare(self._release)
            self._serve(self._release, self._spare)
        except CoviewError as error:
            self._note_fault(str(error))

    def _poll(self) -> None:
        if time.monotonic() < self._next_poll:
            return
        self._next_poll = time.monotonic() + self._settings.release_poll_seconds
        assert self._release is not None
        try:
            wanted = self._wanted()
        except (CoviewError, OSError) as error:
            self._note_refusal(f"the store's pointers cannot be read: {error}")
            wanted = self._release._replace(horizon=self._horizon())
        else:
            if wanted == self._release:
                self.refusal = None
        for release in self._refusals.due(candidates(self._release, wanted), time.monotonic()):
            try:
                with beside_requests(self.fault is None):
                    self._serve(release, self._prepare(release))
            except Exception as error:
                self._refuse(release, error)
            else:
                return

    def _give_back(self) -> None:
        if time.monotonic() >= self._next_give_back:
            with beside_requests(self.fault is None):
                give_back_pages()
                self._old_indexes.review()
            self._next_give_back = time.monotonic() + _GIVE_BACK_SECONDS

    def _sweep_a_little(self) -> None:
        if self.follower is None or self.fault:
            return
        retention = self._retention
        if self._sweep is None and time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + min(_SWEEP_SECONDS, retention)
            self._sweep = self._ledger.sweep(self.follower.baseline, time.time() - retention)
        if self._sweep is not None and next(self._sweep, False) is False:
            self._sweep = None

    def _put_off_sweep(self) -> None:
        """A replica that has yet to swap to this export would refuse once the sweep began."""
        wait = min(_SWAP_SECONDS, self._retention)
        self._sweep, self._next_sweep = None, time.monotonic() + wait

    def _wanted(self) -> Release:
        export, snapshot = self._store.current()
        return Release(export, self._pinned_snapshot or snapshot, self._horizon())

    def _horizon(self) -> Horizon:
        return self._settings.clock.horizon(self._settings.horizon_nights)

    def _prepare(self, release: Release) -> Follower:
        export, snapshot, horizon = release
        clock, serving = self._settings.clock, self.fault is None
        index = open_index(self._store, export, snapshot, clock, horizon, apart=serving)
        self._warm(index)
        return Follower(index, self._ledger, self._sessions)

    def _serve(self, release: Release, follower: Follower) -> None:
        if self.fault is None:
            # Requests have the old index meanwhile. Each round applies what came during the last.
            for _ in range(3):
                follower.load()
                follower.backlog.add_expired_holds()
                while follower.backlog.markets:
                    follower.apply_behind(_APPLY_SECONDS)
                    # If the ledger has restarted, requests are being refused until this ends.
                    follower.cursor.check()
                    self._give_back()
        else:
            follower.load()
        follower.catch_up()
        # Better to answer now, with each request applying its own market, than to go on refusing.
        follower.apply_behind(_APPLY_SECONDS)
        if self._release and release.export != self._release.export:
            self._put_off_sweep()
        self._replace_follower(follower)
        self._release, self._spare = release, None
        self._note_fault(None)
        _log.info("Serving export %s with snapshot %s.", release.export, release.snapshot)

    def _replace_follower(self, follower: Follower | None) -> None:
        if self.follower is not None:
            self._old_indexes.add(self.follower.index)
        self.follower = follower

    def _note_fault(self, fault: str | None) -> None:
        if fault != self.fault:
            # A release may have been refused only because the ledger was away.
            self._refusals = Refusals()
            if fault:
                _log.warning("Refusing requests: %s", fault)
        self.fault = fault

    def _refuse(self, release: Release, error: Exception) -> None:
        self._refusals.add(release, time.monotonic())
        self._note_refusal(f"export {release.export}, snapshot {release.snapshot}: {error}")

    def _note_refusal(self, refusal: str) -> None:
        if refusal != self.refusal:
            _SWAP_FAILURES.inc()
            _log.error("Serving an older release. Refused %s", refusal)
        self.refusal = refusal
