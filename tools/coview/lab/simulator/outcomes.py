"""What a day's visits leave behind: lines in the log, bookings, cancellations and reviews."""

import numpy as np

from coview.core.parts import Array
from coview.lab.simulator.browsing import BOOK, CANCEL
from coview.lab.simulator.calendars import BLOCK, DAY, NEVER
from coview.lab.simulator.homes import Homes
from coview.lab.simulator.tables import LINE

REVIEW = np.dtype([("row", "i4"), ("day", "i4"), ("score", "f4")])
_CRAWLS_FOR_SESSION = 1 / 4000
_CRAWLERS = 5
_REVIEWED = 0.65


def lines(acts: Array, visits: Array, clicks: list[int]) -> Array:
    """A line for each act. `clicks` are the places of those that came from a strip."""
    result = np.empty(len(acts), LINE)
    for name in ("time", "row", "kind"):
        result[name] = acts[name]
    visit = acts["visit"].astype(np.int64)
    result["visitor"] = visits["visitor"][visit]
    stated = visits["dated"][visit] | (acts["kind"] == BOOK)
    for name in ("check_in", "check_out", "guests"):
        result[name] = visits[name][visit] * stated
    result["request"] = -1
    result["request"][clicks] = np.arange(len(clicks))
    return result


def stays(booked: Array, homes: Homes, rng: np.random.Generator) -> tuple[Array, Array]:
    """Blocks and reviews. Those who settled for less cancel more often, and score lower."""
    count, liking = len(booked), booked["best_appeal"]
    blocks = np.zeros(count, BLOCK)
    blocks["row"], blocks["created"] = booked["best"], booked["time"]
    for name in ("check_in", "check_out", "visitor"):
        blocks[name] = booked[name]
    regret = rng.integers(booked["time"] // DAY, booked["check_in"]) + 1
    cancels = rng.random(count) < 0.06 + 0.14 / (1 + np.exp(liking + 1))
    blocks["cancelled"] = np.where(cancels, regret * DAY, NEVER)

    reviews = np.zeros(count, REVIEW)
    reviews["row"], reviews["day"] = booked["best"], booked["check_out"]
    pleasure = 4.6 + 0.4 * homes.facts["quality"][booked["best"]] + 0.12 * liking
    reviews["score"] = rng.normal(pleasure, 0.55).round().clip(1, 5)
    return blocks, reviews[~cancels & (rng.random(count) < _REVIEWED)]


def cancels(lifted: list[tuple[int, Array]]) -> Array:
    blocks = np.array([block for _, block in lifted if block["visitor"] >= 0], BLOCK)
    result = np.zeros(len(blocks), LINE)
    for name in ("row", "visitor", "check_in", "check_out"):
        result[name] = blocks[name]
    result["time"], result["kind"], result["request"] = blocks["cancelled"], CANCEL, -1
    return result


def crawls(day: int, sessions: int, first_id: int, homes: Homes, rng: np.random.Generator) -> Array:
    """Robots that open a few hundred listings at random, one a second."""
    lengths = rng.integers(150, 400, rng.poisson(sessions * _CRAWLS_FOR_SESSION))
    result = np.zeros(lengths.sum(), LINE)
    starts = day * DAY + rng.integers(DAY - 400, size=len(lengths)) - (lengths.cumsum() - lengths)
    result["time"] = np.repeat(starts, lengths) + np.arange(len(result))
    result["visitor"] = np.repeat(first_id + rng.integers(_CRAWLERS, size=len(lengths)), lengths)
    result["row"], result["request"] = rng.integers(len(homes), size=len(result)), -1
    return result.compress(~homes.new[result["row"]])
