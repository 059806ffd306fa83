"""Strips of real cities that have no log: are they plausible, and do they hold the next home?

    python -m benchmarks.no_log DATA_FOLDER [--against OLDER_CHECKOUT] [--read N] [--seed N]

The folder holds Inside Airbnb cities, each with {listings,calendar}.csv.gz and perhaps
reviews.csv.gz. Builds and strips have default settings, and strips come over gRPC.

Poor substitutes: random anchors, half of them with dates. A slot is poor if it has another room
type, is over 5 km away, or costs under half or over twice as much on those nights. Only requests
for which 50 or more homes are eligible and not poor are counted. `--read` prints some strips.

Returning guests: the build gets the reviews up to a year before the newest, no calendar, and the
listings without their counts of reviews and their ratings. A case is a guest's later review of a
home of another host than their last. It is a hit if that last home's strip holds the new one.
The weight of reviews was chosen on the earlier years' moves.
"""

import argparse
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path

import duckdb
import grpc
import numpy as np

from benchmarks.support.load import Server, python_of
from benchmarks.support.report import report
from benchmarks.support.versions import add_against, checkouts_of
from coview.core.days import Clock, date_of
from coview.core.intervals import ratio_of
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.storage.indexes import open_index
from coview.storage.releases import Store
from coview.v1.similar_pb2 import BatchGetSimilarListingsRequest, GetSimilarListingsRequest
from coview.v1.similar_pb2_grpc import SimilarListingsStub

REQUESTS, ENOUGH_LIKE = 600, 50
MOVES = """
    FROM (SELECT lag(listing_id) OVER guest AS last_id, lag(host_id) OVER guest AS last_host, *
        FROM reviews JOIN listings ON listing_id = listings.id
        WINDOW guest AS (PARTITION BY reviewer_id ORDER BY date, reviews.id))
    SELECT last_id, listing_id, hash(reviewer_id) WHERE last_host <> host_id AND date::DATE > ?
"""


def built(work, checkout, *flags):
    store = Path(tempfile.mkdtemp(dir=work), "store")
    command = [python_of(checkout), "-m", "coview.cli", "build", "--store", store, *flags]
    subprocess.run(list(map(str, command)), check=True, capture_output=True, cwd=work)
    return store


def strips(store, checkout, requests, *flags):
    serve = ["serve", "--store", store, "--port", "{port}", *flags]
    with (
        Server(store.parent, "coview.cli", *serve, one_core=False, checkout=checkout) as server,
        grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel,
    ):
        ask = SimilarListingsStub(channel).BatchGetSimilarListings
        batches = (requests[first : first + 500] for first in range(0, len(requests), 500))
        answers = (ask(BatchGetSimilarListingsRequest(requests=batch)) for batch in batches)
        return [response.listings for answer in answers for response in answer.responses]


class City:
    def __init__(self, store, today):
        clock, store = Clock(today), Store(store)
        self.index = open_index(store, *store.current(), clock, clock.horizon(400))
        self.homes = self.index.export.listings.to_pandas()
        self.rows = {listing_id: row for row, listing_id in enumerate(self.homes.listing_id)}
        self.north, self.east = np.radians(self.homes[["latitude", "longitude"]].to_numpy().T)
        self.room_types, self.base = (
            self.homes.room_type.factorize()[0],
            self.homes.price.to_numpy(),
        )
        self.first_day = clock.local_day(None)[0]
        self.nightly = np.tile(self.base[:, None], 200)
        for row in range(len(self.homes) if self.index.export.prices else 0):
            for day, price in zip(*self.index.export.prices.of(row), strict=True):
                self.nightly[row, max(day - self.first_day, 0) :] = price or self.base[row]

    def describe(self, anchor, nights):
        """Each home's price for a slice of nights, its distance, and whether it is poor."""
        prices = self.nightly[:, nights].mean(axis=1) if nights else self.base
        north, east = self.north, self.east
        km = 6371 * np.hypot(north - north[anchor], (east - east[anchor]) * np.cos(north[anchor]))
        ratios = prices / prices[anchor]
        other_room = self.room_types != self.room_types[anchor]
        return prices, km, other_room | (km > 5) | (ratios < 0.5) | (ratios > 2)

    def trips(self, random):
        """Requests with enough like homes, each with its anchor and its slice of nights."""
        recommender = Recommender(StripSettings())
        for anchor in random.integers(len(self.homes), size=REQUESTS):
            request, nights = (
                GetSimilarListingsRequest(anchor_id=self.homes.listing_id[anchor]),
                None,
            )
            if random.random() < 0.5:
                first = int(random.integers(7, 150))
                nights = slice(first, first + int(random.integers(2, 7)))
                request.trip.check_in = str(date_of(self.first_day + nights.start))
                request.trip.check_out = str(date_of(self.first_day + nights.stop))
            eligible = [self.rows[x] for x in recommender.eligible(self.index, request)]
            if np.count_nonzero(~self.describe(anchor, nights)[2][eligible]) >= ENOUGH_LIKE:
                yield request, anchor, nights

    def print_strip(self, request, anchor, nights, slots):
        prices, km, _ = self.describe(anchor, nights)
        table = self.homes.assign(price=prices.round(), km=km.round(1))
        columns = ["name", "room_type", "capacity", "price", "km", "rating", "review_count"]
        table = table.iloc[[anchor, *(self.rows[slot.listing_id] for slot in slots)]][columns]
        print(f"\n{request.anchor_id} {request.trip.check_in} {request.trip.check_out}")
        print(table.to_string(index=False, header=False, max_colwidth=40))


