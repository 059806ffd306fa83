"""One contract for both stores of the ledger."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest

from coview.core.days import Horizon, day_of
from coview.core.errors import CoviewError, InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.kinds.withholding import release, withholding
from coview.core.ledger.merge import decode, entry_of
from coview.core.ledger.retirement import LOST_UNTIL, surely_retired
from coview.storage.ledger.current import open_ledger
from coview.storage.ledger.ledger import PAGE
from coview.storage.ledger.settings import LedgerSettings
from coview.storage.releases import Store
from tests.support.catalogue import TODAY, export_of, homes
from tests.support.events import book, cancel, delist, nights

EXPORT = export_of(homes(1), as_of=datetime.now(UTC))
BASELINE = Baseline(EXPORT, Horizon(day_of(TODAY), 400), {"0": 0}.get)


@pytest.fixture(params=["sqlite", "redis"])
def connect(request, tmp_path):
    """Each call opens the same ledger again, as another process would."""
    url = request.getfixturevalue("redis_server").url if request.param == "redis" else None
    with ExitStack() as stack:

        def connect(**settings):
            ledger = open_ledger(LedgerSettings(redis=url, **settings), Store(tmp_path))
            return stack.enter_context(ledger)

        connect.url = url
        yield connect


def write(ledger, *events, logged_at=1.0, trace=None):
    return ledger.write([entry_of(event, logged_at) for event in events], trace)


def events_after(ledger, stamp=0, passing=None):
    events = []
    while True:
        page = ledger.read(stamp, passing)
        events += [decode(*change)[0][0].event for change in page.changes]
        if (stamp := page.through) == page.head:
            return events


def test_a_write_takes_a_stamp_and_a_repeat_takes_none(connect):
    one, other = connect(), connect()
    write(one, book("zürich 007", "A", 1, 2), delist(2))
    head = other.read(0).head
    assert write(one, delist(2), delist(2, revision=0)) == [False, True]
    assert other.read(head).head == head
    write(one, cancel("zürich 007", "A"), trace="parent")
    assert events_after(other, head) == [cancel("zürich 007", "A")]
    assert decode(*other.read(head).changes[0])[1] == "parent"
    assert events_after(other) == [delist(2), cancel("zürich 007", "A")]


def test_a_long_ledger_is_read_in_pages(connect):
    events = [delist(number) for number in range(2 * PAGE)]
    write(connect(), *events)
    assert events_after(connect()) == events


def test_racing_writers_lose_nothing(connect):
    def writer(first):
        ledger = connect()
        for day in range(first, 61, 4):
            write(ledger, nights(0, day, day + 1), book(0, str(day), 1, 2))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer, range(1, 5)))
    records = dict(connect().read(0).changes)
    assert len(records) == 61
    assert len(decode("n0", records["n0"])[0]) == 60


def test_a_restart_passes_over_retired_records_unread(connect):
    ledger = connect()
    write(ledger, *(book(0, str(number), 1, 2) for number in range(PAGE + 1)), nights(0, 1, 2))
    write(ledger, delist(1), logged_at=time.time())
    passing = surely_retired(BASELINE), ledger.read(0).head
    write(ledger, delist(2))
    assert events_after(ledger, 0, passing) == [nights(0, 1, 2), delist(1), delist(2)]


def test_a_sweep_deletes_retired_entries_and_leaves_a_mark(connect):
    ledger = connect()
    write(ledger, *(book(0, str(number), 1, 2) for number in range(120)), nights(0, 1, 2))
    write(ledger, delist(1), logged_at=2.5)
    write(ledger, delist(2), logged_at=20.0)
    head = ledger.read(0).head
    list(ledger.sweep(BASELINE, logged_before=10.0))
    assert events_after(ledger) == [nights(0, 1, 2), delist(2)]
    assert ledger.read(head).marks[LOST_UNTIL] == 2.5


def test_a_newer_format_is_refused(connect, request, tmp_path):
    write(connect(), delist(1))
    if connect.url:
        request.getfixturevalue("redis_server").client().hset("coview:local:state", "format", 99)
    else:
        with closing(sqlite3.connect(tmp_path / "ledger" / "ledger.sqlite")) as database:
            database.execute("PRAGMA user_version = 99")
    with pytest.raises(CoviewError, match="newer coview"):
        connect().read(0)


def test_a_kept_message_is_applied_at_its_own_log_time_once_it_can_be_read(connect):
    def read(message):
        if message != b"a booking":
            raise InputError("still unreadable")
        return book(0, "A", 1, 2)

    ledger = connect()
    write(ledger, delist(5))
    ledger.write([withholding("0", 7.0, b"a booking"), withholding("1", 8.0, b"junk")])
    head = ledger.read(0).head
    stamp = ledger.settle(read)
    applied, released = (decode(*change)[0][0] for change in ledger.read(head).changes)
    assert (applied.event, applied.logged_at) == (book(0, "A", 1, 2), 7.0)
    assert released == release(withholding("0", 7.0, b"a booking"))
    assert ledger.settle(read, stamp) == head + 2
