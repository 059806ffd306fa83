"""A request and its candidates, as the ranking kernels take them."""

from typing import NamedTuple

from coview.core.index.scan import Scored
from coview.core.parts import Array
from coview.core.ranking.caps import Caps
from coview.core.ranking.guesses import Guess, GuessWeights

SHORTLIST = 100


class Policy(NamedTuple):
    """The settings of one market."""

    caps: Caps
    diversity: float
    explore_slots: int


class StripQuery(NamedTuple):
    """One request, in rows and numbers."""

    anchor: int
    recent: Array  # int32 rows, oldest first
    count: int  # type: ignore[assignment]
    # Decides the random slots.
    seed: int
    explore_all: bool
    weights: GuessWeights


class Candidates(NamedTuple):
    """The eligible listings, scored."""

    mask: Array
    survivors: Scored
    guessed: Guess
    shortlist: Scored
    # What boosts and shifts have added to the survivors' scores. It may be empty.
    adjustments: Array
