"""Cells that hold a list or an object."""

import csv
import io
import json

import pytest

from tests.support.tables import column, findings

EVENTS = [{"event": "view", "properties": {"visit": {"id": 7}, "listing_id": x}} for x in "ab"]


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("dialect", [{}, {"doublequote": False, "escapechar": "\\"}])
def test_quotes_may_be_doubled_or_follow_a_backslash(read, dialect):
    names = ['55" tv', "pool"]
    rows = [["id", "market", "amenities", "name"], ["a", "m", json.dumps(names), 'The "Hut", Faro']]
    inputs = read(as_csv(rows, **dialect))
    assert column(inputs, "amenities") == {"a": names}
    assert column(inputs, "name") == {"a": 'The "Hut", Faro'}


@pytest.mark.parametrize(
    "log",
    [
        "\n".join(map(json.dumps, EVENTS)),
        {"properties": [event["properties"] for event in EVENTS]},
        as_csv([["event", "properties"], *(["view", json.dumps(x["properties"])] for x in EVENTS)]),
    ],
    ids=["json", "parquet", "csv"],
)
def test_a_mapping_can_name_a_field_inside_a_cell(read, log):
    assert 'listing_id = "properties.listing_id"' in read.refusal(interactions=log)
    mapping = {"listing_id": "properties.listing_id", "session_id": "properties.visit.id"}
    assert read(interactions=log, columns={"interactions": mapping}).interactions.count == 2
    mistyped = {"interactions": mapping | {"guests": "properties.party"}}
    assert "no column 'properties.party'" in read.refusal(interactions=log, columns=mistyped)


@pytest.mark.parametrize("as_json", [True, False])
def test_a_structure_is_never_an_id_or_a_name(read, as_json):
    def table(**row):
        return json.dumps(row) if as_json else {name: [value] for name, value in row.items()}

    inner = {"host_id": {"id": 1}, "name": {"en": "Hut"}, "room_type": ["Flat"]}
    inner["amenities"] = [{"name": "Wifi"}]
    inputs = read(table(id="a", market="m", **inner))
    assert findings(inputs, "listings") == {("unreadable", name): 1 for name in inner}
    assert "column market" in read.refusal(listings=table(id="a", market={"city": "Faro"}))


def test_brackets_in_text_are_no_structure(read):
    inputs = read("id,market,name\n{4F2A-77},m,[New] Hut [sea view]")
    assert column(inputs, "name") == {"{4F2A-77}": "[New] Hut [sea view]"}
