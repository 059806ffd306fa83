"""`coview send`, to a real server."""

import json

import pytest

from coview.cli.commands import send
from coview.cli.main import main
from coview.client import Client
from tests.support.catalogue import export_of, homes, store_of
from tests.support.server import serving

TOKEN = "a-writing-token"
STAY = {"check_in": "2027-07-10", "check_out": "2027-07-12"}
EVENTS = [
    {"listing_id": 1, "revision": 1, "block": {"block_id": 17, **STAY}},
    {"listing_id": 2, "revision": 2, "prices": {"nightly": [100.10, 160], **STAY}},
    {"listing_id": 2, "revision": 1, "prices": {"nightly": [90], **STAY}},
    {"listing_id": 2, "revision": 1, "listing_update": {"set": {"cleaning_fee": 50}}},
    {"listing_id": 3, "revision": 1, "restrictions": {"closed_to_arrival": True, **STAY}},
]


@pytest.fixture
def site(tmp_path, monkeypatch, capsys):
    store = store_of(tmp_path / "store", export_of(homes(5, price=80.0, currency="EUR")))
    monkeypatch.setenv("COVIEW_WRITE_TOKEN", TOKEN)
    with (
        serving(store.url, write_token=[TOKEN]) as target,
        Client(target, token=TOKEN, timeout=60) as client,
    ):

        def send_and_ask(*lines):
            file = tmp_path / "events.jsonl"
            file.write_text("\ufeff" + "\r\n".join(lines) + "\r\n\r\n")
            status = main(["send", str(file), "--server", target, "--json"])
            totals = {x.listing_id: x.total_price for x in client.similar(0, **STAY).listings}
            return status, capsys.readouterr(), totals

        yield send_and_ask


def test_each_kind_of_event_takes_effect(site, monkeypatch):
    monkeypatch.setattr(send, "_MOST_EVENTS", 2)
    status, printed, totals = site(*map(json.dumps, EVENTS))
    assert (status, json.loads(printed.out)) == (0, {"sent": 5, "superseded": 1})
    assert totals == {"2": "310.10", "4": "160.00"}


def test_a_fault_is_named_by_its_line_and_nothing_is_sent(site, monkeypatch):
    three = EVENTS[1] | {"prices": {"nightly": [1, 2, 3], **STAY}}
    for line, cause in (json.dumps(three), "nightly"), ("[]", "in braces"), ("{", "Expecting"):
        status, printed, totals = site(json.dumps(EVENTS[0]), line)
        assert status == 1 and "line 2" in printed.err and cause in printed.err
        assert "1" in totals
    monkeypatch.setenv("COVIEW_WRITE_TOKEN", "another-token")
    status, printed, _ = site(json.dumps(EVENTS[0]))
    assert status == 1 and "0 of 1 events" in printed.err and "UNAUTHENTICATED" in printed.err
