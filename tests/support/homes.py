"""Towns of homes whose true vectors follow from their attributes, differently in each town."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.catalogue.listing import Listing, listings_table
from coview.core.model.blend import unit
from coview.core.model.snapshot import Coviews, Snapshot
from coview.indexer.content.vectors import Behaviour
from coview.indexer.sessions.cases import Cases

STYLES = ("rustic", "modern", "vintage", "nautical", "alpine", "artsy")
ROOM_TYPES = ("Entire home", "Private room")


class Towns(NamedTuple):
    homes: list[Listing]
    truth: np.ndarray

    @property
    def listings(self) -> pa.Table:
        return listings_table(self.homes)

    def nearest(self, vectors, count=10):
        """Each home's nearest others in its town."""
        markets = np.array([home.market for home in self.homes])
        cosines = np.where(markets[:, None] == markets, vectors @ vectors.T, -2)
        np.fill_diagonal(cosines, -2)
        return np.argsort(-cosines, axis=1)[:, :count]

    def behaviour(self, sessions, noise=0.0):
        """The truth plus noise, for homes with these counts, and sessions among true neighbours."""
        random = np.random.default_rng(1)
        table = unit(self.truth + noise * random.normal(size=self.truth.shape).astype("f4"))
        table[sessions == 0] = np.nan
        steps = self.steps(6000, random)
        pairs = np.column_stack([steps.anchors, steps.targets])
        rows = pairs[(sessions[pairs] > 0).all(axis=1)].ravel().astype(np.int32)
        return Behaviour(table, sessions.astype(np.int32), np.arange(0, len(rows) + 1, 2), rows)

    def steps(self, count, random):
        anchors = random.integers(len(self.homes), size=count)
        return Cases.of_pairs(
            anchors, self.nearest(self.truth)[anchors, random.integers(10, size=count)], anchors
        )


def towns(count=3, size=300, seed=0, first=0):
    """District, size, kind and the style in the name matter. Price and amenities do not."""
    random = np.random.default_rng(seed)
    homes, truth = [], []
    for town in range(first, first + count):
        centre, districts, sizes, kinds, styles = (
            random.normal(size=(choices, 32)) for choices in (1, 4, 3, 2, len(STYLES))
        )
        for number in range(size):
            district, rooms, kind, style = random.integers([4, 3, 2, len(STYLES)]).tolist()
            homes.append(
                Listing(
                    f"{town}-{number:04d}",
                    f"town {town}",
                    latitude=40 + 3 * town + 0.04 * (district // 2) + random.normal(0, 0.002),
                    longitude=8 + 0.05 * (district % 2) + random.normal(0, 0.002),
                    price=round(float(random.lognormal(4.6, 0.4)), 2),
                    currency="EUR",
                    capacity=2 ** (rooms + 1),
                    room_type=ROOM_TYPES[kind],
                    amenities=[f"amenity {n}" for n in random.choice(30, 8, replace=False)],
                    name=f"A {STYLES[style]} home",
                )
            )
            shown = districts[district] + sizes[rooms] + kinds[kind] + styles[style]
            truth.append(2 * centre[0] + shown + 0.5 * random.normal(size=32))
    return Towns(homes, unit(np.array(truth, np.float32)))


def snapshot_with(listings, content, **fields):
    """A snapshot of `content_vectors`' result. Every listing counts as warm."""
    return Snapshot(
        listings=listings.select(["listing_id", "market"]),
        vectors=content.vectors.astype(np.float16),
        terms=np.zeros(len(listings), np.float32),
        sessions=np.full(len(listings), 100, np.int32),
        coviews=Coviews.none(len(listings)),
        models={"content": content.to_bundle()},
        **fields,
    )
