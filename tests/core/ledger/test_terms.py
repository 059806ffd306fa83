"""Prices, restrictions, updates and units, as they lie over an export."""

import random

import pytest

from coview.core.catalogue.attributes import BUILT_IN, Attribute
from coview.core.catalogue.export import BASE_PRICE, NO_COUNT
from coview.core.catalogue.listing import listings_table
from coview.core.days import Clock, Horizon, day_of
from coview.core.errors import InputError
from coview.core.index.index import Index
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.core.ledger.events import clean_events
from coview.core.ledger.retirement import surely_retired
from tests.core.ledger.test_retirement import (
    AS_OF,
    NEW,
    NOW,
    OLD,
    RECENT,
    STAY,
    catalogue_of,
    closed_days,
    swept,
)
from tests.support.catalogue import TODAY, export_of, home, july, snapshot_of
from tests.support.events import (
    book,
    calendar_of,
    cancel,
    create,
    delist,
    prices,
    restrict,
    runs_of,
    update,
)

HORIZON = Horizon(day_of(TODAY), 40)
ATTRIBUTES = BUILT_IN | {"beds": Attribute("beds", "number"), "views": Attribute("views", "set")}


def baseline_of(columns=None, blocks=(), closed=(), carried=(), **fields):
    """One listing, with a calendar of 30 nights."""
    listing = home(0, **columns or {})
    fields |= {"carried": {name: [] for name in carried}, "attributes": ATTRIBUTES}
    fields |= {"calendar": calendar_of(1, {0: closed}, 30), "as_of": AS_OF, "read_at": AS_OF}
    export = export_of([listing], blocks, **fields)
    object.__setattr__(export, "listings", listings_table([listing], ATTRIBUTES))
    return Baseline(export, HORIZON, {"0": 0}.get)


def nightly(baseline, *logged):
    by_night = catalogue_of(baseline, *logged).prices("0").by_night(HORIZON, BASE_PRICE)
    return {day: price for day, price in enumerate(by_night, 1) if price}


def test_an_export_retires_prices_only_for_the_column_and_dates_that_it_carries():
    sent = prices(0, 29, 33, 1, 2, 3, 4)
    assert nightly(baseline_of(), (sent, OLD)) == {29: 1, 30: 2, 31: 3, 32: 4}
    assert "p" not in surely_retired(baseline_of()).kinds
    priced = baseline_of(carried=["calendar.price"], prices=runs_of(1, {0: {5: 70, 29: 80}}, 0.0))
    assert nightly(priced, (sent, OLD)) == {5: 70, 29: 80, 31: 3, 32: 4}
    assert nightly(priced, (sent, OLD), (sent, NEW)) == {5: 70, 29: 80, 31: 3, 32: 4}
    assert nightly(priced, (prices(0, 5, 7, 0, 9), RECENT)) == {6: 9, 29: 80}
    assert swept(priced, (sent, OLD))[0]
    assert swept(baseline_of(), (prices(0, 1, 3, 5), OLD))[0]
    assert not swept(priced, (prices(0, 1, 3, 5), OLD))[0]


@pytest.mark.parametrize(
    ("logged", "closed"),
    [
        ([(restrict(0, 4, 7, closed_to_arrival=False), NEW)], set()),
        ([(restrict(0, 4, 7, closed_to_arrival=False), RECENT)], {5}),
        ([(restrict(0, 8, 9, closed_to_arrival=True), RECENT)], {5, 8}),
        ([(restrict(0, 8, 9, closed_to_arrival=True), OLD)], {5}),
        ([(restrict(0, 8, 9, closed_to_arrival=True), when) for when in (OLD, NEW)], {5, 8}),
        ([(restrict(0, 4, 7, closed_to_arrival=False), when) for when in (OLD, NEW)], {5}),
    ],
    ids=["opened", "a newer export closes", "closed", "retired", "resent", "resent opens nothing"],
)
def test_in_doubt_a_date_stays_closed_to_arrival(logged, closed):
    dates = calendar_of(1, {0: set(range(1, 31)) - {5}}, 30)
    baseline = baseline_of(carried=["calendar.closed_to_arrival"], closed_to_arrival=dates)
    bits = catalogue_of(baseline, *logged).availability("0", NOW).closed_to_arrival
    assert {day for day in range(1, 31) if bits >> day - 1 & 1} == closed


