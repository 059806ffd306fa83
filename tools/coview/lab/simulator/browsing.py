"""One visit: search, open homes, compare them, and perhaps book the best."""

from typing import Any, NamedTuple

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed, lowest_bit
from coview.core.parts import Array
from coview.lab.simulator.homes import TRAITS
from coview.lab.simulator.nights import is_free, occupy

KINDS = ("view", "save", "dislike", "book", "cancel", "shown")
VIEW, SAVE, DISLIKE, BOOK, CANCEL, SHOWN = range(len(KINDS))
MOST_VIEWS = 50
RESULTS = 24
_VIEWS_FOR_SEARCH = 7
_GONE = -1e9

VISIT = np.dtype(
    [
        # The trip, which lasts from one visit to the next.
        ("whim", "u8"),  # seeds this trip's own liking for each home
        ("visitor", "i4"),
        ("ideal", "i4"),  # the home that stands for the taste
        ("last_stay", "i4"),  # and the one that has coloured it since
        ("market", "i4"),
        ("x", "f4"),
        ("y", "f4"),
        ("budget", "f4"),
        ("min_price", "f4"),
        ("max_price", "f4"),  # 0 once the traveller has dropped the filters
        ("amenities", "u4"),
        ("check_in", "i2"),
        ("check_out", "i2"),
        ("guests", "i2"),
        ("premium", "f4"),  # how much dearer than usual those nights are
        ("fee_weight", "f4"),  # how much a fee for the whole stay is felt
        ("saturdays", "?"),  # the stay runs from one Saturday to another
        ("best", "i4"),  # the favourite among the bookable homes seen
        ("best_appeal", "f4"),
        # This visit.
        ("luck", "u8"),
        ("time", "i4"),
        ("current", "i4"),
        ("views", "i4"),
        ("patience", "i4"),
        ("bar", "f4"),  # the least appeal worth booking
        ("dated", "?"),  # the dates were entered, and not just kept in mind
        ("ready", "?"),  # came meaning to book
        ("booked", "?"),
        ("over", "?"),
    ],
    align=True,
)
# What a visit has before it: the page of search results, and then the homes it has opened.
CARD = np.dtype([("row", "i4"), ("pull", "f4"), ("x", "f4"), ("y", "f4")])
CARDS = RESULTS + MOST_VIEWS + 1
ACT = np.dtype([("time", "i4"), ("visit", "i4"), ("row", "i4"), ("kind", "i1"), ("slot", "i1")])


class World(NamedTuple):
    facts: Array
    traits: Array
    maps: Array
    district_starts: Array
    taken: Array
    rooms: Array
    gumbel: Array  # 4,096 draws, since a logarithm for each glance would be most of the work
    origin: int
    shown: Array  # ACT: the search results of the day, or no room if they are not logged
    shown_count: Array


@kernel()
def _mix(value: Any) -> Any:
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((value ^ value >> np.uint64(31)) >> np.uint64(11))


@kernel()
def _draw(visit: Any) -> Any:
    """53 random bits. Each visit has its own stream, so that a strip changes no other's luck."""
    visit.luck += np.uint64(0x9E3779B97F4A7C15)
    return _mix(visit.luck)


@kernel()
def _chance(visit: Any) -> Any:
    return _draw(visit) / 2.0**53


@kernel(forceinline=True)
def _nightly_price(home: Any, visit: Any) -> Any:
    price = home.price + home.price * home.price_swing * visit.premium
    return price - price * home.weekly_discount * np.float32(visit.check_out - visit.check_in >= 7)


@kernel(fastmath=True, forceinline=True)
def appeal(facts: Array, traits: Array, visit: Any, row: int) -> Any:
    """How good a home is for this trip. 0 is about what it takes to win over the undecided."""
    home, unlike = facts[row], 0.0
    for trait in range(TRAITS):
        wanted = 0.7 * traits[visit.ideal, trait] + 0.3 * traits[visit.last_stay, trait]
        unlike += (traits[row, trait] - wanted) ** 2
    far = min(np.sqrt((home.x - visit.x) ** 2 + (home.y - visit.y) ** 2), 4.0)
    price = _nightly_price(home, visit)
    off_budget = abs(price - visit.budget) / min(price, visit.budget)
    off_budget += visit.fee_weight * home.cleaning_fee / price
    spare = home.capacity - visit.guests
    wrong_size = 0.15 * spare if spare >= 0 else 3.0
    whim = _mix(visit.whim + np.uint64(row)) / 2.0**53 - 0.5
    return 2.6 + home.quality - 0.3 * unlike - far - 2 * off_budget - wrong_size + 1.5 * whim


