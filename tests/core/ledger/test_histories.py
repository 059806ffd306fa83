"""Events, resends, new exports and sweeps in any order: in doubt, a night stays closed."""

import random
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from coview.core.catalogue.export import BLOCKS, NO_COUNT
from coview.core.days import Horizon, day_of
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.core.ledger.events import clean_event
from coview.core.ledger.first_reads import with_first_reads
from coview.core.ledger.merge import decode, encode, entry_of, merge
from coview.core.ledger.retirement import sweep
from tests.support.catalogue import TODAY, export_of, homes, july
from tests.support.events import book, calendar_of, cancel, nights, prices, restrict, runs_of

DAYS = range(1, 11)
HORIZON = Horizon(day_of(TODAY), len(DAYS))
EMPTY = export_of(homes(1), None)


def stay(chance):
    first = chance.choice(DAYS)
    return first, min(first + chance.randint(1, 4), DAYS.stop)


def days_in(change):
    return {day for day in DAYS if change.check_in <= str(july(day)) < change.check_out}


class History:
    """One home's ledger, through the stored form, and the export that is served."""

    def __init__(self, chance):
        self.chance, self.now, self.records, self.log = chance, 1e9, {}, []
        self.has_as_of, self.has_blocks = chance.random() < 0.7, chance.random() < 0.5
        self.export = None
        self.publish()

    def publish(self):
        chance, blocks = self.chance, None
        self.shown_closed = set(chance.sample(DAYS, 3))
        calendar = calendar_of(1, {0: self.shown_closed}, len(DAYS))
        if self.has_blocks:
            check_in, check_out = stay(chance)
            self.shown_closed |= set(range(check_in, check_out))
            block = {"row": 0, "block_id": chance.choice("AB"), "cancelled": False}
            block |= {"check_in": july(check_in), "check_out": july(check_out)}
            blocks = pa.Table.from_pylist([block], BLOCKS)
        files = replace(EMPTY, calendar=calendar, blocks=blocks)
        if chance.random() < 0.5:
            sold_out = chance.choice(DAYS)
            self.shown_closed.add(sold_out)
            files = replace(
                files,
                units_left=runs_of(1, {0: {sold_out: 0}}, NO_COUNT),
                prices=runs_of(1, {0: {chance.choice(DAYS): 70}}, 0.0),
                carried={"calendar.units_left": [], "calendar.price": []},
            )
        self.read(files)

    def read(self, files):
        read_at = datetime.fromtimestamp(self.now, UTC)
        export = replace(files, read_at=read_at, as_of=read_at if self.has_as_of else None)
        self.export = with_first_reads(replace(export, first_read={}), self.export)
        self.baseline = Baseline(self.export, HORIZON, {"0": 0}.get)

    def send(self, event):
        clean_event(event)
        self.log.append((event, self.now))
        self.write(self.records, entry_of(event, self.now))

    def write(self, records, entry):
        stored = decode(entry.key, records[entry.key])[0] if entry.key in records else []
        records[entry.key] = encode(merge([*stored, entry])).value

    def catalogue(self, records=None):
        catalogue = Catalogue(self.baseline)
        for record in (self.records if records is None else records).items():
            catalogue.note(decode(*record)[0])
        return catalogue

    def prices(self, records=None):
        return self.catalogue(records).prices("0").by_night(HORIZON, 0).tolist()

    def open_days(self, records=None):
        bits = self.catalogue(records).availability("0", self.now).open_nights
        return {day for day in DAYS if bits >> day - 1 & 1}

    def swept(self):
        kept = {
            key: sweep(self.baseline, decode(key, value)[0], self.now)[0]
            for key, value in self.records.items()
        }
        return {key: encode(entries).value for key, entries in kept.items() if entries}

    def must_be_closed(self):
        """The nights of events that win their key, close, and were last logged after the cut."""
        closed = set()
        for event, logged_at in self.log:
            newer = [other for other, _ in self.log if other.revision > event.revision]
            if logged_at < self.baseline.cut:
                continue
            if event.HasField("nights") and not event.nights.open:
                closed |= days_in(event.nights).difference(*(days_in(e.nights) for e in newer))
            elif event.HasField("restrictions") and not event.restrictions.units_left:
                overruled = (days_in(other.restrictions) for other in newer)
                closed |= days_in(event.restrictions).difference(*overruled)
            elif all(other.block.block_id != event.block.block_id for other in newer):
                closed |= days_in(event.block)
        return closed

    def has_news(self):
        """Whether an event was first logged after a table of the export."""
        firsts = {event.SerializeToString(): time for event, time in reversed(self.log)}
        moment = self.baseline.calendar_moment
        if self.has_blocks:
            moment = min(moment, self.baseline.blocks_moment)
        return any(time > moment for time in firsts.values())


def new_event(chance):
    revision, block_id = chance.randint(1, 5), chance.choice("AB")
    return chance.choice(
        [
            book(0, block_id, *stay(chance), revision),
            cancel(0, block_id, revision),
            nights(0, *stay(chance), revision, open=chance.random() < 0.6),
            restrict(0, *stay(chance), revision, units_left=chance.choice([0, 5])),
            prices(0, *stay(chance), chance.choice([80, 90]), revision=revision),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_no_order_of_events_resends_and_exports_opens_a_night_in_doubt(seed):
    chance = random.Random(seed)
    for _ in range(40):
        history = History(chance)
        for step in chance.choices(["send", "resend", "export", "rebuild"], [4, 3, 2, 1], k=25):
            history.now += chance.choice([1, 1000, 5000])
            before, prices_before = history.open_days(), history.prices()
            if step == "send":
                history.send(new_event(chance))
            elif step == "resend" and history.log:
                history.send(chance.choice(history.log)[0])
                assert history.open_days() <= before
                assert history.prices() == prices_before
            elif step == "export":
                history.publish()
            elif step == "rebuild" and not history.has_as_of:
                history.read(history.export)
                assert history.open_days() == before
            open_days = history.open_days()
            assert not open_days & history.must_be_closed()
            assert history.has_news() or not open_days & history.shown_closed
        assert history.open_days(history.swept()) == open_days
        assert history.prices(history.swept()) == history.prices()
        shuffled = {}
        for event, logged_at in chance.sample(history.log, len(history.log)):
            history.write(shuffled, entry_of(event, logged_at))
        assert history.prices(shuffled) == history.prices()
        # Equal prices may be held by either of two events.
        assert shuffled | {"p0": None} == history.records | {"p0": None}