def test_a_sweep_keeps_a_restriction_that_overrules_a_kept_one():
    baseline = baseline_of(carried=["calendar.units_left"])
    winner, loser = restrict(0, 1, 5, units_left=1), restrict(0, 3, 7, units_left=9)
    apart, uncarried = restrict(0, 9, 10, units_left=1), restrict(0, 20, 21, closed_to_arrival=True)
    kept, _ = swept(baseline, (winner, OLD), (loser, NEW), (apart, OLD), (uncarried, OLD))
    assert len(kept) == 3 and apart not in [entry.event for entry in kept]


def test_a_listing_stays_open_until_its_blocks_take_every_unit():
    hotel = baseline_of({"identical_units": 3}, [(0, "A", july(15), july(18))])
    again, second = (book(0, "A", 15, 18), RECENT), (book(0, "B", 16, 20), NEW)
    assert not closed_days(hotel, again, second)
    assert closed_days(hotel, again, second, (book(0, "C", 1, 30), NEW)) == {16, 17}
    assert closed_days(hotel, (book(0, "B", 10, 20, units=2), NEW)) == STAY
    assert closed_days(hotel, (book(0, "B", 1, 3, kind="host"), NEW)) == {1, 2}
    assert not closed_days(hotel, (book(0, "B", 1, 3, kind="host", units=1), NEW))
    assert closed_days(hotel, (update(0, identical_units=1), NEW)) == STAY
    assert closed_days(baseline_of({"identical_units": 3}, None), second) == {16, 17, 18, 19}


def test_a_closed_night_opens_only_with_blocks_that_took_every_unit():
    blocks = [(0, "A", july(15), july(18)), (0, "B", july(16), july(17))]
    hotel = baseline_of({"identical_units": 2}, blocks, closed=STAY)
    assert closed_days(hotel, (cancel(0, "A"), NEW)) == {15, 17}


def test_every_block_since_the_cut_counts_against_units_left():
    left = runs_of(1, {0: {15: 2, 16: 1, 17: 0}}, NO_COUNT)
    hotel = baseline_of({"identical_units": 9}, None, (), ["calendar.units_left"], units_left=left)
    assert closed_days(hotel) == {17}
    assert closed_days(hotel, (book(0, "A", 15, 18), OLD)) == {17}
    booked = book(0, "A", 15, 17), RECENT
    assert closed_days(hotel, booked) == {16, 17}
    assert closed_days(hotel, booked, (restrict(0, 15, 18, units_left=1), NEW)) == {15, 16}
    assert closed_days(hotel, booked, (restrict(0, 15, 18, units_left=5), RECENT)) == {16, 17}


@pytest.mark.parametrize("blocks", [[], None])
def test_bookings_close_their_preparation_nights_even_once_the_guest_has_left(blocks):
    baseline = baseline_of({"preparation_nights": 2}, blocks)
    assert closed_days(baseline, (book(0, "A", 15, 18), NEW)) == set(range(13, 20))
    assert closed_days(baseline, (book(0, "A", 15, 18, kind="host"), NEW)) == STAY
    left = [(0, "A", july(-3), july(0))] if blocks is not None else None
    baseline = baseline_of({}, left)
    logged = (book(0, "A", -3, 0), OLD), (update(0, preparation_nights=2), OLD)
    assert closed_days(baseline, *logged) == {1}


def test_the_join_closes_the_same_nights_as_the_ledger():
    chance = random.Random(1)
    homes = [
        home(f"{n:02}", identical_units=chance.choice([None, 2, 3]), preparation_nights=n % 3)
        for n in range(70)
    ]
    blocks = []
    for number in range(500):
        day = chance.randint(-5, 40)
        more = {"kind": chance.choice(["booking", "host"]), "units": chance.choice([None, 1, 2])}
        blocks.append(
            (chance.choice(homes).listing_id, str(number), july(day), july(day + 3), more)
        )
    counts = {n: {chance.randint(1, 30): n % 2} for n in range(0, 70, 3)}
    export = export_of(homes, blocks, units_left=runs_of(70, counts, NO_COUNT))
    index = Index.of(export, snapshot_of(export), Clock(TODAY), HORIZON)
    catalogue = Catalogue(Baseline(export, HORIZON, index.export_row))
    for listing in homes:
        market, row = index.find(listing.listing_id)
        assert market.calendar(row)[0] == catalogue.availability(listing.listing_id, NOW)[0]


