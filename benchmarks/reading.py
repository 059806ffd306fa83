"""Reading from PostgreSQL, beside its own COPY to a file and reading that file.

python -m benchmarks.reading [--listings 5000]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.support.report import report
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from tests.support.postgres import Postgres, installed

TABLES = """
    create table listings as select n::bigint as listing_id, 'Market ' || n % 20 as market,
        (50 + n % 300)::numeric(9, 2) as price, 1 + n % 8 as capacity, 40 + random() as latitude,
        8 + random() as longitude, array['Wifi', 'Thing ' || n % 50] as amenities,
        repeat(md5(n::text), 10) as description
        from generate_series(1, {listings}) n;
    create table calendar as select listing_id, current_date + day as date,
        random() < 0.7 as available, price + day / 30 as price
        from listings, generate_series(0, 179) day;
    create table blocks as select listing_id, gen_random_uuid() as block_id,
        current_date + 9 * n as check_in, current_date + 9 * n + 3 as check_out, now() as created_at
        from listings, generate_series(0, 19) n;
    create table interactions as select 1 + n * 7919::bigint % {listings} as listing_id,
        md5((n / 5)::text) as visitor_id, now() - n * interval '1 second' as timestamp
        from generate_series(1, 100 * {listings}) n
"""
NAMES = ("listings", "calendar", "blocks", "interactions")


def read(**settings):
    with read_inputs(InputSettings(**settings)) as inputs:
        return sum(table.kept for table in inputs.report.tables)


def copy_and_read(url, folder):
    files = {name: folder / f"{name}.csv" for name in NAMES}
    copies = (f"--command=\\copy {name} to '{file}' csv header" for name, file in files.items())
    subprocess.run([installed("psql"), "--quiet", url, *copies], check=True)
    return read(**files)


def compare(listings, rounds):
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        with postgres.connect() as connection:
            connection.execute(TABLES.format(listings=listings))
            connection.execute("vacuum freeze")
        queries = {name: f"select * from {name}" for name in NAMES}
        ways = (
            lambda: read(database=postgres.url, queries=queries),
            lambda: copy_and_read(postgres.url, Path(folder)),
        )
        seconds, rows = ([], []), set()
        for _ in range(rounds):
            for way, taken in zip(ways, seconds, strict=True):
                start = time.perf_counter()
                rows.add(way())
                taken.append(time.perf_counter() - start)
    (count,) = rows
    ours, theirs = map(statistics.median, seconds)
    return [f"{listings:,}", f"{count:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}x"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listings", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    headers = ["listings", "rows", "queries, s", "COPY and read, s", "ratio"]
    report("Reading from PostgreSQL", headers, [compare(n, flags.rounds) for n in flags.listings])
