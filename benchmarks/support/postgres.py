"""PostgreSQL with pgvector from conda-forge, set up for speed, and an index's listings in it."""

import shutil

import numpy as np
from pgvector.psycopg import register_vector

from coview.core.feed.interests import vectors_of
from coview.core.index.layout import NIGHTS
from tests.support import postgres

# All in memory and on one core, like the server beside it. JIT costs more than it saves.
_SETTINGS = {
    "listen_addresses": "",
    "shared_buffers": "1GB",
    "work_mem": "128MB",
    "maintenance_work_mem": "256MB",
    "random_page_cost": 1,
    "jit": "off",
    "max_parallel_workers_per_gather": 0,
    "fsync": "off",
    "autovacuum": "off",
}
# The calendar is a column of bits for each run of this many nights, which beats ranges or arrays.
_RUN = 63
_RUNS = 6


class Postgres(postgres.Postgres):
    """Its connections use a Unix socket, which is quicker than loopback."""

    def __init__(self):
        server = postgres.installed("postgres").parents[1]
        extension = postgres.installed("postgres", "pgvector=0.8").parents[1]
        for file in (*extension.glob("lib/vector.*"), *extension.glob("share/extension/vector*")):
            shutil.copy(file, server / file.relative_to(extension))
        super().__init__(_SETTINGS)

    def connect(self):
        """Every statement is prepared."""
        connection = super().connect()
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        register_vector(connection)
        connection.prepare_threshold = 0
        return connection


def load_listings(connection, index):
    """The table `listings`, in order of market and price. Markets are numbered, and ids numbers."""
    runs = ", ".join(f"nights{run} int8" for run in range(_RUNS))
    connection.execute(
        f"""CREATE TABLE listings (id int8, price float8, {runs}, market int4, capacity int4,
        minimum_nights int4, soonest int4, embedding vector({index.snapshot.vectors.shape[1]}))"""
    )
    connection.execute("ALTER TABLE listings ALTER embedding SET STORAGE PLAIN")
    with connection.cursor().copy("COPY listings FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(["int8", "float8", *["int8"] * _RUNS, *["int4"] * 4, "vector"])
        for number, name in enumerate(index.market_names()):
            for row in _rows(index.market(name), number):
                copy.write_row(row)
    connection.execute("CREATE INDEX ON listings (market, price) INCLUDE (capacity)")
    connection.execute("VACUUM (FREEZE, ANALYZE) listings")


def night_masks(index, check_in, nights):
    """A stay's bits in each column of the calendar."""
    stay = index.horizon.mask(check_in, check_in + nights)
    return {f"nights{run}": stay >> run * _RUN & 2**_RUN - 1 for run in range(_RUNS)}


def open_for(index, check_in, nights):
    """SQL that is true of listings with a stay's nights open, and its parameters."""
    masks = {name: mask for name, mask in night_masks(index, check_in, nights).items() if mask}
    return " AND ".join(f"{x} & %({x})s::int8 = %({x})s::int8" for x in masks), masks


def _rows(market, number):
    arrays, size = market.arrays, market.size
    nights = np.zeros((_RUNS * _RUN, size), np.int64)
    known = np.unpackbits(arrays.bits[NIGHTS:].view(np.uint8), axis=1, bitorder="little")
    nights[: len(known)] = known[: len(nights), :size]
    runs = (nights.reshape(_RUNS, _RUN, size) << np.arange(_RUN)[:, None]).sum(1)
    facts = market.facts["capacity"], arrays.stays["minimum"], arrays.soonest
    return zip(
        (int(market.listing_id(row)) for row in range(size)),
        arrays.prices[:size].tolist(),
        *runs.tolist(),
        [number] * size,
        *(column[:size].tolist() for column in facts),
        vectors_of(market, np.arange(size, dtype=np.int32)),
        strict=True,
    )
