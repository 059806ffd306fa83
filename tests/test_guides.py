"""The guides, followed as they are written, and the manual's links."""

import gzip
import json
import os
import re
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from coview.cli.main import main
from coview.lab.services.cluster import COVIEW, is_serving
from coview.lab.services.process import Process, free_port, wait_until
from tests.support.catalogue import TODAY
from tests.support.manual import ROOT, commands, examples, write_city
from tests.support.postgres import Postgres, installed

SHOP = """
    create table homes (
        id int, city text, title text, latitude float, longitude float,
        price_cents int, sleeps int, bedrooms int);
    create table stays (id int, home_id int, arrives date, leaves date, cancelled bool);
    insert into homes select 4700 + n, 'Faro', 'Home ' || n, 37 + n / 200.0, -7.9, 9000 + n, 2, 1
    from generate_series(0, 29) n;
"""


def server(step, port):
    # A busy test machine must not pass for overload.
    patient = {"COVIEW_MAX_WAIT_SECONDS": "60"}
    log = Path("server.log").resolve()
    return Process([*COVIEW, *step], log, lambda: is_serving(f"127.0.0.1:{port}"), patient)


def test_the_readme_and_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COVIEW_TODAY", str(TODAY))
    write_city()
    page, port = ROOT / "docs/tutorial.md", free_port()
    names = {"50051": port, "8080": free_port(), "LISTING_ID": "4711"}
    *first, _ = commands(examples(ROOT / "README.md", "sh", names), "coview")
    *steps, serve = commands(examples(page, "sh", names), "coview")
    for step in first + steps:
        if "--interactions" in step:
            Path("coview.toml").write_text(*examples(page, "toml", names))
        assert main(step) == 0, capsys.readouterr()
    assert "<html" in Path("report.html").read_text()
    with server(serve, port):
        exec(*examples(page, "python", names), {})


def test_the_worked_request(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/how-it-works.md"
    for name, text in zip(("listings", "blocks"), examples(page, "csv"), strict=True):
        Path(f"{name}.csv").write_text(text)
    build, similar, explain = commands(examples(page, "sh"), "coview")

    def answer(*words):
        assert main([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    answer(*build)
    shown = {slot["listing_id"]: slot["total_price"] for slot in answer(*similar)["listings"]}
    assert shown == dict(re.findall(r"\| (\w+) \| Shown at ([\d.]+)", page.read_text()))
    removed = re.findall(r"\| (\w+) \| Removed by `(\w+)`", page.read_text())
    assert len(shown) + len(removed) == 6
    for home, name in removed:
        explained = answer(*explain[:2], home, *explain[3:])
        assert [obstacle["name"] for obstacle in explained["removed_by"]] == [name]


def write_ga4():
    start = int(time.time()) - 86_400
    events = [
        {
            "event_name": "view_item",
            "event_timestamp": str((start + 100 * visitor + step) * 10**6),
            "user_pseudo_id": f"{visitor}.1",
            "event_params": [{"key": "guests", "value": {"string_value": None, "int_value": "2"}}],
            "items": [{"item_id": str(4700 + (visitor + step) % 30), "item_list_id": "(not set)"}],
        }
        for visitor in range(90)
        for step in range(3)
    ]
    Path("events").mkdir()
    Path("events/1.json.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, events)).encode()))


def test_the_guide_to_a_site(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    write_ga4()
    page, port = ROOT / "docs/site.md", free_port()
    stay = [str(datetime.now(UTC).date() + timedelta(days=days)) for days in (10, 14)]
    names = {"50051": port, "8080": free_port(), "timeout=0.3": "timeout=60"}
    names |= dict(zip(("2027-07-04", "2027-07-08"), stay, strict=True))
    recipe = examples(ROOT / "docs/analytics.md", "toml", names)[0]
    Path("coview.toml").write_text("".join([*examples(page, "toml", names), recipe]))
    with Postgres() as postgres, postgres.connect() as shop:
        monkeypatch.setenv("COVIEW_DATABASE", postgres.url)
        blocks = examples(page, "sh", names | {"$COVIEW_DATABASE": os.environ["COVIEW_DATABASE"]})
        shop.execute(SHOP)
        subprocess.run([installed("psql"), *commands(blocks, "psql")[0]], check=True)
        *steps, serve, reconcile, build = commands(blocks, "coview")
        for step in steps:
            assert main(step) == 0, capsys.readouterr()

        def offered():
            variables = {}
            exec(*examples(page, "python", names), variables)
            variables["coview"].close()
            return [slot.listing_id for slot in variables["strip"].listings]

        relay = [sys.executable, *commands(blocks, "python")[0]]
        relay[1] = ROOT / relay[1]
        database = {"COVIEW_DATABASE": postgres.url}
        with server(serve, port), Process(relay, tmp_path / "relay.log", environment=database):
            best = offered()[0]
            shop.execute("insert into stays values (1, %s, %s, %s, false)", [best, *stay])
            wait_until(lambda: best not in offered(), "the booking to arrive")
            for step in reconcile, build:
                assert main(step) == 0, capsys.readouterr()
            assert len(offered()) == 10 and best not in offered()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
