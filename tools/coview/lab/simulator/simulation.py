"""The marketplace, one day at a time."""

import heapq
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.days import Horizon, date_of, day_of
from coview.core.parts import Array
from coview.lab.simulator import browsing, outcomes
from coview.lab.simulator.calendars import DAY, LEAD_IN, REACH, Calendars
from coview.lab.simulator.homes import AMENITIES, make_homes
from coview.lab.simulator.listings import advertise, listing_ids, with_terms
from coview.lab.simulator.markets import make_markets
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.tables import Tables
from coview.lab.simulator.terms import add_terms, nightly_prices
from coview.lab.simulator.travellers import Travellers
from coview.lab.simulator.truth import Truth
from coview.v1.similar_pb2 import GetSimilarListingsRequest, GetSimilarListingsResponse, Trip

_BATCH = 500_000
_NO_SLOTS = np.zeros(0, np.int32)
# From Thursday, as day 0 was one.
_WEEK = np.array([1.0, 0.9, 0.85, 1.1, 1.1, 1.05, 1.0])


class BlockNotice(NamedTuple):
    listing_id: str
    block_id: str
    check_in: date
    check_out: date
    kind: str  # booking or host
    cancelled: bool
    at: datetime


# The strip on a page opened at some moment, or None for a page without one.
StripFunction = Callable[[GetSimilarListingsRequest, datetime], GetSimilarListingsResponse | None]
BlockListener = Callable[[BlockNotice], None]


