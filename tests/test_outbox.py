"""The manual's way from a site's PostgreSQL to a live strip."""

import re
import sys
from pathlib import Path

from coview.cli.main import main
from coview.client import Client
from coview.lab.services.process import Process, wait_until
from tests.support.postgres import Postgres
from tests.support.server import serving

ROOT = Path(__file__).parents[1]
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
        shop.execute(SHOP + (ROOT / "examples/outbox/outbox.sql").read_text())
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

            relay = [sys.executable, ROOT / "examples/outbox/relay.py", postgres.url, target]
            with Process(relay, tmp_path / "relay.log"):
                assert offered_after("select") == {"3", "4"}
                bad_and_good = f"""insert into stays values
                    (2, 4, '{last}', '{first}', false), (3, 3, '{first}', '{last}', false)"""
                assert offered_after(bad_and_good) == {"4"}
                assert offered_after("update stays set cancelled = true where id = 1") == {"2", "4"}
                assert offered_after("update stays set home_id = 4 where id = 3") == {"2", "3"}
                assert offered_after("delete from stays where id = 3") == {"2", "3", "4"}
        ((error,),) = shop.execute("select error from coview_outbox").fetchall()
        assert "check_out" in error
