"""How the ledger lies over an export: what is retired, what opens, and what may be deleted."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from coview.core.catalogue.export import INHERIT, StayRules
from coview.core.days import Horizon, day_of
from coview.core.errors import UnavailableError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.core.ledger.events import clean_event
from coview.core.ledger.first_reads import with_first_reads
from coview.core.ledger.kinds.block import BLOCK
from coview.core.ledger.kinds.withholding import release, withholding
from coview.core.ledger.merge import entry_of, merge
from coview.core.ledger.retirement import check_complete, surely_retired, sweep
from tests.support.catalogue import TODAY, export_of, homes, july
from tests.support.events import book, calendar_of, cancel, create, delist, nights

AS_OF = datetime(2027, 7, 1, 12, tzinfo=UTC)
# Log times: before the cut, between the cut and --as-of, and after the export was read.
OLD, RECENT, NEW = (AS_OF.timestamp() + hours * 3600 for hours in (-5, -0.5, 2))
NOW = NEW + 3600
STAY = {15, 16, 17}
BOOKED = [(0, "A", july(15), july(18))]


def baseline_of(blocks=None, closed=None, as_of=AS_OF, **fields):
    """`closed` are the days that the calendar shows closed. None is no calendar."""
    calendar = None if closed is None else calendar_of(1, {0: closed}, length=30)
    read_at = AS_OF + timedelta(minutes=5)
    export = export_of(homes(1), blocks, calendar=calendar, as_of=as_of, read_at=read_at, **fields)
    return Baseline(export, Horizon(day_of(TODAY), 60), {"0": 0}.get)


def records_of(*logged):
    keys = {}
    for event, logged_at in logged:
        clean_event(event)
        entry = entry_of(event, logged_at)
        keys.setdefault(entry.key, []).append(entry)
    return [merge(entries) for entries in keys.values()]


def catalogue_of(baseline, *logged):
    catalogue = Catalogue(baseline)
    for entries in records_of(*logged):
        catalogue.note(entries)
    return catalogue


def closed_days(baseline, *logged, days=30):
    open_nights = catalogue_of(baseline, *logged).availability("0", NOW).open_nights
    return {day for day in range(1, days + 1) if not open_nights >> day - 1 & 1}


@pytest.mark.parametrize(
    ("logged_at", "as_of", "closed"),
    [
        (OLD, AS_OF, set()),
        (RECENT, AS_OF, STAY),
        (math.inf, AS_OF, STAY),
        (OLD, None, STAY),
        (NEW, AS_OF + timedelta(days=1), STAY),
    ],
    ids=["before the cut", "after it", "unlogged", "no as-of", "an as-of in the future"],
)
def test_only_entries_logged_before_the_cut_are_retired(logged_at, as_of, closed):
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    event = book(0, "A", 15, 18, occurred_at=long_ago)
    assert closed_days(baseline_of([], as_of=as_of), (event, logged_at)) == closed


def test_a_resent_older_event_still_loses_to_a_retired_one():
    baseline = baseline_of([], closed=[])
    assert not closed_days(baseline, (cancel(0, "A"), OLD), (book(0, "A", 15, 18), NEW))
    reopened = nights(0, 1, 5, revision=2, open=True)
    assert closed_days(baseline, (reopened, OLD), (nights(0, 3, 7), NEW)) == {5, 6}


@pytest.mark.parametrize("blocks", [[], None])
@pytest.mark.parametrize("event", [book(0, "A", 15, 18), nights(0, 15, 18)])
def test_a_retired_event_closes_its_nights_when_it_is_sent_again(blocks, event):
    baseline = baseline_of(blocks, closed=[])
    assert not closed_days(baseline, (event, OLD))
    assert closed_days(baseline, (event, OLD), (event, NEW)) == STAY
    assert swept(baseline, (event, OLD), (event, NEW))[0]


def test_a_retired_event_opens_nothing_when_it_is_sent_again():
    baseline = baseline_of(BOOKED, closed=[15, 16, 17, 25])
    for event, more in [
        (book(0, "A", 1, 2), {1}),
        (cancel(0, "A"), set()),
        (nights(0, 25, 26, open=True), set()),
    ]:
        assert closed_days(baseline, (event, OLD), (event, NEW)) == STAY | {25} | more


@pytest.mark.parametrize("as_of", [AS_OF, None])
@pytest.mark.parametrize(("logged_at", "closed"), [(RECENT, {16}), (NEW, set())])
def test_a_newer_export_closes_a_night_that_an_event_opened(as_of, logged_at, closed):
    opened = nights(0, 15, 18, open=True), logged_at
    assert closed_days(baseline_of(closed=[16], as_of=as_of), opened) == closed
    booked = baseline_of([(0, "A", july(16), july(17))], as_of=as_of)
    assert closed_days(booked, (cancel(0, "A"), logged_at)) == closed


def test_a_cancellation_with_a_higher_revision_is_newer_than_the_export_whenever_it_came():
    assert not closed_days(baseline_of([(*BOOKED[0], {"revision": 1})]), (cancel(0, "A"), RECENT))


@pytest.mark.parametrize(("closed", "is_lost"), [([16], False), ([16, 20], True)])
def test_with_no_as_of_a_calendar_dates_from_when_its_content_was_first_read(closed, is_lost):
    served = baseline_of(closed=[16], as_of=None).export
    # A new and cheaper listing moves the rows, and is no change to the calendar.
    listings = [*homes(1), *homes(1, prefix="new", price=1.0)]
    later = datetime.fromtimestamp(NOW, UTC)
    export = export_of(listings, None, calendar=calendar_of(2, {1: closed}, 30), read_at=later)
    export = type(export).from_bundle(with_first_reads(export, served).to_bundle())
    baseline = Baseline(export, Horizon(day_of(TODAY), 60), {"0": 1}.get)
    assert (16 in closed_days(baseline, (nights(0, 15, 18, open=True), NEW))) == is_lost


def test_a_listing_is_withheld_until_each_unreadable_message_is_applied():
    catalogue = catalogue_of(baseline_of([]))
    one, other = withholding("0", NEW, b"one"), withholding("0", NEW, b"other")
    for entries in [one], [other], [release(one), one]:
        catalogue.note(merge(entries))
        assert not catalogue.is_offered("0")
    catalogue.note(merge([other, release(other)]))
    assert catalogue.is_offered("0")


@pytest.mark.parametrize(("revision", "closed"), [(4, STAY), (5, set()), (None, set())])
def test_the_export_wins_only_with_a_higher_revision(revision, closed):
    baseline = baseline_of([(*BOOKED[0], {"revision": 5})])
    assert closed_days(baseline, (cancel(0, "A", revision, AS_OF), NEW)) == closed


def test_an_export_retires_only_the_nights_that_its_calendar_tells_of():
    assert closed_days(baseline_of([]), (nights(0, 15, 18), OLD)) == STAY
    assert not closed_days(baseline_of([], closed=[]), (nights(0, 15, 18), OLD))
    beyond = nights(0, 20, 41, open=True), OLD
    assert closed_days(baseline_of(closed=[25]), beyond, days=42) == {25, 41, 42}


def test_an_export_with_no_blocks_keeps_live_holds_and_blocks_that_it_does_not_show_open():
    hold = book(0, "H", 15, 18, kind="hold", expires_at=AS_OF + timedelta(days=1))
    assert closed_days(baseline_of(closed=[]), (hold, OLD)) == STAY
    booking = book(0, "A", 15, 18), OLD
    assert not closed_days(baseline_of(closed=[]), booking)
    assert closed_days(baseline_of(closed=[16]), booking) == STAY


def test_the_blocks_of_one_source_retire_nothing_of_a_source_that_has_none():
    others = {"markets_without_blocks": frozenset({"Lisbon"})}
    baseline = baseline_of([], closed=[], **others)
    hold = book(0, "H", 15, 18, kind="hold", expires_at=AS_OF + timedelta(days=1))
    assert closed_days(baseline, (hold, OLD)) == STAY
    assert BLOCK.letter not in surely_retired(baseline).kinds
    assert len(closed_days(baseline_of([], **others))) == 30


@pytest.mark.parametrize(
    ("blocks", "logged", "closed"),
    [
        (BOOKED, [(cancel(0, "A"), NEW)], {18}),
        (BOOKED, [(book(0, "A", 17, 18, 2), NEW)], {17, 18}),
        (None, [(book(0, "A", 15, 18), OLD), (cancel(0, "A"), NEW)], {18}),
        (None, [(book(0, "A", 15, 18), RECENT), (book(0, "A", 1, 2, 2), NEW)], {1, 18}),
        (None, [(book(0, "A", 15, 18, 1, AS_OF), NEW), (cancel(0, "A"), NEW)], {18}),
        (None, [(book(0, "A", 15, 18), NEW), (cancel(0, "A"), NEW)], STAY | {18}),
        (None, [(book(0, "A", 15, 18), OLD), (cancel(0, "A"), RECENT)], STAY | {18}),
        (None, [(book(0, "A", 15, 18, 2, cancelled=True), NEW)], STAY | {18}),
        ([(*BOOKED[0], {"cancelled": True})], [(cancel(0, "A"), NEW)], STAY | {18}),
        (None, [(nights(0, 16, 19, open=True), NEW)], {15}),
    ],
    ids=[
        "the export's block is cancelled",
        "the export's block shrinks",
        "the ledger's block is cancelled",
        "the ledger's block moves",
        "a block that was told of late",
        "a block made after the export",
        "a block cancelled before the export",
        "a block that was never seen",
        "a block that the export has cancelled",
        "a nights event",
    ],
)
def test_a_closed_night_opens_with_the_block_that_covered_it(blocks, logged, closed):
    assert closed_days(baseline_of(blocks, closed=[15, 16, 17, 18]), *logged) == closed


@pytest.mark.parametrize(("minutes", "closed"), [(10, set()), (-10, STAY)])
def test_a_closed_night_opens_with_a_hold_that_was_live_at_the_time(minutes, closed):
    hold = {"kind": "hold", "expires_at": AS_OF + timedelta(minutes=minutes)}
    assert closed_days(baseline_of([(*BOOKED[0], hold)], closed=STAY)) == closed


def test_stay_rules_of_events_lie_over_those_of_the_export():
    day = day_of(july(0))
    rules = StayRules(np.array([0, 1]), np.array([[day + 10, 5, 9]], np.int32))
    changes = nights(0, 8, 12, open=True, minimum_nights=2), nights(0, 20, 22, open=True)
    catalogue = catalogue_of(baseline_of(closed=[], rules=rules), *((c, NEW) for c in changes))
    runs = catalogue.availability("0", NOW).rules.tolist()
    assert runs == [[day + 8, 2, INHERIT], [day + 10, 2, 9], [day + 12, 5, 9]]


@pytest.mark.parametrize("logged_at", [OLD, NEW])
def test_listings_and_withholdings_last_until_a_cut_passes_them(logged_at):
    catalogue = catalogue_of(baseline_of([]), (create("new"), logged_at), (delist(0), logged_at))
    is_retired = logged_at == OLD
    assert (catalogue.is_offered("0"), catalogue.is_offered("new")) == (is_retired, not is_retired)
    assert bool(catalogue.changed_ids) != is_retired
    catalogue = catalogue_of(baseline_of([]), (create(0, revision=9), NEW))
    catalogue.note([withholding("0", logged_at)])
    assert catalogue.is_offered("0") == is_retired


def swept(baseline, *logged, before=NOW):
    (entries,) = records_of(*logged)
    return sweep(baseline, entries, before)


def test_only_retired_entries_past_the_retention_are_deleted():
    booking = book(0, "A", 15, 18), OLD
    assert not swept(baseline_of(BOOKED), booking)[0]
    assert swept(baseline_of(BOOKED), booking, before=OLD)[0]
    assert swept(baseline_of(closed=STAY), booking)[0]
    assert swept(baseline_of(BOOKED, as_of=None), booking)[0]
    winner, loser, apart = nights(0, 1, 5, 2), nights(0, 3, 7, open=True), nights(0, 20, 22)
    kept, _ = swept(baseline_of(closed=[]), (winner, OLD), (loser, NEW), (apart, OLD))
    assert [entry.event for entry in kept] == [winner, loser]


@pytest.mark.parametrize(
    ("event", "needy", "remedy"),
    [
        (delist(0), {"blocks": [], "as_of": None}, "--as-of"),
        (delist(0), {"blocks": [], "as_of": AS_OF - timedelta(hours=4)}, "--as-of"),
        (nights(0, 15, 18), {"blocks": []}, "--calendar"),
        (book(0, "H", 15, 18, kind="hold"), {"closed": []}, "--blocks"),
        (book(0, "A", 15, 18), {}, "--blocks"),
    ],
)
def test_an_export_that_would_need_a_deleted_entry_is_refused(event, needy, remedy):
    whole = baseline_of([], closed=[])
    _, marks = swept(whole, (event, OLD))
    check_complete(whole, marks)
    with pytest.raises(UnavailableError, match=remedy):
        check_complete(baseline_of(**needy), marks)


def test_nights_that_tie_with_a_retired_event_are_closed_all_the_same():
    logged = (nights(0, 15, 20), OLD), (nights(0, 15, 18), NEW)
    assert closed_days(baseline_of(closed=[]), *logged) == STAY
