"""Small tables written as text, and read as the product reads them."""

from contextlib import ExitStack
from textwrap import dedent

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coview.core.errors import InputError
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings

TABLES = ("listings", "calendar", "blocks", "interactions", "reviews")
LISTINGS = "listing_id,market\na,Lisbon\nb,Lisbon\nc,Lisbon"


class Reader(ExitStack):
    """Call it with settings. A table is a path, or else text, bytes or columns to save first."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def __call__(self, listings=LISTINGS, **settings):
        settings["listings"] = listings
        for name in settings.keys() & set(TABLES):
            if isinstance(settings[name], str | bytes | dict):
                settings[name] = self.save(f"{name}.csv", settings[name])
        return self.enter_context(read_inputs(InputSettings(**settings)))

    def save(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            path = path.with_suffix(".parquet")
            pq.write_table(pa.table(content), path)
        else:
            text = isinstance(content, str)
            path.write_bytes(dedent(content).lstrip("\n").encode() if text else content)
        return path

    def refusal(self, **settings):
        with pytest.raises(InputError) as raised:
            self(**settings)
        return str(raised.value)


def column(inputs, name):
    """A column of the listings, by id."""
    listings = inputs.export.listings
    return dict(zip(listings["listing_id"].to_pylist(), listings[name].to_pylist(), strict=True))


def findings(inputs, table):
    """How many rows each column lost or spoiled, by effect."""
    found = inputs.report.as_json()["tables"][table]["findings"]
    return {(finding["effect"], finding["column"]): finding["rows"] for finding in found}


def outcome(folder, tables):
    """The refusal of some tables, or else the report on them."""
    with Reader(folder) as read:
        try:
            return "\n".join(read(**tables).report.lines())
        except InputError as error:
            return str(error)
