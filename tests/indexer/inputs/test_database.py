import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest

from coview.cli.main import main
from coview.core.catalogue.listing import listing_at
from coview.core.errors import InputError
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import CatalogueSettings, InputSettings
from coview.lab.services.process import wait_until
from tests.support.postgres import PASSWORD, Postgres
from tests.support.tables import column

TABLES = """
    create table homes (id bigint, city text, price_cents int);
    create table stays (id int, home_id bigint, arrives date, leaves date);
    insert into homes values (1, 'Faro', 10500), (9007199254740993, 'Faro', 125);
    insert into stays values (7, 1, '2027-07-15', '2027-07-18');
"""
QUERIES = {
    "listings": "select id as listing_id, city as market, price_cents / 100.0 as price from homes;",
    "blocks": """select home_id as listing_id, id as block_id, arrives as check_in,
        leaves as check_out from stays; -- every stay""",
}


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        with server.connect() as connection:
            connection.execute(TABLES)
        yield server


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as connection:
        connection.executescript(f"pragma journal_mode = wal; {TABLES}")
        yield f"sqlite:///{tmp_path}/shop.db", connection


@pytest.fixture(params=["postgres", "sqlite"])
def database(request):
    """Its URL, and a connection that may write."""
    if request.param == "sqlite":
        yield request.getfixturevalue("sqlite")
        return
    server = request.getfixturevalue("postgres")
    with server.connect() as connection:
        yield server.url, connection


def test_all_queries_see_one_snapshot_whose_start_dates_the_export(database):
    url, writer = database
    writes = []

    def book_meanwhile(step):
        if step.endswith("database for blocks"):
            writes.append(datetime.now(UTC))
            writer.execute("insert into homes values (3, 'Faro', 1)")
            writer.execute("insert into stays values (8, 1, '2027-08-01', '2027-08-02')")

    before = datetime.now(UTC)
    with read_inputs(CatalogueSettings(database=url, queries=QUERIES), book_meanwhile) as inputs:
        assert column(inputs, "price") == {"1": 105, "9007199254740993": 1.25}
        assert inputs.export.blocks["check_out"].to_pylist() == [date(2027, 7, 18)]
        assert before <= inputs.export.as_of <= writes[0]
    writer.execute("delete from homes where id = 3")
    writer.execute("delete from stays where id = 8")


def test_postgresqls_types_keep_their_meaning(postgres, read):
    with postgres.connect() as connection:
        connection.execute("create type plan as enum ('gold'); create domain stars as numeric")
    home = "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid as listing_id"
    inputs = read(
        [],
        database=postgres.url,
        timezone="Europe/Berlin",
        decimal_mark="comma",
        attributes={"plan": {"type": "category"}, "views": {"type": "set"}},
        queries={
            "listings": f"""select {home}, 'Faro'::char(8) as market, 1.250::numeric(9, 3) as price,
                array['Wi-Fi', 'a, "b"'] as amenities, '["sea"]'::jsonb as views, null as name,
                'gold'::plan as plan, 4.83::real as rating, 2::stars as bedrooms,
                interval '2 days' as advance_notice_days, true as instant_bookable,
                array['sat'] as check_in_days, array[0.5, 1]::real[] as embedding""",
            "blocks": f"""select {home}, 1 as block_id, 'hold' as kind,
                '2027-07-14 22:00+00'::timestamptz as check_in, 'infinity'::date as check_out,
                'infinity'::timestamptz as expires_at""",
            "reviews": f"select {home}, current_date as date where false",
        },
    )
    found = listing_at(inputs.export.listings, 0)
    assert found.listing_id == "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    assert (found.market, found.price, found.rating, found.bedrooms) == ("Faro", 1.25, 4.83, 2)
    assert (found.amenities, found.advance_notice_days) == (['a, "b"', "wifi"], 2)
    assert (found.attributes, found.check_in_days) == ({"plan": "gold", "views": ["sea"]}, 32)
    assert inputs.embeddings["embedding"].tolist() == [[0.5, 1]]
    (block,) = inputs.export.blocks.to_pylist()
    assert (block["check_in"], block["check_out"]) == (date(2027, 7, 15), date(9999, 12, 31))
    assert block["expires_at"] is None