@kernel()
def can_book(facts: Array, taken: Array, visit: Any, row: int) -> bool:
    home, nights = facts[row], visit.check_out - visit.check_in
    if home.capacity < visit.guests or not home.minimum_nights <= nights <= home.maximum_nights:
        return False
    if home.saturdays_only and not visit.saturdays:
        return False
    return is_free(taken, row, visit.check_in, visit.check_out)


@kernel()
def _staleness(visit: Any, cards: Array, row: int) -> float:
    """What a card's pull loses for having been opened on this visit already."""
    lost = 0.0
    for seen in range(visit.views):
        lost += 3.0 * (cards[RESULTS + seen].row == row)
    return lost


@kernel(forceinline=True)
def _fitting(facts: Array, visit: Any, start: int, stop: int, today: int) -> Any:
    """A bit for each row that suits the party and the filters. Branches here would be guesswork."""
    bits = np.uint64(0)
    for row in range(start, stop):
        home = facts[np.uint64(row)]
        price = _nightly_price(home, visit) if visit.dated else home.price
        fits = (price >= visit.min_price) & (price <= visit.max_price)
        fits &= home.amenities & visit.amenities == visit.amenities
        fits |= visit.max_price == 0
        fits &= (home.capacity >= visit.guests) & (home.listed <= today)
        bits |= np.uint64(fits) << np.uint64(row - start)
    return bits


@kernel(forceinline=True)
def _glance(world: World, visit: Any, row: int) -> Any:
    """The pull of a search result. What the site ranks low mostly goes unnoticed."""
    facts, gumbel, luck = world.facts, world.gumbel, _draw(visit)
    if 1.5 * facts[row].prominence < gumbel[luck & 4095] - gumbel[luck >> 12 & 4095]:
        return _GONE
    if visit.dated and not can_book(facts, world.taken, visit, row):
        return _GONE
    return appeal(facts, world.traits, visit, row) + 0.5 * gumbel[luck >> 24 & 4095]


@kernel(forceinline=True)
def _weakest(cards: Array, weakest: int) -> int:
    least = cards[weakest].pull
    for place in range(RESULTS):
        weakest = place if cards[place].pull < least else weakest
        least = min(least, cards[place].pull)
    return weakest


@kernel()
def _search(world: World, visit: Any, cards: Array, market: int) -> None:
    """Fill the page with the most striking homes of the four districts around the spot."""
    facts, maps, starts, origin = world.facts, world.maps, world.district_starts, world.origin
    first, side = maps[market].first_district, maps[market].side
    left, low = max(0, min(int(visit.x - 0.5), side - 2)), max(0, min(int(visit.y - 0.5), side - 2))
    today, found, weakest = origin + visit.time // 86_400, 0, 0
    for place in range(RESULTS):
        cards[place].pull = _GONE
    while True:
        for line in range(low, min(low + 2, side)):
            district = first + line * side + left
            stop = starts[district + min(2, side)]
            for start in range(starts[district], stop, 64):
                fitting = _fitting(facts, visit, start, min(start + 64, stop), today)
                while fitting:
                    row = start + lowest_bit(fitting)
                    fitting &= fitting - np.uint64(1)
                    pull = _glance(world, visit, row)
                    if pull > cards[weakest].pull:
                        pull -= _staleness(visit, cards, row)
                    if pull > cards[weakest].pull:
                        card, home = cards[weakest], facts[row]
                        card.row, card.pull, card.x, card.y = row, pull, home.x, home.y
                        found += 1
                        weakest = found if found < RESULTS else _weakest(cards, found % RESULTS)
        if found >= 4 or visit.max_price == 0:
            return
        # Too few results: the traveller drops the filters on price and amenities.
        visit.min_price = visit.max_price = visit.amenities = found = weakest = 0


@kernel()
def _log_results(world: World, visit: Any, number: int, cards: Array) -> None:
    for place in range(RESULTS):
        if cards[place].pull > _GONE:
            act = world.shown[world.shown_count[0]]
            act.time, act.visit, act.row, act.kind = visit.time - 1, number, cards[place].row, SHOWN
            world.shown_count[0] += 1


