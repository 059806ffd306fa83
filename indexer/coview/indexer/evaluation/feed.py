"""The feed protocol: did the feed hold the listings that a returning visitor went on to open?"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from coview.core.catalogue.export import Export
from coview.core.days import Clock
from coview.core.errors import MissingDataError
from coview.core.feed.candidates import gather
from coview.core.feed.feeds import Feeds, FixedRecords
from coview.core.feed.generation import Generation
from coview.core.feed.interests import DAILY_DECAY, History, history_of
from coview.core.feed.replays import Interests, Taste
from coview.core.feed.state import DAY, LIMITS, Entry, strongest, update_of
from coview.core.filters.money import Rates
from coview.core.filters.rules import Rules
from coview.core.index.index import Index
from coview.core.intervals import Estimate, gain_of, share_of
from coview.core.model.snapshot import Snapshot
from coview.indexer.evaluation.holdout import Evaluation
from coview.indexer.evaluation.past import without_nights
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.evaluation.visits import Visit, held_out_visits
from coview.indexer.inputs.interactions import InteractionKind
from coview.reporting.report import Bars, Cell, Headline, Report, Section, Table, percent, who_wins
from coview.v1.feed_pb2 import GetFeedRequest

CARDS = 20
FEED = "interests"
# Each average with its daily decay: the feed's own, and the one that suited simulated visitors.
AVERAGES = {"one averaged vector": DAILY_DECAY, "average of recent days": 0.5}
POPULARITY = "popularity"


@dataclass(frozen=True)
class Outcome:
    """Each gain is the feed's figure less this model's, paired."""

    # The share of visits in which some card was opened.
    hit_rate_at_20: Estimate | None
    hit_rate_gain: Estimate | None
    # The share of the opened listings that were on a card.
    recall_at_20: Estimate | None
    recall_gain: Estimate | None


@dataclass(frozen=True)
class FeedResults:
    method: str
    notes: list[str]
    feeds: int
    cases: int
    hit_rate_at_20: Estimate | None  # the feed's, as in `models`
    models: dict[str, Outcome]


def evaluate_feeds(evaluation: Evaluation, settings: EvaluationSettings) -> FeedResults:
    holdout, idle = evaluation.holdout(settings), evaluation.recipe.idle_minutes
    visits = (
        held_out_visits(evaluation.log, holdout.test, idle, settings.most_cases)
        if len(holdout.test)
        else []
    )
    if not visits:
        raise MissingDataError(
            "no held-out visitor opens a new listing after an earlier one, so there is no feed to "
            "judge. Give a longer log, with visitor_id and timestamp if you have them."
        )
    evaluation.progress(f"Replaying {len(visits):,} visits")
    notes = [
        *holdout.notes,
        "Every model spans markets, ignores calendars, and leaves out what the visitor had opened.",
    ]
    models = replay_visits(holdout.export, holdout.snapshot, visits)
    cases = sum(len(visit.targets) for visit in visits)
    return FeedResults(
        holdout.method, notes, len(visits), cases, models[FEED].hit_rate_at_20, models
    )


def replay_visits(export: Export, snapshot: Snapshot, visits: list[Visit]) -> dict[str, Outcome]:
    models, hits = _Models(export, snapshot), defaultdict[str, list[bool]](list)
    for visit in visits:
        targets = export.founders[visit.targets].tolist()
        for name, homes in models.shown(visit).items():
            hits[name] += [target in homes for target in targets]
    visitors, sizes = [x.visitor for x in visits], [len(x.targets) for x in visits]
    of_visits, of_cases = np.array(visitors), np.repeat(visitors, sizes)
    found = {name: np.array(own) for name, own in hits.items()}
    starts = np.cumsum(sizes) - sizes
    any_found = {name: np.logical_or.reduceat(own, starts) for name, own in found.items()}
    return {
        name: Outcome(
            share_of(any_found[name], of_visits),
            None if name == FEED else gain_of(any_found[FEED], any_found[name], of_visits),
            share_of(found[name], of_cases),
            None if name == FEED else gain_of(found[FEED], found[name], of_cases),
        )
        for name in found
    }


def outcome_table(models: dict[str, Outcome]) -> Table:
    rows: list[list[str | Cell]] = []
    for name, one in models.items():
        gains = (one.hit_rate_gain, one.recall_gain)
        first, second = ("" if name == FEED else percent(gain, "+") for gain in gains)
        rows.append([name, percent(one.hit_rate_at_20), first, percent(one.recall_at_20), second])
    gain = "Interests gain"
    return Table(["Feed from", "Hit rate (%)", gain, "Recall (%)", gain], rows, FEED)


def feed_report(results: FeedResults) -> Report:
    rates = {name: one.hit_rate_at_20 for name, one in results.models.items()}
    section = Section(
        "Beside simpler feeds",
        [
            f"Hit rate is over {results.feeds:,} visits, and recall over the {results.cases:,} "
            "listings first opened in them. Intervals are 95%, and gains are paired."
        ],
        outcome_table(results.models),
        [Bars(f"Hit rate at {CARDS}", rates, FEED)],
    )
    detail = (
        f"In {percent(results.hit_rate_at_20).text}% of visits, the visitor opened a listing "
        f"that the first {CARDS} cards of their feed would have shown."
    )
    leads = {name: one.hit_rate_gain for name, one in results.models.items() if one.hit_rate_gain}
    headline = Headline("There are too few visits to compare feeds.", "faint", detail)
    if leads:
        rival = min(leads, key=lambda name: leads[name].value)
        headline = who_wins("coview's feed", f"the best baseline, {rival}", leads[rival], detail)
    return Report("Feed evaluation", headline, results.notes, [section])


class _Models:
    """Each shows homes, as the founders of their clusters of twins."""

    def __init__(self, export: Export, snapshot: Snapshot) -> None:
        self._index = index = Index.of(
            without_nights(export), snapshot, Clock(), Clock().horizon(1)
        )
        self._records, self._rates = FixedRecords(update_of(1)), Rates({})
        self._feeds = Feeds(self._records, self._rates)
        self._ids, self._founders = export.listings["listing_id"], export.founders
        rows = index.links.export_rows[np.argsort(-snapshot.sessions, kind="stable")]
        self._most_seen = export.founders[rows[rows >= 0]]

    def shown(self, visit: Visit) -> dict[str, set[int]]:
        index, lists = self._index, defaultdict[str, list[Entry]](list)
        opened = [self._ids[row].as_py() for row in visit.rows.tolist()]
        for listing_id, kind, time in zip(opened, visit.kinds, visit.times.tolist(), strict=True):
            lists[InteractionKind(kind).name.lower()].append((listing_id, time, 0))
        newest = {kind: entries[-LIMITS[kind] :] for kind, entries in lists.items()}
        self._records.state = state = update_of(1, **newest)
        request = GetFeedRequest(visitor_id=str(visit.visitor), count=CARDS, exclude_ids=opened)
        cards = self._feeds.feed(index, request, visit.time).response.listings

        visitors, cache = {request.visitor_id: state}, self._feeds.cache(index)
        history = history_of(index, strongest(state), visit.time // DAY)
        ranked = {FEED: self._homes([card.listing_id for card in cards])}
        for name, decay in AVERAGES.items():
            plain = Generation(cache, self._rates, Rules(), request, "feed", visitors, visit.time)
            nearest: list[int] = []
            if average := _average(history, decay):
                plain.deal_lanes(average)
                found = gather(plain.scope, average).candidates
                nearest = found["cluster"][np.argsort(-found["cosine"])].tolist()
            ranked |= {name: self._homes(plain.builder.listing_ids), f"{name}, no lanes": nearest}
        ranked[POPULARITY] = []
        out = set(self._founders[visit.rows].tolist())
        popular = self._most_seen[: 50 * CARDS + len(out)].tolist()
        return {name: _first(chain(homes, popular), out) for name, homes in ranked.items()}

    def _homes(self, listing_ids: Sequence[str]) -> list[int]:
        return [int(self._founders[self._index.export_row(one)]) for one in listing_ids]


def _average(history: History, daily_decay: float) -> Interests | None:
    """The whole history as one interest, which never vanishes."""
    weights = history.weights.clip(min=0) * daily_decay ** (history.ages - history.ages[-1:])
    mean = (weights[:, None] * history.vectors).sum(0, keepdims=True)
    if not (length := np.linalg.norm(mean)):
        return None
    weightiest = np.argsort(weights, kind="stable")[::-1].tolist()
    markets = list(dict.fromkeys(history.markets[place] for place in weightiest))
    return Interests((mean / length).astype(np.float32), np.ones(1), [Taste("", "", [], markets)])


def _first(homes: Iterable[int], out: set[int]) -> set[int]:
    return set(islice((home for home in dict.fromkeys(homes) if home not in out), CARDS))
