"""The store's notes of which ledgers hold its events, so that none can be lost or overlooked."""

import json
import math
from typing import NamedTuple

from coview.core.catalogue.export import Export
from coview.core.errors import InputError, UnavailableError
from coview.storage.locations import Place


class LostLedgerError(UnavailableError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}, so booked nights could be offered. If you still have the ledger, put it "
            "back or name it with --ledger-folder, and restart. To start afresh, stop the servers, "
            "make a new export, and publish it with `coview reconcile --new-ledger --as-of TIME`."
        )


class Registered(NamedTuple):
    # In hexadecimal. A ledger keeps its epoch for life.
    epoch: str
    # The ledger had come at least this far, at this time.
    head: int
    at: float
    folder: str


class Registration:
    """A ledger is registered with its first event. Until then, one is as good as another."""

    def __init__(self, store: Place, region: str) -> None:
        self._place, self._name = store / "ledgers", f"{region}.json"
        self._redis_name = f"{region}.redis"

    def read(self) -> Registered | None:
        try:
            return Registered(**json.loads(self._place.read(self._name)))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            raise UnavailableError(
                f"{self._place}/{self._name} is damaged. Delete it if the ledger is intact."
            ) from None

    def check(self, epoch: bytes, folder: str) -> Registered | None:
        """Refuse any ledger but the registered one."""
        registered = self.read()
        if registered and registered.epoch != epoch.hex():
            raise LostLedgerError(
                f"the ledger in {folder} is not the one that took this store's events, in "
                f"{registered.folder}"
            )
        return registered

    def advance(self, now: Registered) -> None:
        """Register a ledger, or note how far it has come."""
        epoch = bytes.fromhex(now.epoch)
        if (before := self.check(epoch, now.folder)) is None:
            if now.head and not self._place.create(self._name, _encode(now)):
                self.check(epoch, now.folder)
        elif before.head < now.head:
            self._place.write(self._name, _encode(now))

    def note_redis(self) -> None:
        self._place.create(self._redis_name, b"")

    def refuse_if_elsewhere(self, *, may_begin: bool = False) -> None:
        """For whatever names no Redis, and would otherwise answer with no event applied.

        With `may_begin`, this region may start a ledger beside those of others.
        """
        notes = sorted(name for name in self._place.names() if name.endswith((".json", ".redis")))
        if self._redis_name in notes or (notes and self._name not in notes and not may_begin):
            raise InputError(
                "this store's events are in a ledger that the settings do not name, so booked "
                "nights could be offered. Give its --region, with --redis or --ledger-folder. "
                f"{self._place} notes these ledgers: {', '.join(notes)}. Delete the note of one "
                "that is no longer used."
            )

    def refuse_if_newer(self, export: Export) -> None:
        """For a replica on Redis, which has none of the events that this ledger took."""
        moment = min(export.moment_of(table) for table in ("calendar", "blocks")).timestamp()
        if (registered := self.read()) and math.floor(registered.at) > moment:
            raise InputError(
                f"the ledger in {registered.folder} took events after the export was made, and "
                "Redis lacks them, so booked nights could be offered. Stop its servers, make a new "
                "export and publish it with `coview reconcile`. If you have sent those events to "
                f"Kafka too, delete {self._place}/{self._name}."
            )

    def remove(self) -> None:
        self._place.remove(self._name)


def _encode(registered: Registered) -> bytes:
    return json.dumps(registered._asdict()).encode()