@kernel()
def _next_home(
    world: World, visit: Any, number: int, cards: Array, slots: Array
) -> tuple[int, int]:
    """The home opened next (-1 for none), and the slot of the strip that led to it (or -1)."""
    facts, traits, maps, starts = world.facts, world.traits, world.maps, world.district_starts
    taken, gumbel, origin = world.taken, world.gumbel, world.origin
    luck, current, town = _chance(visit), visit.current, maps[visit.market]
    next_door = current >= 0 and luck < 0.012
    if next_door or visit.views % _VIEWS_FOR_SEARCH == 0:
        _search(world, visit, cards, town.neighbour if next_door else visit.market)
        if len(world.shown):
            _log_results(world, visit, number, cards)
    if current < 0 and visit.best >= 0 and luck < 0.5:
        return visit.best, -1  # Back for another look, though it may have gone since.
    if current < 0 and (luck > 0.88 or cards[0].pull == _GONE):
        # A link from elsewhere, which knows nothing of the dates.
        district = town.first_district + int(visit.y) % town.side * town.side
        district += int(visit.x) % town.side
        row = starts[district] + _draw(visit) % max(1, starts[district + 1] - starts[district])
        if row < starts[district + 1] and facts[row].listed <= origin + visit.time // 86_400:
            return row, -1
    if current >= 0 and luck > 0.9 and visit.best >= 0 and visit.best != current:
        return visit.best, -1

    # Travellers look around widely at first, and grow choosier.
    noise = 0.6 + 1.2 / (1 + 0.4 * visit.views)
    x, y = (facts[current].x, facts[current].y) if current >= 0 else (visit.x, visit.y)
    chosen, slot, strongest = -1, -1, -12.0
    put_off = current >= 0 and visit.dated and not can_book(facts, taken, visit, current)
    # A page that is sold out sends some of the undecided away, unless its strip holds them.
    if put_off and visit.bar > -np.inf and _chance(visit) < 0.4:
        strongest = -2.0
    else:
        for place in range(RESULTS):
            card = cards[place]
            # On the map, the pins next to the last one are opened first.
            pull = card.pull - 0.6 * (abs(card.x - x) + abs(card.y - y))
            pull += noise * gumbel[_draw(visit) & 4095]
            if pull > strongest:
                chosen, strongest = card.row, pull
    for place in range(len(slots)):
        row = slots[place]
        if _chance(visit) < 0.6 / (1 + 0.3 * place):  # Later slots are less often looked at.
            pull = appeal(facts, traits, visit, row) + 0.8 * gumbel[_draw(visit) & 4095]
            pull -= _staleness(visit, cards, row)
            # Nobody came for the strip, so a card must catch the eye as well as beat the search.
            if pull > max(strongest, -1.0):
                chosen, slot, strongest = row, place, pull
    return chosen, slot


@kernel()
def step(
    world: World, visits: Array, number: int, cards: Array, slots: Array, acts: Array, count: int
) -> int:
    """Do what a visit does next, given the strip on its page. Appends up to two acts."""
    visit, facts, taken = visits[number], world.facts, world.taken
    row, slot, kind = -1, -1, VIEW
    # Those who will book whatever they find look on until something is free.
    needs_a_bed = visit.ready and visit.bar == -np.inf and visit.best < 0
    if visit.views < (MOST_VIEWS if needs_a_bed else visit.patience):
        row, slot = _next_home(world, visit, number, cards, slots)
    if row < 0:
        visit.patience, row = 0, visit.best
        keen = visit.ready and row >= 0 and visit.best_appeal > visit.bar
        if not (keen and can_book(facts, taken, visit, row)):
            visit.over = True
            return count
        if row == visit.current:
            occupy(taken, world.rooms, facts[row], row, visit.check_in, visit.check_out, 1)
            kind, visit.booked, visit.over = BOOK, True, True
    act = acts[count]
    act.time, act.visit, act.row, act.kind, act.slot = visit.time, number, row, kind, slot
    if kind == BOOK:
        return count + 1

    liking, first_look = appeal(facts, world.traits, visit, row), row != visit.best
    if not can_book(facts, taken, visit, row):
        visit.best = visit.best if first_look else -1
    elif visit.best < 0 or liking > visit.best_appeal:
        visit.best, visit.best_appeal = row, liking
    for place in range(RESULTS):
        if cards[place].row == row:
            cards[place].pull = _GONE
    cards[RESULTS + visit.views].row = visit.current = row
    visit.views += 1
    luck = _chance(visit)
    saves, dislikes = luck < 0.3 / (1 + np.exp(-1.5 * liking)), liking < -4 and luck > 0.96
    if first_look and (saves or dislikes):
        count += 1
        act = acts[count]
        act.time, act.visit, act.row, act.slot = visit.time + 4, number, row, -1
        act.kind = SAVE if saves else DISLIKE
    visit.time += 8 + int(_chance(visit) ** 2 * (170 if liking > -2 else 60))
    return count + 1


@kernel(nogil=True)
def browse(world: World, visits: Array, cards: Array, no_slots: Array, acts: Array) -> int:
    """Run visits to their ends, on a site with no strip."""
    # Counting references to these arrays at every glance would take longer than the browsing.
    world, visits, cards, no_slots = borrowed((world, visits, cards, no_slots))
    count: Any = np.int64(0)  # A literal 0 would compile `step` twice.
    for number in range(len(visits)):
        while not visits[number].over:
            count = step(world, visits, number, cards, no_slots, acts, count)
    return int(count)
