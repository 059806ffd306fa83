"""A small site's files and store, for the commands that change its export."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from coview.cli.main import main
from coview.core.days import Clock
from coview.core.ledger.merge import entry_of
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.storage.indexes import open_index
from coview.storage.ledger.current import open_ledger
from coview.storage.ledger.settings import LedgerSettings
from tests.support.catalogue import TODAY, july, store_of

LISTINGS = {str(number): 100 for number in range(10)}
BLOCKS = [(number, f"b{number}", 10, 12, "f") for number in range(5)]
# Most tests start from the same files, which are read once.
_EXPORTS = {}


class Site:
    """A store, and the files that are reconciled with it."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys

    def files(self, listings=LISTINGS, blocks=BLOCKS, calendar=None):
        rows = {
            "listings": [
                "listing_id,market,price",
                *(f"{x},Lisbon,{p}" for x, p in listings.items()),
            ],
            "blocks": [
                "listing_id,block_id,check_in,check_out,cancelled",
                *(f"{x},{name},{july(a)},{july(b)},{gone}" for x, name, a, b, gone in blocks or ()),
            ],
        }
        if blocks is None:
            del rows["blocks"]
        if calendar:
            nights = (
                f"{x},{july(day)},{is_open}" for x in listings for day, is_open in calendar(x)
            )
            rows["calendar"] = ["listing_id,date,available", *nights]
        for name, lines in rows.items():
            (self.folder / f"{name}.csv").write_text("\n".join(lines))
        return {name: self.folder / f"{name}.csv" for name in rows}

    def start(self, **tables):
        files = self.files(**tables)
        contents = tuple(file.read_text() for file in files.values())
        if contents not in _EXPORTS:
            with read_inputs(InputSettings(**files)) as inputs:
                _EXPORTS[contents] = inputs.export
        export = replace(_EXPORTS[contents], read_at=datetime.now(UTC))
        self.store = store_of(self.folder / "store", export)
        return self

    def publish(self, **fields):
        with read_inputs(InputSettings(**self.files())) as inputs:
            assert self.store.publish_export(replace(inputs.export, **fields))

    def apply(self, *events, hours_ago=0):
        logged_at = time.time() - 3600 * hours_ago
        with open_ledger(LedgerSettings(), self.store) as ledger:
            ledger.write([entry_of(event, logged_at) for event in events])

    def run(self, *flags, command="reconcile", hours_ago=0, **tables):
        """The command's JSON, or its message if it fails."""
        settings = self.files(**tables) | {"store": self.folder / "store", "today": TODAY}
        if hours_ago is not None:
            settings["as-of"] = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
        return self._main(command, *flags, *(f"--{k}={v}" for k, v in settings.items()))

    def exports(self, *words):
        return self._main("exports", *words, f"--store={self.store.url}", f"--today={TODAY}")

    def offered(self, check_in, check_out):
        trip = f"--check-in={july(check_in)}", f"--check-out={july(check_out)}"
        strip = self._main("similar", "9", *trip, f"--store={self.store.url}", f"--today={TODAY}")
        return {slot["listing_id"] for slot in strip["listings"]}

    def index(self):
        clock = Clock(TODAY)
        return open_index(self.store, *self.store.current(), clock, clock.horizon(400))

    def _main(self, *words):
        failed = main([*words, "--json"])
        printed = self.capsys.readouterr()
        return printed.err if failed else json.loads(printed.out)

    def drift(self, *flags, **tables):
        drift = self.run(*flags, **tables)["drift"]
        return {kind: count for kind, count in drift.items() if count and kind != "examples"}


def month(days=range(1, 31), only=LISTINGS, is_open="t"):
    return lambda listing_id: [(day, is_open) for day in days if listing_id in only]
