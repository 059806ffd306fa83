import math
import random
from decimal import ROUND_HALF_UP, Decimal, localcontext

import numpy as np
import pytest

from coview.core.catalogue.export import Runs
from coview.core.catalogue.stay_price import Stay
from coview.core.days import Clock, day_of
from coview.core.index.index import Index
from coview.core.index.pricing import price_at
from tests.support.catalogue import TODAY, export_of, home, homes, index_of, snapshot_of

FIRST = day_of(TODAY)


def price(index, listing_id, first, nights, guests=0):
    market, row = index.find(listing_id)
    found = price_at(market.columns, row, Stay(FIRST + first, nights, guests))
    return tuple(None if math.isnan(amount) else amount for amount in found)


def set_nights(index, listing_id, prices):
    index.set_prices(listing_id, FIRST + np.arange(len(prices) + 1), np.array([*prices, 0.0]))


def test_the_example_of_the_manual():
    fees = {"cleaning_fee": 50, "guests_included": 2, "extra_guest_fee": 10, "fee_rate": 0.1}
    index = index_of([home("a", price=100, **fees)])
    set_nights(index, "a", [0, 0, 160])
    assert price(index, "a", 0, 3, guests=3) == (120, 484)
    assert price(index, "a", 0, 0) == (100, None)


@pytest.mark.parametrize(("currency", "places"), [("EUR", 2), ("JPY", 0), ("CLF", 4)])
def test_prices_are_exact_however_large_or_fine(currency, places):
    rng, index = random.Random(places), index_of(homes(3, price=1, currency=currency))

    def decimal(digits, fine):
        return Decimal(rng.randrange(1, 10**digits)).scaleb(-fine)

    for _ in range(150):
        digits, fine = rng.choice([(1, 0), (3, 0), (5, 3), (7, 4), (11, 4), (10, 0)])
        nightly = rng.choices([decimal(digits, fine) for _ in range(5)], k=rng.choice([40, 400]))
        fees = {name: decimal(digits, fine) for name in ("cleaning_fee", "extra_guest_fee")}
        fees |= {name: decimal(6, 6) for name in ("weekly_discount", "fee_rate")}
        listing_id = rng.choice("012")
        floats = {name: float(value) for name, value in fees.items()}
        index.set_listings([home(listing_id, price=1, **floats)])
        set_nights(index, listing_id, list(map(float, nightly)))
        nights = rng.choice([1, 2, 3, 7, 30])
        first = rng.randrange(len(nightly) - nights)
        with localcontext(prec=60):
            rent = sum(nightly[first : first + nights]) * (
                1 - fees["weekly_discount"] * (nights > 6)
            )
            total = rent + fees["cleaning_fee"] + 2 * nights * fees["extra_guest_fee"]
            expected = tuple(
                float(amount.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP))
                for amount in (rent / nights, total * (1 + fees["fee_rate"]))
            )
        assert price(index, listing_id, first, nights, guests=3) == pytest.approx(expected, 3e-16)


def test_what_cannot_be_read_is_unknown():
    index = index_of(
        [
            home("fee", price=100, fee_rate=math.nan),
            home("discount", price=100, weekly_discount=math.nan, monthly_discount=0),
            home("night", price=100),
            home("base"),
        ]
    )
    set_nights(index, "night", [80, math.nan])
    set_nights(index, "base", [80])
    assert price(index, "fee", 0, 2) == (100, None)
    assert [price(index, "discount", 0, nights)[0] for nights in (6, 7, 28)] == [100, None, 100]
    for name in "night", "base":
        assert [price(index, name, 0, nights) for nights in (1, 2)] == [(80, 80), (None, None)]


def test_a_calendar_of_base_prices_takes_no_memory_and_outlasts_the_base_price():
    runs = Runs(np.array([0, 2]), np.int32([FIRST, FIRST + 5]), np.array([100.0, 0]))
    export = export_of([home("a", price=100)], prices=runs)
    index = Index.of(export, snapshot_of(export), Clock(TODAY))
    arrays = index.market("Lisbon").arrays
    assert arrays.sketches.nbytes == arrays.price_runs.nbytes == arrays.fees.nbytes == 0
    index.set_listings([home("a", "Porto", price=70)])
    assert price(index, "a", 4, 2) == (85, 170)
