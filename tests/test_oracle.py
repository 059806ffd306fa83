"""From made-up files to strips, which an independent oracle judges."""

import csv
import json
import random
from dataclasses import replace
from datetime import timedelta

import pytest

from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.storage.ledger.current import open_current
from coview.storage.ledger.settings import CurrentSettings
from coview.v1.similar_pb2 import ExplainRequest
from tests.support.catalogue import TODAY, request, snapshot_of, store_of
from tests.support.explanations import FATES, Judge
from tests.support.oracle import Oracle, Question
from tests.support.trials import questions, run_trials

AMENITIES = ["Wifi", "Wireless Internet", *(f"Thing {number}" for number in range(12))]


def listings(rng):
    def maybe(value, share=0.9):
        return value if rng.random() < share else ""

    rows = []
    for number in range(400):
        placed = rng.random() < 0.9
        row = {
            "listing_id": f"{rng.randrange(1000):03}-{number}",
            "market": rng.choice(["Alps", "Alps", "Bay"]),
            "latitude": round(rng.gauss(46, 0.003), 5) if placed else "",
            "longitude": round(rng.gauss(8, 0.004), 5) if placed else "",
            "price": maybe(rng.choice([0, 49.99, 90, 100, 100, 110, 111.5, 250])),
            "capacity": maybe(rng.choice([2, 4, 6, 10])),
            "bedrooms": maybe(rng.choice([1, 2])),
            "room_type": maybe("Entire home"),
            "host_id": maybe(f"host-{int(rng.paretovariate(0.5))}"),
            "amenities": maybe(json.dumps(rng.sample(AMENITIES, rng.choice([3, 9, 12, 13])))),
            "minimum_nights": maybe(rng.choice([1, 1, 2, 3, 7, 8, 28])),
            "maximum_nights": maybe(rng.choice([0, 1, 5, 30, 1125])),
            "description": maybe(f"Text {rng.randrange(20)}", 0.5),
            "photo_hash": maybe(f"photo-{rng.randrange(20)}", 0.3),
            "unit_id": maybe(f"unit-{rng.randrange(10)}", 0.1),
            "active": rng.choice("ttttttttf"),
        }
        rows.append(row)
    return rows


def calendar(rng, homes):
    for home in homes:
        is_open, rules = True, ("", "")
        for day in range(-3, rng.choice([0, 70, 200, 200, 200])):
            if rng.random() < (0.06 if is_open else 0.2):
                is_open = not is_open
            if rng.random() < 0.04:
                rules = rng.choice(["", 1, 3, 10]), rng.choice(["", 0, 4, 1125])
            # Some nights are missing, and some are given twice.
            for state in rng.choices([[is_open], [], [False, True]], [200, 1, 1])[0]:
                yield {
                    "listing_id": home["listing_id"],
                    "date": TODAY + timedelta(days=day),
                    "available": "ft"[state],
                    "minimum_nights": rules[0],
                    "maximum_nights": rules[1],
                }


def blocks(rng, homes):
    for number in range(1200):
        check_in = TODAY + timedelta(days=rng.randrange(-10, 150))
        expiry = rng.choice(["", "", "2020-01-01T00:00:00Z", "2150-01-01T00:00:00Z"])
        yield {
            "listing_id": rng.choice(homes)["listing_id"],
            "block_id": number,
            "check_in": check_in,
            "check_out": check_in + timedelta(days=rng.choice([1, 3, 7, 40])),
            "kind": "hold" if expiry else rng.choice(["booking", "host"]),
            "cancelled": rng.choice("fffft"),
            "expires_at": expiry,
        }


def prepare(folder, seed, tables):
    rng = random.Random(seed)
    homes = listings(rng)
    made = {"listings": homes, "calendar": calendar(rng, homes), "blocks": blocks(rng, homes)}
    files = {name: folder / f"{name}.csv" for name in ("listings", *tables)}
    for name, path in files.items():
        rows = list(made[name])
        rng.shuffle(rows)
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    with read_inputs(InputSettings(**files, currency="EUR")) as inputs:
        export = inputs.export
    snapshot = snapshot_of(export, cold=[home["listing_id"] for home in homes[::4]])
    store = store_of(folder / "store", export, snapshot)
    return Oracle(TODAY, **files), open_current(CurrentSettings(store=store.url, today=TODAY))


@pytest.mark.parametrize("tables", [["calendar"], ["blocks"], ["calendar", "blocks"]], ids="+".join)
def test_strips_and_explanations_agree_with_the_oracle(tmp_path, tables):
    oracle, index = prepare(tmp_path, str(tables), tables)
    tally, failures = run_trials(oracle, index, questions(oracle, 400, seed=1, days_ahead=100))
    assert failures[:3] == []
    assert min(tally[kind] for kind in ("undated", "explored", "short", "capped")) > 20
    assert min(tally[fate] for fate in FATES) > 0


def test_the_oracle_finds_each_kind_of_fault(tmp_path):
    oracle, _ = prepare(tmp_path, 0, ["blocks"])
    question = Question(next(iter(oracle.homes)), count=400)
    eligible = [home.id for home in oracle.eligible(question)]
    everything = " ".join(oracle.faults(question, eligible, len(eligible)))
    for fault in ("breaks twin", "breaks host_cap", "breaks nearby_cap"):
        assert fault in everything
    assert "could have joined" in oracle.faults(question, [], len(eligible))[0]
    assert "eligible_count" in oracle.faults(question, [], 0)[0]
    excluding = replace(question, exclude=(eligible[0],))
    assert "not eligible" in oracle.faults(excluding, eligible[:1], len(eligible) - 1)[0]


def test_the_judge_faults_an_explanation_of_another_home_or_trip(tmp_path):
    oracle, index = prepare(tmp_path, 0, ["blocks"])
    recommender, anchor = Recommender(StripSettings()), next(iter(oracle.homes))
    stay = TODAY + timedelta(days=9), TODAY + timedelta(days=12)
    wish = request(anchor, *stay, count=30, session_id="s")
    served = recommender.strip(index, wish).response
    judge = Judge(oracle, Question(anchor, *stay, count=30), served)
    homes = judge.candidates(random.Random(0))

    def faults(home, about, asked=wish):
        answer = explain(recommender, index, ExplainRequest(request=asked, candidate_id=about.id))
        return list(judge.faults(home, answer))

    assert not any(faults(home, home) for home in homes)
    mistaken = {
        fault.split()[0] for one in homes for other in homes for fault in faults(one, other)
    }
    assert mistaken >= {"fate", "removed_by", "score", "skipped_by"}
    later = request(anchor, stay[1], stay[1] + timedelta(days=3), count=30, session_id="s")
    assert {fault.split()[0] for fault in faults(homes[0], homes[0], later)} >= {"strip", "funnel"}
