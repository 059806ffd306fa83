"""What the query tower and the ranker are told. `core.ranking` works these facts out."""

from enum import IntEnum, auto

# The anchor and the twenty views before it.
MAX_VIEWS = 21
# With nothing learned, each view counts this much of the next.
DECAY = 0.75


class ViewInput(IntEnum):
    """What the tower is told of each view. Zero stands for unknown."""

    IS_ANCHOR = 0
    IS_FIRST = auto()
    RECENCY = auto()
    SHORT_SESSION = auto()
    REPEATED_LATER = auto()
    IS_REPEAT = auto()
    MEAN_COSINE = auto()
    ANCHOR_COSINE = auto()
    TERM = auto()
    SAME_MARKET = auto()
    PRICE_GAP = auto()
    NEARNESS = auto()
    TOO_SMALL = auto()
    SPARE_BEDS = auto()


class TripInput(IntEnum):
    HAS_GUESTS = 0
    LOG_GUESTS = auto()
    HAS_DATES = auto()
    LOG_NIGHTS = auto()
    SEASON_SINE = auto()
    SEASON_COSINE = auto()


VIEW_INPUTS, TRIP_INPUTS = len(ViewInput), len(TripInput)

# What the sessions say of each listing, as int8 sixteenths of a logarithm. Add only at the end, so
# that an older snapshot's trees still find their features.
HISTORY = (
    "sessions",
    "lately",
    "trend",
    "surge",
    "market_share",
    "booked",
    "revisited",
    "reloaded",
    "first_viewed",
    "last_viewed",
    "idle",
    "age",
)


class F(IntEnum):
    """A weighted sum is by the views' shares of attention."""

    SCORE = 0
    BEHIND_BEST = auto()
    PLACE = auto()
    TERM = auto()
    QUERY_COSINE = auto()
    ANCHOR_COSINE = auto()
    PREVIOUS_COSINE = auto()
    BEST_COSINE = auto()
    MEAN_COSINE = auto()
    COVIEWS = auto()
    ANCHOR_COVIEWS = auto()
    BEST_COVIEWS = auto()
    COMPARED = auto()
    COMPARED_SHARE = auto()
    LINKED_VIEWS = auto()
    VIEWED = auto()
    ATTENTION = auto()
    AGE = auto()
    SAME_MARKET = auto()
    MARKET_ATTENTION = auto()
    SAME_HOST = auto()
    PRICE_RATIO = auto()
    PRICE_GAP = auto()
    SPARE_BEDS = auto()
    ANCHOR_NEARNESS = auto()
    NEARNESS = auto()
    VIEWS = auto()
    NEW_VIEWS = auto()
    LAST_STEP = auto()
    ANCHOR_SESSIONS = auto()
    HISTORY = auto()


FEATURES = (*(feature.name.lower() for feature in F if feature != F.HISTORY), *HISTORY)
