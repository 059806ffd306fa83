"""The example site in a browser, against a real server."""

import sqlite3
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlencode

from coview.client import Client
from coview.lab.services.process import Process, free_port, listening, wait_until
from tests.support.browser import Browser
from tests.support.catalogue import export_of, home, july, store_of
from tests.support.server import serving

APP = Path(__file__).parents[2] / "examples/site/app.py"
TOKEN = "token-that-writes"
STAY = {"check_in": july(4), "check_out": july(6)}
# Ids and names that a careless page would round, cut short or run.
NAMES = {"9007199254740993": "Loft", "a&b/é": "<b>Barn</b>", "007": None}


def test_a_visitor_clicks_books_and_cancels_and_no_booking_is_lost(tmp_path):
    listings = [home(each, name=name, price=100, currency="EUR") for each, name in NAMES.items()]
    store = store_of(tmp_path / "store", export_of([home(0), *listings]))
    grpc_port, port = free_port(), free_port()
    command = [sys.executable, APP, 0, "--coview", f"127.0.0.1:{grpc_port}", "--port", port]
    token = {"SITE_COVIEW_TOKEN": TOKEN}
    site = Process([*command, "--timeout", 30], tmp_path / "log", lambda: listening(port), token)

    def coview():
        return serving(store.url, port=grpc_port, write_token=[TOKEN])

    def shown():
        return {card.get_attribute("data-listing") for card in browser.all("#strip li")}

    with site, Browser() as browser, ExitStack() as first_server:
        first_server.enter_context(coview())
        browser.get(f"http://127.0.0.1:{port}/?{urlencode(STAY)}")
        assert shown() == set(NAMES) and browser.one(".total").text == "200.00 EUR in total"

        browser.click("#strip a", "<b>Barn</b>")
        browser.one("h1", "<b>Barn</b>")
        browser.click("[data-listing='007'] button")
        browser.one("#bookings", "Home 007")
        assert shown() == {"0", "9007199254740993"}
        browser.click("#bookings button")
        browser.until(lambda: "007" in shown())

        first_server.close()
        browser.click("[data-listing='9007199254740993'] button")
        browser.one("#bookings", "Loft")
        assert not shown()
        with coview() as target, Client(target, token=TOKEN, timeout=60) as client:
            wait_until(lambda: client.similar(0, **STAY).eligible_count == 2, "the booking")
            browser.get(f"http://127.0.0.1:{port}/?check_in=2020-01-01&check_out=2020-01-02")
            browser.one("#notice", "have passed")

    with closing(sqlite3.connect(tmp_path / "site.db")) as db:
        from_strips = "select kind, listing_id from interactions where request_id is not null"
        expected = [("view", "a&b/é"), ("book", "007"), ("book", "9007199254740993")]
        assert db.execute(from_strips).fetchall() == expected
        assert db.execute("select count(distinct session_id) from interactions").fetchone() == (1,)
