"""Order and repetition never matter, and the result is what a plain reading of the rules gives."""

import math

from hypothesis import given, settings
from hypothesis import strategies as st

from coview.core.catalogue.export import INHERIT
from coview.core.days import Horizon, day_of, parse_day
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.core.ledger.events import clean_event
from coview.core.ledger.merge import decode, encode, entry_of, merge
from tests.support.catalogue import TODAY, export_of, homes, july
from tests.support.events import calendar_of, dates, event

HORIZON = Horizon(day_of(TODAY), 12)
EXPORT = export_of(homes(1), [(0, "A", july(2), july(4))], calendar=calendar_of(1, {0: [8]}))
NOW = 1000

stays = st.builds(lambda day, n: dates(day, day + n), st.integers(-1, 12), st.integers(1, 5))
blocks = st.builds(
    lambda stay, **fields: {"block": stay | fields},
    stays,
    block_id=st.sampled_from("AB"),
    cancelled=st.booleans(),
    kind=st.sampled_from(["booking", "hold"]),
    expires_at=st.sampled_from([None, {"seconds": NOW - 1}, {"seconds": NOW + 1}]),
)
nights = st.builds(
    lambda stay, **fields: {"nights": stay | fields},
    stays,
    open=st.booleans(),
    minimum_nights=st.sampled_from([None, 2, 3]),
)
listings = st.sampled_from(
    [{"delist": {}}, *({"listing": {"market": "Lisbon", "price": price}} for price in "12")]
)
amounts = st.sampled_from(["0", "80", "100"])
prices = st.builds(
    lambda day, n, nightly: {
        "prices": dates(day, day + n) | {"nightly": nightly[:n] if nightly[1:] else nightly}
    },
    st.integers(-1, 12),
    st.integers(1, 5),
    st.lists(amounts, min_size=5, max_size=5) | st.lists(amounts, min_size=1, max_size=1),
)
restrictions = st.builds(
    lambda stay, **fields: {"restrictions": stay | fields},
    stays,
    closed_to_arrival=st.booleans(),
    closed_to_departure=st.sampled_from([None, False, True]),
)
updates = st.builds(
    lambda column, amount: {"listing_update": {"set": {column: amount}}},
    st.sampled_from(["price", "cleaning_fee"]),
    amounts,
)
orders = st.tuples(st.sampled_from([None, 0, 1, 2]), st.sampled_from([None, 1, 2])).filter(
    lambda order: order != (None, None)
)
events = st.builds(
    lambda order, change: event(0, order[0], order[1] and {"seconds": order[1]}, **change),
    orders,
    st.one_of(blocks, nights, listings, prices, restrictions, updates),
)


def ledger_of(entries):
    """One at a time, through the stored form."""
    records = {}
    for entry in entries:
        stored = decode(entry.key, records[entry.key])[0] if entry.key in records else []
        records[entry.key] = encode(merge([*stored, entry])).value
    return records


def cleaned(some):
    for one in some:
        clean_event(one)
    return some


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(events, st.sampled_from([1.0, 2.0, math.inf])), max_size=30), st.randoms()
)
def test_order_and_repetition_never_change_the_ledger(logged, random):
    entries = [entry_of(*cleaned([one]), logged_at) for one, logged_at in logged]
    again = entries + random.sample(entries, len(entries) // 2)
    random.shuffle(again)
    one, other = ledger_of(again), ledger_of(entries)
    # Prices are cut down as they come, so equal ones may be held by either of two events.
    assert list(nightly_prices(one)) == list(nightly_prices(other))
    assert one | {"p0": None} == other | {"p0": None}


def catalogue_of(records):
    catalogue = Catalogue(Baseline(EXPORT, HORIZON, {"0": 0}.get))
    for record in records.items():
        catalogue.note(decode(*record)[0])
    return catalogue


def nightly_prices(records):
    return catalogue_of(records).prices("0").by_night(HORIZON, 0)


def order_of(one):
    return (
        one.revision if one.HasField("revision") else -1,
        one.occurred_at.seconds if one.HasField("occurred_at") else -1,
    )


def newest(some):
    return [one for one in some if order_of(one) == max(map(order_of, some))]


def covers(change, day):
    return parse_day(change.check_in, "") <= day_of(july(day)) < parse_day(change.check_out, "")


def expected_night(history, day):
    """Whether a night is open, and its minimum, straight from all the events."""
    setters = newest([e for e in history if e.HasField("nights") and covers(e.nights, day)])
    setter = max(setters, key=lambda e: (not e.nights.open, e.SerializeToString()), default=None)
    is_open = setter.nights.open if setter else day != 8
    for block_id in "AB":
        versions = newest([e for e in history if e.block.block_id == block_id])
        if not versions and block_id == "A" and day in (2, 3):
            is_open = False
        for block in (version.block for version in versions):
            lapsed = block.kind == "hold" and 0 < block.expires_at.seconds <= NOW
            if covers(block, day) and not block.cancelled and not lapsed:
                is_open = False
    return is_open, (setter and setter.nights.minimum_nights) or INHERIT


def expected_price(history, day):
    setters = newest([e for e in history if e.HasField("prices") and covers(e.prices, day)])
    places = [day_of(july(day)) - parse_day(e.prices.check_in, "") for e in setters]
    given = [
        e.prices.nightly[at % len(e.prices.nightly)] for e, at in zip(setters, places, strict=True)
    ]
    return max(map(float, given), default=0)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(events, max_size=24))
def test_the_calendar_is_what_the_rules_say(history):
    records = ledger_of(map(entry_of, cleaned(history)))
    catalogue, nightly = catalogue_of(records), nightly_prices(records)
    found = catalogue.availability("0", NOW)
    open_nights, rules = found.open_nights, found.rules
    for day in range(1, 13):
        assert nightly[day - 1] == expected_price(history, day)
        for name in "closed_to_arrival", "closed_to_departure":
            setters = [e for e in history if e.restrictions.HasField(name)]
            setters = newest([e for e in setters if covers(e.restrictions, day)])
            is_closed = any(getattr(e.restrictions, name) for e in setters)
            assert getattr(found, name) >> day - 1 & 1 == is_closed
        minimums = [INHERIT] + [run[1] for run in rules if run[0] <= day_of(july(day))]
        assert (bool(open_nights >> day - 1 & 1), minimums[-1]) == expected_night(history, day)
    fees = [e for e in history if e.listing_update.set.cleaning_fee]
    fees = [float(e.listing_update.set.cleaning_fee) for e in newest(fees)]
    assert catalogue.listing("0").cleaning_fee == max(fees, default=None)
    last = newest([e for e in history if e.HasField("delist") or e.HasField("listing")])
    assert catalogue.is_offered("0") == (not any(e.HasField("delist") for e in last))


def test_a_key_stays_small_however_often_it_changes():
    history = []
    for revision in range(200):
        history += [
            event(0, revision, block={"block_id": "A", **dates(1, 2 + revision)}),
            event(0, revision, nights=dates(1, 9)),
            event(0, revision, listing={"market": "Lisbon"}),
        ]
    records = ledger_of(map(entry_of, history))
    assert sorted(len(decode(*record)[0]) for record in records.items()) == [1, 1, 8]


def test_a_year_of_prices_sent_daily_leaves_one_night_behind_each_day():
    years = [
        event(0, day, prices=dates(day, day + 365) | {"nightly": ["100", "120"] * 182 + ["90"]})
        for day in range(1, 31)
    ]
    (record,) = ledger_of(map(entry_of, years)).values()
    assert len(record) < 3 * years[0].ByteSize()
