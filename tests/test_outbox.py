"""The manual's way from a site's PostgreSQL to a live strip."""

import re
import sys
from pathlib import Path

import psycopg
import pytest

from coview.cli.main import main
from coview.client import Client
from coview.lab.services.process import Process, wait_until
from tests.support.postgres import Postgres
from tests.support.server import serving

ROOT = Path(__file__).parents[1]
OUTBOX = (ROOT / "examples/outbox/outbox.sql").read_text()
SHOP = """
    create table homes (id int, city text, price_cents int, sleeps int);
    create table stays (id int, home_id int, arrives date, leaves date, cancelled bool);
    insert into homes select n, 'Faro', 9000 + n, 2 from generate_series(1, 4) n;
    insert into stays values (1, 2, current_date + 10, current_date + 12, false);
"""


def test_stays_reach_the_strip_through_the_export_and_the_outbox(tmp_path, monkeypatch):
    page = (ROOT / "docs/database.md").read_text()
    (tmp_path / "coview.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", page)[1])
    monkeypatch.chdir(tmp_path)
    with Postgres() as postgres, postgres.connect() as shop:
        shop.execute(SHOP + OUTBOX)
        monkeypatch.setenv("COVIEW_DATABASE", postgres.url)
        assert main(["build", "--store", "store"]) == 0
        today, first, last = shop.execute(
            "select current_date, arrives, leaves from stays"
        ).fetchone()
        with serving(tmp_path / "store", today=today) as target, Client(target, timeout=60) as site:

            def offered_after(change):
                shop.execute(change)
                waiting = "select count(*) = 0 from coview_outbox where error is null"
                wait_until(lambda: shop.execute(waiting).fetchone()[0], "the relay")
                strip = site.similar(1, check_in=first, check_out=last)
                return {slot.listing_id for slot in strip.listings}

            relay = [sys.executable, ROOT / "examples/outbox/relay.py", target]
            database = {"COVIEW_DATABASE": postgres.url.replace("://", "+psycopg://")}
            shop.execute("""insert into coview_outbox (event) values ('{"blok": {}}')""")
            with Process(relay, tmp_path / "relay.log", environment=database):
                assert offered_after("select") == {"3", "4"}
                bad_and_good = f"""insert into stays values
                    (2, 4, '{last}', '{first}', false), (3, 3, '{first}', '{last}', false)"""
                assert offered_after(bad_and_good) == {"4"}
                assert offered_after("update stays set cancelled = true where id = 1") == {"2", "4"}
                assert offered_after("update stays set home_id = 4 where id = 3") == {"2", "3"}
                assert offered_after("delete from stays where id = 3") == {"2", "3", "4"}
        (unsent,), (refused,) = shop.execute("select error from coview_outbox order by id")
        assert "blok" in unsent and "check_out" in refused


def test_the_outbox_never_stops_a_booking():
    with Postgres() as postgres, postgres.connect() as shop:
        shop.execute(SHOP)
        for mistake in "stay.canceled", "stay.leaves":
            with pytest.raises(psycopg.ProgrammingError):
                shop.execute(OUTBOX.replace("stay.cancelled", mistake))
            shop.execute("rollback")
        shop.execute(OUTBOX)
        shop.execute("create role web; grant all on stays to web")
        shop.execute("set role web; set search_path = ''")
        shop.execute("insert into public.stays values (2, 3, '2027-07-04', '2027-07-08', null)")
        shop.execute("reset role; reset search_path")
        stay = {"block_id": 2, "check_in": "2027-07-04", "check_out": "2027-07-08"}
        event = {"listing_id": 3, "block": stay | {"cancelled": False}}
        assert shop.execute("select event from coview_outbox").fetchall() == [(event,)]
