"""The same question put to PostgreSQL with pgvector: free, within a total, and the nearest 100.

Each listing has the running sum of its nights' prices in an array, so that a stay's rent is one
subtraction, and its lowest and highest price, which settle many rows without it. Money is counted
in whole numbers, which is exact here and quicker than `numeric`.
"""

from datetime import date

import numpy as np
import psutil

from benchmarks.databases import rate
from benchmarks.prices.catalogue import FEE_RATE
from benchmarks.support.postgres import Postgres
from coview.core.days import day_of

NEAREST = 100
_RUN, _RUNS = 63, 6
_MASKS = [f"nights{run}" for run in range(_RUNS)]
_SMALL = [
    "market",
    "capacity",
    "minimum_nights",
    "lowest",
    "highest",
    "cleaning",
    "extra",
    "included",
]
_FEES = "cleaning + extra * greatest(0, %(guests)s::int4 - included) * %(nights)s::int4"
_RENT = "sums[%(first)s::int4 + %(nights)s::int4] - sums[%(first)s::int4]"
_INCLUDED = (
    f"id, minimum_nights, highest, cleaning, extra, included, embedding, {', '.join(_MASKS)}"
)
# Each is an index and a way to reach a listing's prices. The fastest counts.
_SETUPS = (
    ("wide (market, capacity, lowest)", "wide", _RENT),
    (
        f"narrow (market, capacity, lowest) INCLUDE ({_INCLUDED})",
        "narrow",
        f"(SELECT {_RENT} FROM prices WHERE prices.id = narrow.id)",
    ),
)


def postgres_rate(index, requests, eligible):
    """Answers for each second of the server's processor time. `eligible` checks each answer."""
    with Postgres() as postgres, postgres.connect() as connection:
        _load(connection, index)
        connection.execute("SET plan_cache_mode = force_generic_plan")
        backend, rates = psutil.Process(connection.info.backend_pid), []
        for keys, table, rent in _SETUPS:
            connection.execute(f"CREATE INDEX ON {keys}")
            statements = [_statement(index, request, table, rent) for request in requests]
            for (source, values), expected in zip(statements, eligible, strict=True):
                found = {str(one) for (one,) in connection.execute(source, values)}
                assert found == set(expected), "the eligible sets differ"

            def answer(statements=statements):
                order = f"ORDER BY embedding <#> %(vector)b::vector LIMIT {NEAREST}"
                with connection.pipeline():
                    for source, values in statements:
                        connection.execute(f"{source} {order}", values, binary=True)

            rates.append(rate(answer, len(requests), lambda: sum(backend.cpu_times()[:2])))
    return max(rates)


def _statement(index, request, table, rent):
    trip, row = request.trip, index.export_row(request.anchor_id)
    check_in, check_out = (day_of(date.fromisoformat(x)) for x in (trip.check_in, trip.check_out))
    span = index.export.calendar.span
    stay = span.mask(check_in, check_out)
    masks = {name: stay >> run * _RUN & 2**_RUN - 1 for run, name in enumerate(_MASKS)}
    percent = round(100 * (1 + FEE_RATE))
    values = masks | {
        "market": index.market_names().index(index.listing(request.anchor_id).market),
        "anchor": int(request.anchor_id),
        "guests": trip.guests,
        "first": check_in - span.first_day + 1,
        "nights": check_out - check_in,
        # Before the rate of fees, which all these listings share.
        "low": -(-100 * int(trip.min_total) // percent),
        "high": 100 * int(trip.max_total) // percent,
        "vector": index.snapshot.vectors[row].astype(np.float32),
    }
    free = " AND ".join(f"{x} & %({x})s::int8 = %({x})s::int8" for x in masks if masks[x])
    least, most = (f"{x} * %(nights)s::int4 + {_FEES}" for x in ("lowest", "highest"))
    source = f"""SELECT id FROM {table} WHERE market = %(market)s::int4
        AND capacity = ANY(ARRAY(SELECT generate_series(%(guests)s::int4, 8)))
        AND lowest <= %(high)s::int4 / %(nights)s::int4 AND {free}
        AND minimum_nights <= %(nights)s::int4 AND id <> %(anchor)s::int8
        AND CASE WHEN {most} < %(low)s::int4 OR {least} > %(high)s::int4 THEN false
            WHEN {least} >= %(low)s::int4 AND {most} <= %(high)s::int4 THEN true
            ELSE int4range(%(low)s::int4, %(high)s::int4, '[]') @> {rent} + {_FEES} END"""
    return source, values


def _load(connection, index):
    columns = [*(f"{x} int8" for x in ("id", *_MASKS)), *(f"{x} int4" for x in _SMALL)]
    connection.execute(
        f"""CREATE TABLE wide ({", ".join(columns)},
        embedding vector({index.snapshot.vectors.shape[1]}) STORAGE PLAIN,
        sums int4[] STORAGE PLAIN)"""
    )
    with connection.cursor().copy("COPY wide FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types([*(column.split()[1] for column in columns), "vector", "int4[]"])
        for row in _rows(index):
            copy.write_row(row)
    names = ", ".join(column.split()[0] for column in columns)
    connection.execute(f"CREATE TABLE narrow AS SELECT {names}, embedding FROM wide")
    connection.execute("CREATE TABLE prices (id int8 PRIMARY KEY, sums int4[] STORAGE PLAIN)")
    connection.execute("INSERT INTO prices SELECT id, sums FROM wide")
    connection.execute("VACUUM (FREEZE, ANALYZE)")


def _rows(index):
    export, markets = index.export, index.market_names()
    span = export.calendar.span
    days = np.arange(span.first_day, span.end_day)
    for row, home in enumerate(export.listings.to_pylist()):
        starts, values = export.prices.of(row)
        prices = (
            values[np.searchsorted(starts, days, "right") - 1] if len(starts) else home["price"]
        )
        prices = np.broadcast_to(prices, days.shape).astype(int)
        nights = export.calendar.open_nights(row, span)
        yield (
            int(home["listing_id"]),
            *(nights >> run * _RUN & 2**_RUN - 1 for run in range(_RUNS)),
            markets.index(home["market"]),
            home["capacity"],
            home["minimum_nights"],
            int(prices.min()),
            int(prices.max()),
            int(home["cleaning_fee"]),
            int(home["extra_guest_fee"]),
            home["guests_included"],
            index.snapshot.vectors[row].astype(np.float32),
            [0, *prices.cumsum().tolist()],
        )
