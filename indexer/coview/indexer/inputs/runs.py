"""From a calendar's rows to runs: the dates on which a listing's rule, price or count changes."""

import tempfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from coview.core.catalogue.export import BASE_PRICE, INHERIT, NO_COUNT, Runs, StayRules
from coview.core.days import Horizon
from coview.core.parts import Array
from coview.indexer.inputs.parsing.staging import Stager

# Values are laid out night by night for this many nights at a time.
_NIGHTS_AT_ONCE = 4_000_000
_NO_MAXIMUM = 2**31 - 1
# From the columns of some nights, and each one's cell in a grid of this size, to the grid.
LayOut = Callable[[dict[str, Array], Array, int], Array]


def stay_rules(stager: Stager, listings: int, span: Horizon) -> StayRules:
    """From the table `pieces`. Where rows disagree about a night, the strictest rule holds."""

    def lay_out(nights: dict[str, Array], cell: Array, size: int) -> Array:
        rules = np.full((2, size), INHERIT, np.int32)
        for rule, name, strictest in zip(
            rules, ("minimum", "maximum"), (np.maximum, np.minimum), strict=True
        ):
            rule[cell] = nights[name]
            strictest.at(rule, cell, nights[name])
            rule[cell[rule[cell] == nights[f"own_{name}"]]] = INHERIT
        rules[1, rules[1] == _NO_MAXIMUM] = 0
        return rules.T

    ruled = f"""
        SELECT row, word, nights,
            coalesce(own.minimum_nights, 1) AS own_minimum,
            coalesce(own.maximum_nights, {_NO_MAXIMUM}) AS own_maximum,
            CASE WHEN pieces.minimum_nights = 0 THEN 1
                ELSE coalesce(pieces.minimum_nights, own_minimum) END AS minimum,
            CASE WHEN pieces.maximum_nights = 0 THEN {_NO_MAXIMUM}
                ELSE coalesce(pieces.maximum_nights, own_maximum) END AS maximum
        FROM pieces JOIN own USING (row)
    """
    differing = f"SELECT row FROM ({ruled}) WHERE (minimum, maximum) <> (own_minimum, own_maximum)"
    pieces = f"FROM ({ruled}) WHERE row IN ({differing})"
    runs = _runs(stager, pieces, listings, span, np.full(2, INHERIT, np.int32), lay_out)
    return StayRules(runs.starts, np.column_stack([runs.days, runs.values]))


def nightly_prices(stager: Stager, nights: str, listings: int, span: Horizon) -> Runs:
    """Of two prices for one night the higher holds, and an unreadable one outranks both."""

    def lay_out(nights: dict[str, Array], cell: Array, size: int) -> Array:
        prices = np.full(size, BASE_PRICE)
        with np.errstate(invalid="ignore"):
            np.maximum.at(prices, cell, nights["price"])
        return prices

    pieces = _pieces(nights, "price", "price <> 0")
    return _runs(stager, pieces, listings, span, np.array(BASE_PRICE), lay_out)


def units_left(stager: Stager, nights: str, listings: int, span: Horizon) -> Runs:
    """Of two counts for one night, the lower holds."""

    def lay_out(nights: dict[str, Array], cell: Array, size: int) -> Array:
        counts = np.full(size, NO_COUNT, np.int32)
        counts[cell] = nights["units_left"]
        np.minimum.at(counts, cell, nights["units_left"])
        return counts

    pieces = _pieces(nights, "units_left", "units_left IS NOT NULL")
    return _runs(stager, pieces, listings, span, np.array(NO_COUNT, np.int32), lay_out)


def _pieces(nights: str, column: str, given: str) -> str:
    return f"""SELECT row, word, {column}, bit_or(bit) AS nights
        FROM {nights} WHERE {given} GROUP BY ALL"""


def _runs(
    stager: Stager, pieces: str, listings: int, span: Horizon, blank: Array, lay_out: LayOut
) -> Runs:
    """A piece is those nights of one listing, in one 64-night word, that have the same values.

    The runs are written to disk as they are found, since a large catalogue's take gigabytes.
    """
    # One night more than the words hold, on which every listing's value is blank again.
    width = 64 * -(-span.nights // 64) + 1
    step, counts = max(_NIGHTS_AT_ONCE // width, 1), np.zeros(listings, np.int64)
    # Sorted, so that DuckDB finds a range of rows without a scan.
    stager.db.execute(f"CREATE OR REPLACE TABLE sorted_pieces AS FROM ({pieces}) ORDER BY row")
    firsts = stager.db.execute(f"SELECT DISTINCT row - row % {step} FROM sorted_pieces ORDER BY 1")
    with (
        tempfile.TemporaryFile(dir=stager.workspace.folder) as days,
        tempfile.TemporaryFile(dir=stager.workspace.folder) as values,
    ):
        for (first,) in firsts.fetchall():
            some = stager.db.execute(
                f"FROM sorted_pieces WHERE row BETWEEN {first} AND {first + step - 1}"
            ).fetchnumpy()
            bits = np.unpackbits(some.pop("nights").astype("<u8").view(np.uint8), bitorder="little")
            piece, bit = np.divmod(np.flatnonzero(bits), 64)
            rows, listing = np.unique(some.pop("row"), return_inverse=True)
            cell = (listing * width + 64 * some.pop("word"))[piece] + bit
            nights = {name: column[piece] for name, column in some.items()}
            grid = lay_out(nights, cell, len(rows) * width)
            before = np.concatenate([blank[None], grid[:-1]])
            same = (grid == before) | np.isnan(grid) & np.isnan(before)
            changes = np.flatnonzero(~same.reshape(len(grid), -1).all(axis=1))
            counts[rows] = np.bincount(changes // width, minlength=len(rows))
            (span.first_day + changes % width).astype(np.int32).tofile(days)
            grid[changes].tofile(values)
        found = _mapped(values, blank.dtype).reshape(-1, *blank.shape)
        return Runs(np.append(0, np.cumsum(counts)), _mapped(days, np.dtype(np.int32)), found)


def _mapped(file: IO[bytes], dtype: np.dtype[Any]) -> Array:
    return np.asarray(np.memmap(file, dtype, "c")) if file.tell() else np.zeros(0, dtype)
