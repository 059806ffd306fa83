"""Settings of an evaluation."""

from typing import Literal

from pydantic import Field

from coview.core.strip.settings import StripSettings


class EvaluationSettings(StripSettings):
    protocol: Literal["strip", "next-item", "feed"] = "strip"
    """What to measure. strip: whether the strip holds the listing that was wanted next.
    next-item: the papers' protocol, over the whole catalogue with repeats allowed.
    feed: whether a returning visitor's feed holds what they went on to open."""

    targets: Literal["auto", "bookings", "views"] = "auto"
    """What the strip should find: bookings, views, or auto for bookings if there are enough."""

    recent_views: int = Field(default=0, ge=0, le=1000)
    """How many of a session's earlier views go with each request. 0 is the anchor alone."""

    held_out: bool | None = None
    """Whether the model never learned from these interactions. If so it is judged on them all,
    and if not they are split by time and a new model learns. By default coview works it out."""
    test_share: float = Field(default=0.2, gt=0, le=0.9)
    """The newest share of the sessions to hold out, when the log has to be split."""

    most_cases: int = Field(default=20_000, ge=1, le=2_000_000)
    """Past this many cases, an even sample is taken."""

    ladder: bool = False
    """Also learn again, adding one design decision at a time. It takes about six builds."""