def poor_substitutes(folder, work, checkouts, options):
    calendar = duckdb.read_csv(str(folder / "calendar.csv.gz"), all_varchar=True, quotechar='"')
    ((today,),) = calendar.aggregate("min(date::DATE) + 1").fetchall()
    flags = [f"--{file.name.split('.')[0]}={file.resolve()}" for file in folder.glob("*.csv.gz")]
    stores = {name: built(work, one, *flags, "--today", today) for name, one in checkouts.items()}
    city = City(stores["coview"], today)
    trips = list(city.trips(np.random.default_rng(options.seed)))
    for name, checkout in checkouts.items():
        shown = strips(stores[name], checkout, [trip[0] for trip in trips], "--today", today)
        poor = {False: [], True: []}
        for number, (trip, slots) in enumerate(zip(trips, shown, strict=True)):
            is_poor = city.describe(*trip[1:])[2]
            for slot in slots:
                poor[slot.explore].append(is_poor[city.rows[slot.listing_id]])
            if number < options.read and checkout is None:
                city.print_strip(*trip, slots)
        shares = (f"{np.mean(own):.1%} of {len(own):,}" for own in poor.values())
        yield folder.name, name, len(trips), *shares


def returning_guests(folder, work, checkouts):
    database = duckdb.connect()
    for name in "listings", "reviews":
        database.read_csv(str(folder / f"{name}.csv.gz"), all_varchar=True).to_table(name)
    cut = database.sql("SELECT max(date::DATE) FROM reviews").fetchall()[0][0] - timedelta(365)
    files = {name: str(work / f"{name}.csv") for name in ("listings", "reviews")}
    database.sql("SELECT * NOT LIKE '%review%' FROM listings").to_csv(files["listings"])
    database.sql(f"FROM reviews WHERE date::DATE <= '{cut}'").to_csv(files["reviews"])
    lasts, nexts, guests = zip(*database.execute(MOVES, [cut]).fetchall(), strict=True)
    requests = [
        GetSimilarListingsRequest(anchor_id=last, session_id=str(number))
        for number, last in enumerate(lasts)
    ]
    hits = {}
    for name, checkout in checkouts.items():
        store = built(work, checkout, *(f"--{table}={file}" for table, file in files.items()))
        shown = [{slot.listing_id for slot in x} for x in strips(store, checkout, requests)]
        hits[name] = np.array([wanted in ids for wanted, ids in zip(nexts, shown, strict=True)])
    owners = np.unique(guests, return_inverse=True)[1]
    for name, own in hits.items():
        ratio = "{:.2f}x ({:.2f} to {:.2f})".format(*ratio_of(hits["coview"], own, owners))
        yield folder.name, name, len(own), f"{own.mean():.1%}", ratio if name != "coview" else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    add_against(parser)
    parser.add_argument("--read", type=int, default=0, help="strips to print for each city")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    checkouts = checkouts_of(options.against)
    cities = sorted(file.parent for file in options.data.glob("*/calendar.csv.gz"))
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        rows = [row for city in cities for row in poor_substitutes(city, work, checkouts, options)]
        report("Poor substitutes", ("City", "Version", "Strips", "Ranked", "Random"), rows)
        reviewed = [city for city in cities if (city / "reviews.csv.gz").exists()]
        rows = [row for city in reviewed for row in returning_guests(city, work, checkouts)]
        report("Returning guests", ("City", "Version", "Moves", "Hit rate", "coview's ratio"), rows)


if __name__ == "__main__":
    main()
