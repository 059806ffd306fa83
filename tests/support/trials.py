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
from tests.support.oracle.strips import SOON_DAYS


def questions(oracle, count, seed, days_ahead, *, stays=False, conditions=False):
    """Bounds are the values of real listings, so that their edges are tried.

    `stays` adds totals and flexible dates. `conditions` adds attributes, areas and candidates.
    """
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
        if stays and "check_in" in trip:
            trip |= _stay_filters(oracle, rng, rng.choices(homes, k=2), trip)
        if conditions:
            trip |= _site_filters(rng, homes)
        yield Question(rng.choice(homes).id, count=rng.choice([10, 10, 10, 3, 30, 100]), **trip)


def _stay_filters(oracle, rng, examples, trip):
    filters = {"flexible_days": rng.choice([0, 0, 1, 3, 7])}
    stay = trip["check_in"], trip["check_out"], trip.get("guests")
    prices = [oracle.prices(home, *stay) for home in examples]
    for name, part in ("price", "nightly"), ("total", "total"):
        bounds = sorted(filter(None, (getattr(each, part) for each in prices)))
        if bounds and rng.random() < 0.4:
            low, high = rng.choice([(bounds[0], None), (None, bounds[-1]), (bounds[0], bounds[-1])])
            filters |= {f"min_{name}": low, f"max_{name}": high}
    return filters


def _site_filters(rng, homes):
    names = sorted(homes[0].attributes)
    filters = {
        "where": tuple(_condition(rng, homes, x) for x in rng.sample(names, rng.randrange(4)))
    }
    (south, west), (north, east) = rng.choices([home.place for home in homes if home.place], k=2)
    if rng.random() < 0.3:  # Half of these go the long way round, across the antimeridian.
        filters["area"] = min(south, north), west, max(south, north), east
    if rng.random() < 0.2:
        filters["near"] = south, west, rng.choice([0.2, 0.5, 2, 6])
    if rng.random() < 0.1:
        filters["candidates"] = ("unknown", *(home.id for home in rng.choices(homes, k=300)))
    return filters


def _condition(rng, homes, name):
    values = [x for home in rng.choices(homes, k=8) for x in sorted(home.attributes[name])]
    if not values or rng.random() < 0.15:
        return {"attribute": name, "same_as_anchor": True}
    values = rng.choices(values, k=2)
    if not isinstance(values[0], str):
        low, high = sorted(map(float, values))
        parts = [{"min": low}, {"max": high}, {"min": low, "max": high}]
        listed = {rng.choice(["any_of", "none_of"]): list(map(str, values))}
        return {"attribute": name} | rng.choice([*parts, listed])
    texts = values if name == "host_id" else [rng.choice([str.lower, str.title])(x) for x in values]
    if values[0] not in ("true", "false") and rng.random() < 0.1:
        texts[1] = "what no home has"
    return {"attribute": name, rng.choice(["any_of", "any_of", "all_of", "none_of"]): texts}


def run_trials(oracle, index, asked, **settings):
    """What was tried, and each question whose strip or explanations are wrong, with the faults."""
    recommender, tally, failures = Recommender(StripSettings(**settings)), Counter(), []
    by_score = Recommender(StripSettings(diversity=0, explore_slots=0, **settings))
    for number, question in enumerate(asked):
        wish = _request(question, f"session-{number}")
        response = recommender.strip(index, wish).response
        shown = ids_of(response)
        faults = oracle.faults(question, shown, response.eligible_count)
        faults += oracle.card_faults(question, response)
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
            shifted=any(listing.check_in for listing in response.listings),
            out_of_season=oracle.search(question)[0] > SOON_DAYS,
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
        min_total=str(question.min_total or ""),
        max_total=str(question.max_total or ""),
        flexible_days=question.flexible_days,
        amenities=question.amenities,
        where=question.where,
        area=dict(zip(("south", "west", "north", "east"), question.area, strict=False)) or None,
        near=dict(zip(("latitude", "longitude", "km"), question.near, strict=False)) or None,
        candidate_ids=question.candidates,
        exclude_ids=question.exclude,
        count=question.count,
        session_id=session_id,
    )
