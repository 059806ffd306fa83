"""What a snapshot knows of travellers who look, or go, beyond one market."""

from typing import NamedTuple

import numpy as np

from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array, Bundle

MODEL = "trips"


class Weights(NamedTuple):
    """In logits, for choosing among the listings of another market."""

    # To the anchor's vector, less the mean of its own market's.
    cosine: float
    # The listing's own term: hubness, popularity and its trend.
    term: float
    # For the distance from the guessed price and party.
    price: float
    party: float
    # The cosine in the table of trips.
    taste: float = 0.0


NEARBY = Weights(cosine=3.0, term=5.0, price=2.5, party=1.5)
ONWARD = Weights(cosine=2.0, term=5.0, price=1.5, party=1.5)


class Tastes(NamedTuple):
    """The table of trips: listings lie close if the same visitors chose them on different trips."""

    places: Array  # int32: for each row of the snapshot, its line of the table
    table: Array  # int8[lines, width]: unit vectors times 127. Line 0 is zero, for the unknown.

    @classmethod
    def none(cls) -> "Tastes":
        return cls(np.zeros(0, np.int32), np.zeros((1, 0), np.int8))


class Trips(NamedTuple):
    # int64[pairs, 3], sorted: two of the snapshot's markets, and how many went from one to the
    # other within a session (`spills`) or from one trip to the next (`moves`).
    spills: Array = np.zeros((0, 3), np.int64)
    moves: Array = np.zeros((0, 3), np.int64)
    tastes: Tastes = Tastes.none()
    onward: Weights = ONWARD

    @classmethod
    def kept_in(cls, snapshot: Snapshot) -> "Trips":
        if MODEL not in snapshot.models:
            return cls()
        parts, facts = snapshot.models[MODEL]
        tastes = Tastes(parts["places"], parts["table"])
        return cls(parts["spills"], parts["moves"], tastes, Weights(**facts["onward"]))

    def to_bundle(self) -> Bundle:
        parts = {"spills": self.spills, "moves": self.moves, **self.tastes._asdict()}
        return Bundle(parts, {"onward": self.onward._asdict()})
