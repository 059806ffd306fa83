"""Made-up strip logs and interactions, with answers that can be worked out by hand."""

import csv
import json
from datetime import UTC, datetime, timedelta
from itertools import count

import pyarrow as pa

from coview.cli.main import main
from coview.storage.strips.files import StripFiles
from coview.storage.strips.log import STRIPS
from coview.storage.strips.settings import StripFileSettings
from tests.support.catalogue import export_of, homes, store_of

START = datetime(2027, 5, 1, tzinfo=UTC)


class MadeUpLogs:
    """Times are in days from START."""

    def __init__(self, folder, listings=None):
        self.folder, self._numbers = folder, count()
        self.strips, self.interactions = [], []
        store_of(folder / "store", export_of(listings or homes(20)))

    def strip(self, day, visitor, shown=(1, 2), anchor=0, **columns):
        """Returns its request id."""
        request_id = f"r{next(self._numbers)}"
        self.strips.append(
            {"request_id": request_id, "served_at": START + timedelta(day), "calendar_age": 0}
            | {"visitor_id": str(visitor), "anchor_id": str(anchor), "market": "Lisbon"}
            | {"surface": "listing_page", "count": 10, "eligible_count": 19, "explore_all": False}
            | {"listing_ids": list(map(str, shown)), "scores": [0.5] * len(shown)}
            | {"explore": [False] * len(shown), "probabilities": [1.0] * len(shown)}
            | columns
        )
        return request_id

    def act(self, day, visitor, kind="view", listing=1, **columns):
        row = {"timestamp": (START + timedelta(day)).isoformat(), "visitor_id": visitor}
        self.interactions.append(row | {"kind": kind, "listing_id": listing} | columns)

    def write(self):
        """Returns the flags that name what was written."""
        store, path = str(self.folder / "store"), self.folder / "interactions.csv"
        StripFiles(StripFileSettings(store=store)).write(pa.Table.from_pylist(self.strips, STRIPS))
        self.strips = []
        if not self.interactions:
            return ["--store", store]
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, sorted({key for row in self.interactions for key in row}))
            writer.writeheader()
            writer.writerows(self.interactions)
        return ["--store", store, "--interactions", str(path)]


def run_json(capsys, *arguments, status=0):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json"]) == status
    return json.loads(capsys.readouterr().out)
