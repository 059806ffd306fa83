"""Seeded random trips, put to the product and then judged by the oracle."""

import random
from collections import Counter
from datetime import timedelta

from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import ExplainRequest
from tests.support.catalogue import ids_of, request
from tests.support.explanations import Judge
from tests.support.oracle import Question


def questions(oracle, count, seed, days_ahead):
    """Price bounds are the prices of real listings, so that their edges are tried."""
    rng = random.Random(seed)
    homes = list(oracle.homes.values())
    prices = [home.price for home in homes if home.price]
    amenities = [name for home in homes for name in sorted(home.amenities)]
    for _ in range(count):
        trip = {}
        if rng.random() < 0.7:
            check_in = oracle.today + timedelta(days=int(days_ahead * rng.random() ** 2))
            nights = rng.choice([1, 2, 2, 3, 3, 4, 5, 7, 14, 28, 31, 92])
            trip |= {"check_in": check_in, "check_out": check_in + timedelta(days=nights)}
        if rng.random() < 0.5:
            trip["guests"] = rng.choice([1, 2, 3, 4, 6, 9])
        if prices and rng.random() < 0.5:
            low, high = sorted(rng.choices(prices, k=2))
            trip |= rng.choice(
                [{"min_price": low}, {"max_price": high}, {"min_price": low, "max_price": high}]
            )
        if rng.random() < 0.3:
            trip["amenities"] = tuple(map(str.title, rng.choices(amenities, k=rng.randint(1, 3))))
        if rng.random() < 0.3:
            trip["exclude"] = tuple(home.id for home in rng.choices(homes, k=40))
        yield Question(rng.choice(homes).id, count=rng.choice([10, 10, 10, 3, 30, 100]), **trip)


def run_trials(oracle, index, asked):
    """What was tried, and each question whose strip or explanations are wrong, with the faults."""
    recommender, tally, failures = Recommender(StripSettings()), Counter(), []
    by_score = Recommender(StripSettings(diversity=0, explore_slots=0))
    for number, question in enumerate(asked):
        wish = _request(question, f"session-{number}")
        response = recommender.strip(index, wish).response
        shown = ids_of(response)
        faults = oracle.faults(question, shown, response.eligible_count)
        if bool(response.shortfall) != (len(shown) < question.count):
            faults.append(f"{len(shown)} listings, and the shortfall is {response.shortfall!r}")
        judge = Judge(oracle, question, response)
        rivals = ids_of(by_score.strip(index, wish).response)
        for home in judge.candidates(random.Random(number), rivals):
            answer = explain(recommender, index, ExplainRequest(request=wish, candidate_id=home.id))
            faults += [f"{fault}: {answer.summary}" for fault in judge.faults(home, answer)]
            obstacles = [each.name for each in (*answer.removed_by, *answer.skipped_by)]
            tally.update(["explained", *(obstacles or ["shown" if answer.shown else "outranked"])])
        if faults:
            failures.append((question, faults))
        tally.update(
            strips=1,
            slots=len(shown),
            undated=question.check_in is None,
            explored=any(listing.explore for listing in response.listings),
            short=len(shown) < question.count,
            capped=len(shown) < min(question.count, response.eligible_count),
        )
    return tally, failures


def _request(question, session_id):
    return request(
        question.anchor,
        question.check_in,
        question.check_out,
        guests=question.guests or 0,
        min_price=str(question.min_price or ""),
        max_price=str(question.max_price or ""),
        amenities=question.amenities,
        exclude_ids=question.exclude,
        count=question.count,
        session_id=session_id,
    )
