"""The index: an export joined to a snapshot, and changed in place by events."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.export import Export
from coview.core.catalogue.listing import COLUMNS, Listing, listing_at, listings_table
from coview.core.days import Clock, Horizon
from coview.core.errors import NotFoundError
from coview.core.index.atlas import Atlas
from coview.core.index.clusters import TwinClusters, is_same_home
from coview.core.index.ids import MISSING
from coview.core.index.join import Joined, join, learned
from coview.core.index.layout import NO_PRICE, Arrays, Size, line_bytes
from coview.core.index.market import Market, Profile, room_for
from coview.core.index.masks import NO_ROWS
from coview.core.index.viewed import gather
from coview.core.index.writing import encode
from coview.core.model.session.model import SessionModels
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array, Bundle
from coview.core.pauses import pause

# A listing's vector rests on these, and on the attributes that are declared for similarity.
_DESCRIBING = [name for name, column in COLUMNS.items() if column.since == 1]


class PlacedListings(NamedTuple):
    listings: Sequence[Listing]
    # Each as it was, if the index had it.
    before: Sequence[Listing | None]
    vectors: Array
    facts: Array
    entries: Array


class Index:
    """Any number of threads may read while one writes. Each write is seen whole or not at all."""

    def __init__(
        self,
        export: Export,
        snapshot: Snapshot,
        joined: Bundle,
        clock: Clock,
        export_version: str = "",
        snapshot_version: str = "",
    ) -> None:
        self.export, self.snapshot, self.clock = export, snapshot, clock
        self.export_version, self.snapshot_version = export_version, snapshot_version
        self._joined = Joined(joined, export, snapshot, clock)
        self.horizon = self._joined.horizon
        self.attributes = self._joined.attributes
        self.links = self._joined.links
        self.session_models = SessionModels.kept_in(snapshot)
        self._ids = self._joined.ids
        self._firsts = [profile.first for profile in self._joined.profiles]
        self._numbers = {
            profile.name: number for number, profile in enumerate(self._joined.profiles)
        }
        self._markets: dict[str, Market] = {}
        self._names = sorted(self._numbers)
        # As in the files, "LISBON" is the market "Lisbon".
        self._spellings = {name.lower(): name for name in self._names}
        # Listings that events have put in a row other than the export's.
        self._placed: dict[str, tuple[Market, int]] = {}
        self._changed: dict[str, Listing] = {}
        self._repriced: set[str] = set()
        self._clusters = TwinClusters(export)
        self._founded: list[Market] = []
        self._atlas: Atlas | None = None

    @classmethod
    def of(
        cls, export: Export, snapshot: Snapshot, clock: Clock, horizon: Horizon | None = None
    ) -> "Index":
        """Join in memory."""
        joined = join(export, snapshot, clock, horizon or clock.horizon(400))
        return cls(export, snapshot, joined, clock)

    def __contains__(self, listing_id: str) -> bool:
        return listing_id in self._placed or self._ids.row(listing_id) != MISSING

    def __len__(self) -> int:
        added = sum(self.export_row(listing_id) is None for listing_id in list(self._placed))
        return int(self.export.listings.num_rows) + added

    def listing_ids(self) -> list[str]:
        added = [one for one in list(self._placed) if self.export_row(one) is None]
        return [*self.export.listings["listing_id"].to_pylist(), *added]

    def export_row(self, listing_id: str) -> int | None:
        row = self._ids.row(listing_id)
        return None if row == MISSING else row

    def export_rows(self, listing_ids: Sequence[str]) -> Array:
        """MISSING for those that the export lacks."""
        return self._ids.rows(listing_ids, 0, len(self.export.founders))

    def exported_markets(self, listing_ids: Sequence[str]) -> list[str]:
        """The market of each in the export, or "" if the export lacks it."""
        profiles, firsts = self._joined.profiles, self._firsts
        return [
            "" if row == MISSING else profiles[bisect_right(firsts, row) - 1].name
            for row in self.export_rows(listing_ids).tolist()
        ]

    def find(self, listing_id: str) -> tuple[Market, int]:
        """A listing's market and its row there."""
        if listing_id in self._placed:
            return self._placed[listing_id]
        row = self._ids.row(listing_id)
        if row == MISSING:
            raise NotFoundError(
                f"no listing has the id {listing_id[:300]!r}", code="unknown_listing"
            )
        profile = self._joined.profiles[bisect_right(self._firsts, row) - 1]
        return self._markets.get(profile.name) or self.market(profile.name), row - profile.first

    def rows_in(self, market: Market, listing_ids: Sequence[str]) -> Array:
        """The rows of those listings that are in a market, in the order given."""
        if not listing_ids:
            return NO_ROWS
        rows = self._ids.rows(listing_ids, market.profile.first, market.profile.exported)
        if self._placed and not self._placed.keys().isdisjoint(listing_ids):
            for place, listing_id in enumerate(listing_ids):
                if found := self._placed.get(listing_id):
                    rows[place] = found[1] if found[0] is market else MISSING
        known: Array = rows[rows != MISSING]
        return known

    def locate(self, listing_ids: Sequence[str]) -> dict[Market, tuple[Array, Array]]:
        """For each market that has some of these listings: their places in the list, and rows."""
        rows = self.export_rows(listing_ids).tolist()
        found: dict[Market, tuple[list[int], list[int]]] = {}
        placed, first, stop = self._placed, 0, 0
        # In the export's order, so that each market is looked up once.
        for place in sorted(range(len(rows)), key=rows.__getitem__):
            if placed and listing_ids[place] in placed:
                market, row = placed[listing_ids[place]]
                found.setdefault(market, ([], []))[0].append(place)
                found[market][1].append(row)
            elif (row := rows[place]) != MISSING:
                if row >= stop:
                    profile = self._joined.profiles[bisect_right(self._firsts, row) - 1]
                    first, stop = profile.first, profile.first + profile.exported
                    places, own = found.setdefault(self.market(profile.name), ([], []))
                places.append(place)
                own.append(row - first)
        return {key: (np.array(at), np.array(own, np.int32)) for key, (at, own) in found.items()}

    def viewed(self, market: Market, listing_ids: Sequence[str]) -> tuple[Array, Array]:
        """Each listing's row in a market or MISSING, and its line from whichever it is in."""
        export_rows = self.export_rows(listing_ids)
        rows, lines = gather(market.columns, self._joined.all_lines, export_rows)
        if self._placed and not self._placed.keys().isdisjoint(listing_ids):
            for place, listing_id in enumerate(listing_ids):
                if listing_id in self._placed:
                    home, row = self._placed[listing_id]
                    rows[place] = row if home is market else MISSING
                    lines[place] = home.arrays.lines[row]
        return rows, lines

    @property
    def atlas(self) -> Atlas:
        """Drawn when first asked for, and again once an event has founded a market."""
        founded, atlas = self._founded, self._atlas
        if atlas is None or len(atlas.markets) < len(self._numbers) + len(founded):
            markets = [*map(self.market, self._numbers), *founded]
            atlas = self._atlas = Atlas(markets, self.snapshot, atlas)
        return atlas

    def market_names(self) -> list[str]:
        return self._names.copy()

    def market(self, name: str) -> Market:
        """Markets are opened when first asked for, so that start-up does not grow with them."""
        if name not in self._markets and name not in self._numbers:
            if name.lower() not in self._spellings:
                raise NotFoundError(
                    f"no listing is in the market {name[:300]!r}", code="unknown_market"
                )
            name = self._spellings[name.lower()]
        if name not in self._markets:
            self._markets.setdefault(name, self._joined.market(self._numbers[name]))
        return self._markets[name]

    def listing(self, listing_id: str) -> Listing:
        if listing_id in self._changed:
            return self._changed[listing_id]
        market, row = self.find(listing_id)
        return listing_at(self.export.listings, market.profile.first + row)

    def changed_listing(self, listing_id: str) -> Listing | None:
        return self._changed.get(listing_id)

    def changed_listings(self) -> list[Listing]:
        """Those that events have created or replaced."""
        return list(self._changed.values())

    def set_offered(self, listing_id: str, offered: bool) -> None:
        market, row = self.find(listing_id)
        market.set_offered(row, offered)

    def set_calendar(
        self,
        listing_id: str,
        open_nights: int,
        rules: Array,
        closed_to_arrival: int = 0,
        closed_to_departure: int = 0,
    ) -> None:
        """Bit 0 of each number is the horizon's first day. `rules` are runs of StayRules."""
        market, row = self.find(listing_id)
        market.set_calendar(row, open_nights, rules, (closed_to_arrival, closed_to_departure))

    def set_prices(self, listing_id: str, days: Array, values: Array) -> None:
        """Replace all of a listing's nightly prices, with runs such as `Export.prices` has."""
        market, row = self.find(listing_id)
        if market.arrays.prices[row] == NO_PRICE and len(days):
            market.facts["currency"][row] = market.currency_code(self.listing(listing_id).currency)
        market.set_prices(row, np.array(days, np.int32), np.array(values, np.float64))
        self._repriced.add(listing_id)

    def set_listings(self, listings: Sequence[Listing]) -> None:
        """Create or replace listings. A new one has no open night; others keep theirs."""
        self.write_listings(self.place_listings(listings))

    def place_listings(self, listings: Sequence[Listing]) -> PlacedListings:
        """The slow half of `set_listings`. Other listings' dates may be set meanwhile."""
        listings = [self._with_market_defaults(listing) for listing in listings]
        table = listings_table(listings, self.export.attributes)
        facts, entries = encode(table)
        snapshot_rows = np.array([self._learned_row(listing) for listing in listings], np.int32)
        vectors = learned(self.snapshot, table, snapshot_rows, facts, entries)
        pause()
        before = [
            self.listing(one.listing_id) if one.listing_id in self else None for one in listings
        ]
        facts["cluster"] = self._twin_clusters(listings, before)
        return PlacedListings(listings, before, vectors, facts, entries)

    def write_listings(self, placed: PlacedListings) -> None:
        listings, before, vectors, facts, entries = placed
        for place, listing in enumerate(listings):
            one = slice(place, place + 1)
            if (was := before[place]) and was.price != listing.price:
                self._keep_exported_prices(listing.listing_id)
            self._set_listing(listing, was, vectors[one], facts[one], entries[one])
            pause()

    def _twin_clusters(
        self, listings: Sequence[Listing], before: Sequence[Listing | None]
    ) -> Array:
        clusters, newcomers = np.empty(len(listings), np.int32), defaultdict(list)
        for place, (listing, was) in enumerate(zip(listings, before, strict=True)):
            if was and is_same_home(listing, was):
                market, row = self.find(listing.listing_id)
                clusters[place] = market.facts[row]["cluster"]
            else:
                newcomers[listing.market].append(place)
        for name, places in newcomers.items():
            some = [listings[place] for place in places]
            clusters[places] = self._clusters.choose(some, self.market(name).profile)
        return clusters

    def _with_market_defaults(self, listing: Listing) -> Listing:
        """An export's currency and zone are often set once for all rows, so events omit them.

        Only the export supplies them, since replicas meet events in different orders.
        """
        profile = self._market_for(listing).profile
        sole_currency = profile.currencies[0] if len(profile.currencies) == 1 else None
        return replace(
            listing,
            market=profile.name,
            currency=listing.currency or sole_currency,
            timezone=listing.timezone or (profile.timezone if profile.exported else None),
        )

    def _learned_row(self, listing: Listing) -> int:
        """The snapshot's row, unless its vector came from attributes that have now changed."""
        export_row = self.export_row(listing.listing_id)
        row = MISSING if export_row is None else int(self.links.snapshot_rows[export_row])
        if export_row is None or row == MISSING or self.snapshot.sessions[row]:
            return row
        exported = listing_at(self.export.listings, export_row)
        is_same = all(getattr(listing, name) == getattr(exported, name) for name in _DESCRIBING)
        is_same &= all(
            listing.value_of(attribute) == exported.value_of(attribute)
            for attribute in self.export.attributes.values()
            if attribute.similarity
        )
        return row if is_same else MISSING

    def _set_listing(
        self, listing: Listing, was: Listing | None, vectors: Array, facts: Array, entries: Array
    ) -> None:
        listing_id, market = listing.listing_id, self.market(listing.market)
        old_market, row = self.find(listing_id) if listing_id in self else (None, 0)
        if old_market is not market:
            old_row, row = row, market.append(listing_id)
            if old_market is not None:
                market.set_calendar(row, *old_market.calendar(old_row))
                market.set_prices(row, *old_market.prices(old_row))
                old_market.set_offered(old_row, False)
        if listing.price or listing.currency:
            facts["currency"] = market.currency_code(listing.currency)
        if listing.timezone and not market.profile.exported:
            market.set_timezone(min(listing.timezone, market.profile.timezone or listing.timezone))
        market.profile.has_capacities |= listing.capacity is not None
        market.note_listing(row, listing, was if old_market is market else None)
        market.write(row, vectors, facts, entries)
        self._changed[listing_id] = listing
        if market.name not in self._numbers and market not in self._founded:
            self._founded.append(market)
        if old_market is not market:
            self._placed[listing_id] = market, row

    def _keep_exported_prices(self, listing_id: str) -> None:
        """The join leaves out nightly prices that equal the base price, and that is changing."""
        row, prices = self.export_row(listing_id), self.export.prices
        if prices and row is not None and listing_id not in self._repriced:
            self.set_prices(listing_id, *prices.of(row))

    def _market_for(self, listing: Listing) -> Market:
        name = listing.market
        if name.lower() not in self._spellings:
            dated = self.export.calendar is not None or self.export.blocks is not None
            end = self.horizon.end_day if dated else None
            profile = Profile(name, calendar_end=end, has_calendar=dated)
            line = line_bytes(self.snapshot.vectors.shape[1])
            arrays = Arrays.blank(Size(room_for(0), line, self.horizon.nights))
            self._markets[name] = Market(
                profile, arrays, self.links, self.attributes, self.horizon, self.clock
            )
            self._spellings[name.lower()] = name
            insort(self._names, name)
        return self.market(name)