def test_money_is_not_read_as_its_cents(postgres, read):
    with postgres.connect() as connection:
        connection.execute("create domain fee as money")
    query = """select 1 as listing_id, 'Faro' as market, 1250.5::money as price,
        25::money::fee as cleaning_fee"""
    inputs = read([], database=postgres.url, queries={"listings": query})
    assert (column(inputs, "price"), column(inputs, "cleaning_fee")) == ({"1": 1250.5}, {"1": 25})


def test_a_standby_is_as_old_as_its_last_replayed_commit(postgres, read):
    with Postgres(standby_of=postgres) as standby, standby.connect() as replica:
        with postgres.connect() as primary:
            primary.execute("update homes set city = city")
            replayed = "select pg_last_xact_replay_timestamp()"
            wait_until(lambda: replica.execute(replayed).fetchone()[0], "the replay")
            replica.execute("select pg_wal_replay_pause()")
            state = "select pg_get_wal_replay_pause_state() = 'paused'"
            wait_until(lambda: replica.execute(state).fetchone()[0], "the pause")
            missed = datetime.now(UTC)
            primary.execute("update homes set city = city")
        export = read([], database=standby.url, queries=QUERIES, as_of=datetime.now(UTC)).export
        assert export.as_of == replica.execute(replayed).fetchone()[0] < missed


def test_the_snapshot_dates_no_export_that_has_files_too(sqlite, read):
    settings = {"database": sqlite[0], "queries": {"blocks": QUERIES["blocks"]}}
    export = read("id,market\n1,Faro", **settings).export
    assert export.as_of is None and export.has_blocks("Faro") and len(export.blocks) == 1


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select citty from homes", "citty"),
        ("select id, city, city from homes", "two columns are named 'city'"),
        ("select 1 / (200000 - n) from generate_series(1, 300000) n", "division by zero"),
        (
            """select n, case when n = 200000 then pg_terminate_backend(pg_backend_pid()) end
            from generate_series(1, 300000) n""",
            "connection",
        ),
        ("select * from homes for update", "read-only"),
        ("select id, city from homes", 'columns.listings.market = "'),
    ],
)
def test_a_query_that_fails_is_named_and_gives_no_export(postgres, read, query, message):
    refusal = read.refusal(listings=[], database=postgres.url, queries={"listings": query})
    assert refusal.startswith("queries.listings: ") and message in refusal


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    settings = InputSettings(database=f"sqlite:///{tmp_path}/typo.db", queries=QUERIES)
    with pytest.raises(InputError, match=r"typo\.db: no such file"), read_inputs(settings):
        pass
    assert not list(tmp_path.iterdir())


def test_the_password_reaches_no_message_and_no_file(postgres, tmp_path, monkeypatch, capfd):
    flags = ["--queries", json.dumps(QUERIES), "--store", str(tmp_path)]
    monkeypatch.setenv("COVIEW_DATABASE", postgres.url)
    assert main(["build", *flags]) == main(["reconcile", *flags]) == 0
    host = postgres.url.partition("@")[2]
    for url in (
        f"postgresql://coview:s3cret@{host}",
        f"postgresql://coview:{PASSWORD}@{host}",
        f"postgresql://coview:s3cret%zz@{host}",
        f"postgresql://coview@{host}?password=s3cret%",
        f"{postgres.url}?sslmode",
        "postgresql://coview:s3cret",
        f"mysql://coview:s3cret@{host}",
    ):
        assert main(["check", "--database", url, *flags]) != 0
    said = "".join(capfd.readouterr())
    assert "Published export" in said and "password authentication failed" in said
    assert "s3cret" not in said
    assert not any(b"s3cret" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_as_of_may_be_written_as_postgresql_prints_it(read):
    moment = datetime(2021, 1, 2, 16, 41, 25, tzinfo=UTC)
    assert InputSettings(as_of="2021-01-02 16:41:25+00").as_of == moment
    file = read.save("as-of", " 2021-01-02 11:41:25.5-05\n")
    assert read(as_of_file=str(file)).export.as_of == moment + timedelta(seconds=0.5)