def test_a_listing_is_only_repriced_until_another_kind_of_event_changes_it():
    baseline = baseline_of({"price": 90.0})
    repricing, booking = (prices(0, 15, 18, "100"), NEW), (book(0, "A", 15, 18), NEW)
    assert catalogue_of(baseline, repricing).is_only_repriced("0")
    assert not catalogue_of(baseline, repricing, booking).is_only_repriced("0")


def test_each_column_is_its_own_key_and_an_old_producer_erases_no_fee():
    baseline = baseline_of({"price": 90.0, "capacity": 2, "cleaning_fee": 20.0, "name": "Loft"})
    events = [
        update(0, 5, price="100", weekly_discount="0.1"),
        update(0, 2, price="70", capacity=4, clear=["name"]),
    ]
    listing = catalogue_of(baseline, *((one, NEW) for one in events)).listing("0")
    assert listing == home(0, price=100, capacity=4, cleaning_fee=20, weekly_discount=0.1)
    events.append(create(0, revision=3, price="50"))
    listing = catalogue_of(baseline, *((one, NEW) for one in events)).listing("0")
    assert listing == home(0, price=100, cleaning_fee=20, weekly_discount=0.1)


def test_an_export_retires_an_update_only_for_the_columns_that_it_carries():
    baseline = baseline_of({"price": 90.0}, carried=["cleaning_fee"])
    sent = update(0, price="70", capacity=4, cleaning_fee="5", fee_rate="0.1"), OLD
    assert catalogue_of(baseline, sent).listing("0") == home(0, price=90, capacity=4, fee_rate=0.1)
    assert swept(baseline, sent)[0]
    assert not swept(baseline, (update(0, price="70", cleaning_fee="5"), OLD))[0]


def test_active_shares_the_key_of_delist():
    def is_offered(*logged, listing_id="0"):
        return catalogue_of(baseline_of(), *logged).is_offered(listing_id)

    assert not is_offered((delist(0, 2), NEW), (update(0, 3, price="9"), NEW))
    assert is_offered((delist(0, 2), NEW), (update(0, 3, active=True), NEW))
    assert not is_offered((delist(0, 2), NEW), (update(0, 2, active=True), NEW))
    assert not is_offered((delist(0), OLD), (delist(0), NEW))
    waiting = update("new", 2, active=True, market="Lisbon"), NEW
    assert not is_offered(waiting, listing_id="new")
    assert is_offered(waiting, (create("new"), NEW), listing_id="new")


def test_a_listing_that_an_event_creates_has_the_sites_fee_rate():
    logged = (create("a"), NEW), (create("b", fee_rate="0"), NEW)
    catalogue = catalogue_of(baseline_of(fee_rate=0.12), *logged)
    assert [catalogue.listing(one).fee_rate for one in "ab"] == [0.12, 0]


def test_each_attribute_is_its_own_key():
    baseline = baseline_of({"attributes": {"beds": 1.0, "views": ["sea"]}})

    def attributes(*events):
        return catalogue_of(baseline, *((one, NEW) for one in events)).listing("0").attributes

    assert attributes(create(0, attributes={"beds": 3})) == {"beds": 3, "views": ["sea"]}
    assert attributes(update(0, 2, ["views"]), update(0, attributes={"views": ["x"]})) == {
        "beds": 1
    }
    assert attributes(update(0, attributes={"views": None, "later": 1})) == {"beds": 1}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (update(0, attributes={"bed": 2}), "'bed' is not an attribute. Did you mean 'beds'"),
        (create(0, attributes={"beds": "many"}), "attributes.beds must be a number"),
        (update(0, clear=["cleaning_fees"]), "Did you mean 'cleaning_fee'"),
    ],
    ids=["name", "type", "clear"],
)
def test_a_call_with_a_name_that_the_export_does_not_know_is_refused(bad, message):
    with pytest.raises(InputError, match=message):
        clean_events([bad], baseline_of().export)


@pytest.mark.parametrize(
    ("column", "stricter", "looser", "stored"),
    [
        ("booking_window_days", 5, 300, 5),
        ("maximum_nights", 2, 0, 2),
        ("capacity", 2, 4, 2),
        ("check_in_days", ["mon"], ["sat", "sun"], 1),
        ("cleaning_fee", "100", "20", 100),
    ],
)
def test_a_tie_between_updates_goes_to_the_stricter_value(column, stricter, looser, stored):
    logged = [(update(0, **{column: value}), NEW) for value in (stricter, looser)]
    assert catalogue_of(baseline_of(), *logged).value(column, "0") == stored