class Simulation:
    """The `settings.days` days before `today`. Nothing happens until `run` is iterated."""

    def __init__(self, settings: SimulationSettings, today: date) -> None:
        self.settings = settings
        # Inside, days and seconds count from the origin, and so fit in small integers.
        self._origin = day_of(today) - settings.days - LEAD_IN
        self._day, self._end = LEAD_IN, LEAD_IN + settings.days
        rng = np.random.default_rng([settings.seed])
        self._markets = make_markets(settings.listings, rng)
        self._homes = homes = make_homes(self._markets, self._origin + LEAD_IN, day_of(today), rng)
        if settings.world == "full":
            add_terms(self._markets, homes, np.random.default_rng([settings.seed, 2]))
        self._travellers = Travellers(self._markets, homes, settings, self._origin, rng)
        self._calendars = Calendars(self._markets, homes, self._origin, settings.days)
        for day in range(LEAD_IN):
            self._calendars.close_some(day, rng)
        traffic = np.cumsum(_WEEK[(self._origin + np.arange(LEAD_IN, self._end)) % 7])
        self._sessions = np.diff((traffic / traffic[-1] * settings.sessions).round(), prepend=0)
        self._world = browsing.World(
            facts=homes.facts,
            traits=homes.traits,
            maps=homes.maps,
            district_starts=homes.district_starts,
            taken=self._calendars.taken,
            rooms=self._calendars.rooms,
            gumbel=rng.gumbel(-np.euler_gamma, 1, 4096),
            origin=self._origin,
            shown=np.zeros(0, browsing.ACT),
            shown_count=np.zeros(1, np.int64),
        )
        self._ids = listing_ids(homes, np.arange(len(homes)))
        self._tables = Tables(self._ids, self._origin, search_results=settings.logs_search_results)
        self._reviews = [np.zeros(0, outcomes.REVIEW)]
        self.truth = Truth(self._markets, homes, self._travellers)

    @property
    def today(self) -> date:
        """The day being simulated, or else the next one to be."""
        return date_of(self._origin + self._day)

    def run(
        self,
        days: int | None = None,
        strip: StripFunction | None = None,
        on_block: BlockListener | None = None,
    ) -> Iterator[pa.Table]:
        """Simulate the next days (by default all), and yield each one's interactions.

        `strip` is asked on every page view and `on_block` is told of every change to a
        calendar, all in the order of time.
        """
        for _ in range(self._end - self._day)[:days]:
            interactions = self._run_day(strip, on_block)
            self._day += 1
            yield interactions

    def listings(self) -> Iterator[pa.Table]:
        """The whole catalogue, in batches. A listing that is still to open is under a block."""
        for start in range(0, len(self._homes), _BATCH):
            rows = np.arange(start, min(start + _BATCH, len(self._homes)))
            table = advertise(self._markets, self._homes, rows)
            yield with_terms(table, self._homes, rows) if self.settings.world == "full" else table

    def calendar(self) -> Iterator[pa.Table]:
        """Each home's price for every night that a traveller could ask for, in batches."""
        days = np.arange(LEAD_IN, self._end + REACH)
        size = _BATCH // len(days)
        for start in range(0, len(self._homes), size):
            rows = np.arange(start, min(start + size, len(self._homes)))
            prices = nightly_prices(self._markets, self._homes, rows, self._origin + days)
            yield self._tables.calendar(rows, days, prices)

    def blocks(self) -> Iterator[pa.Table]:
        """Every block so far, in batches."""
        for first, blocks in self._calendars.history(_BATCH):
            yield self._tables.blocks(first, blocks, self._day * DAY)

    def reviews(self) -> pa.Table:
        """The scores given so far, from 1 to 5."""
        reviews = np.concatenate(self._reviews)
        reviews = reviews[reviews["day"] < self._day]
        return self._tables.reviews(reviews["row"], reviews["day"], reviews["score"])

    def open_nights(self, listing_id: str, horizon: Horizon) -> int:
        """A listing's true calendar just now, with the horizon's first day as bit 0."""
        words = self._calendars.taken[:, self.truth.rows([listing_id])[0]]
        taken = int.from_bytes(words.tobytes(), "little") >> horizon.first_day - self._origin
        return ~taken & (1 << horizon.nights) - 1

    def typical_requests(self, count: int) -> list[GetSimilarListingsRequest]:
        """Dated requests like today's, spread over the markets as traffic is."""
        rng = np.random.default_rng([self.settings.seed, self._day, count])
        visitors = rng.integers(self._travellers.count, size=8 * count + 64)
        trips = self._travellers.plan(visitors, self._day, rng)[:count]
        sizes, market = self._markets.sizes, trips["market"]
        trips["current"] = (sizes.cumsum() - sizes)[market] + rng.integers(sizes[market])
        trips["dated"] = True
        return [self._request(trip, []) for trip in trips]

    def _run_day(self, strip: StripFunction | None, on_block: BlockListener | None) -> pa.Table:
        day, calendars = self._day, self._calendars
        # Separate streams, so that what a strip changes in one leaves the others as they were.
        hosts, arrivals, afterwards = np.random.default_rng([self.settings.seed, 1, day]).spawn(3)
        lifted = calendars.lift(day)
        first, closed = calendars.close_some(day, hosts)
        if on_block:
            for number, block in lifted:
                on_block(self._change(number, block, cancelled=True))
            for number, block in enumerate(closed, first):
                on_block(self._change(number, block))

        visits = self._travellers.arrive(day, int(self._sessions[day - LEAD_IN]), arrivals)
        most_views = np.where(visits["ready"], browsing.MOST_VIEWS, visits["patience"])
        acts = np.empty(2 * int(most_views.sum()) + 3 * len(visits), browsing.ACT)
        clicked: dict[int, str] = {}
        if self.settings.logs_search_results:
            # Room for a search before every view. Pages that are never written take no memory.
            shown = np.zeros(browsing.RESULTS * int(most_views.sum() + len(visits)), browsing.ACT)
            self._world = self._world._replace(shown=shown, shown_count=np.zeros(1, np.int64))
        if strip or on_block:
            acts = acts[: self._browse_in_order(visits, acts, clicked, strip, on_block, afterwards)]
        else:
            # Neighbours in turn, so that the homes they search are still in the cache.
            visits = visits[np.lexsort((visits["x"], visits["y"].astype(int), visits["market"]))]
            cards = np.zeros(browsing.CARDS, browsing.CARD)
            acts = acts[: browsing.browse(self._world, visits, cards, _NO_SLOTS, acts)]
            self._record(visits[visits["booked"]], afterwards)
        self._travellers.leave(visits, day, afterwards)

        crawls = outcomes.crawls(day, len(visits), self._travellers.count, self._homes, arrivals)
        acts = np.concatenate([acts, self._world.shown[: self._world.shown_count[0]]])
        lines = np.concatenate(
            [outcomes.lines(acts, visits, list(clicked)), outcomes.cancels(lifted), crawls]
        )
        lines = lines.take(np.argsort(lines["time"], kind="stable"))
        return self._tables.interactions(lines, list(clicked.values()))

    def _browse_in_order(
        self,
        visits: Array,
        acts: Array,
        clicked: dict[int, str],
        strip: StripFunction | None,
        on_block: BlockListener | None,
        rng: np.random.Generator,
    ) -> int:
        """Interleave the visits page by page. `clicked` gets the request id behind each click."""
        cards = np.zeros((len(visits), browsing.CARDS), browsing.CARD)
        pages = [(time, number, "", _NO_SLOTS) for number, time in enumerate(visits["time"])]
        heapq.heapify(pages)
        count = 0
        while pages:
            time, number, request_id, slots = heapq.heappop(pages)
            visit, act = visits[number], count
            count = browsing.step(self._world, visits, number, cards[number], slots, acts, count)
            if visit["booked"]:
                first, blocks = self._record(visits[number : number + 1], rng)
                if on_block:
                    on_block(self._change(first, blocks[0]))
            if visit["over"]:
                continue
            if acts[act]["slot"] >= 0:
                clicked[act] = request_id
            request_id, slots = "", _NO_SLOTS
            earlier = cards[number, browsing.RESULTS :]["row"][: visit["views"] - 1].tolist()
            if strip and (shown := strip(self._request(visit, earlier), self._moment(time))):
                request_id = shown.request_id
                slots = self.truth.rows([slot.listing_id for slot in shown.listings])
            heapq.heappush(pages, (visit["time"], number, request_id, slots))
        return count

    def _record(self, booked: Array, rng: np.random.Generator) -> tuple[int, Array]:
        blocks, reviews = outcomes.stays(booked, self._homes, rng)
        self._reviews.append(reviews)
        return self._calendars.record(blocks), blocks

    def _request(self, visit: Any, earlier: list[int]) -> GetSimilarListingsRequest:
        trip = Trip()
        if visit["dated"]:
            trip.check_in = self._date(visit["check_in"]).isoformat()
            trip.check_out = self._date(visit["check_out"]).isoformat()
            trip.guests = int(visit["guests"])
            if visit["max_price"]:
                trip.min_price = f"{visit['min_price']:.0f}"
                trip.max_price = f"{visit['max_price']:.0f}"
            if visit["amenities"]:
                trip.amenities.append(list(AMENITIES)[int(visit["amenities"]).bit_length() - 1])
        return GetSimilarListingsRequest(
            anchor_id=self._ids[visit["current"]].as_py(),
            trip=trip,
            session_id=f"{visit['visitor']}-{self.today}",
            visitor_id=str(visit["visitor"]),
            recent_listing_ids=[self._ids[row].as_py() for row in earlier],
        )

    def _change(self, number: int, block: Any, *, cancelled: bool = False) -> BlockNotice:
        return BlockNotice(
            listing_id=self._ids[block["row"]].as_py(),
            block_id=str(number),
            check_in=self._date(block["check_in"]),
            check_out=self._date(block["check_out"]),
            kind="host" if block["visitor"] < 0 else "booking",
            cancelled=cancelled,
            at=self._moment(block["cancelled" if cancelled else "created"]),
        )

    def _date(self, day: int) -> date:
        return date_of(self._origin + int(day))

    def _moment(self, second: int) -> datetime:
        return datetime.fromtimestamp(self._origin * DAY + int(second), UTC)
