"""Every fee, stay rule and attribute at once, from files and then from events."""

import json
import random
from itertools import chain

import pytest

from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from tests.support import made_up
from tests.support.catalogue import TODAY, store_of
from tests.support.event_trials import trials_through_events
from tests.support.oracle import Oracle
from tests.support.trials import questions


@pytest.mark.parametrize("inventory", ["blocks", "units_left"])
def test_strips_agree_with_the_oracle_after_events_a_restart_and_a_reconcile(tmp_path, inventory):
    rng = random.Random(inventory)
    homes = made_up.listings(rng)
    made_up.add_terms(rng, homes)
    nights = made_up.calendar(rng, homes)
    tables = {
        "listings": homes,
        "calendar": made_up.add_nightly_terms(rng, nights, units_left=inventory == "units_left"),
    }
    if inventory == "blocks":
        tables["blocks"] = made_up.blocks(rng, homes)
    files = made_up.write(tmp_path, rng, tables)
    with read_inputs(
        InputSettings(**files, currency="EUR", attributes=made_up.ATTRIBUTES)
    ) as inputs:
        store = store_of(tmp_path / "store", inputs.export)
    oracle = Oracle(TODAY, **files, attributes=made_up.ATTRIBUTES)
    flags = files | {
        "currency": "EUR",
        "today": TODAY,
        "attributes": json.dumps(made_up.ATTRIBUTES),
    }

    stages = trials_through_events(
        oracle,
        store.url,
        list(made_up.events(rng, oracle, 1200, attributes=made_up.ATTRIBUTE_VALUES)),
        lambda seed: chain(
            questions(oracle, 70, seed, days_ahead=100, stays=True),
            questions(oracle, 50, seed, days_ahead=100, conditions=True),
        ),
        [f"--{name}={value}" for name, value in flags.items()],
    )
    for stage, tally, failures in stages:
        assert failures[:3] == [], stage
        assert min(tally[kind] for kind in ("shifted", "stay_rules", "total", "where", "area")) > 0
