from coview.indexer.drift import measure_drift
from tests.core.ledger.test_retirement import NEW, NOW, OLD, catalogue_of
from tests.core.ledger.test_terms import baseline_of
from tests.support.catalogue import july
from tests.support.events import calendar_of, prices, runs_of, update

PRICED = runs_of(1, {0: {5: 80, 6: 80, 7: 100}}, 0.0)


def drift_of(old, new, *logged):
    sides = (catalogue_of(side, *logged) for side in (old, new))
    return dict(measure_drift(*sides, NOW).examples)


def test_drift_names_prices_fees_restrictions_and_units():
    def with_prices(runs, **more):
        return baseline_of({"price": 100.0} | more, carried=["calendar.price"], prices=runs)

    old, dearer = with_prices(PRICED), with_prices(runs_of(1, {0: {5: 80, 6: 90}}, 0.0))
    assert drift_of(old, with_prices(PRICED)) == {}
    assert drift_of(old, dearer) == {"nights_repriced": ["0 on 2027-07-06"]}
    assert drift_of(old, dearer, (prices(0, 6, 7, 90), NEW)) == {}
    cleaned = with_prices(PRICED, cleaning_fee=5.0)
    assert drift_of(old, cleaned) == {"listings_changed": ["0 (cleaning_fee None to 5.0)"]}
    assert drift_of(old, cleaned, (update(0, cleaning_fee="5"), OLD)) == {}

    restricted = baseline_of(closed_to_departure=calendar_of(1, {0: [1]}, 30))
    assert drift_of(baseline_of(), restricted) == {"dates_restricted": ["0 on 2027-07-02"]}
    sold_out = baseline_of(units_left=runs_of(1, {0: {9: 0}}, -1))
    assert drift_of(baseline_of(), sold_out) == {"nights_closed": ["0 on 2027-07-09"]}
    hotels = (
        baseline_of({"identical_units": 2}, [(0, "A", july(3), july(4), {"units": units})])
        for units in (1, 2)
    )
    assert drift_of(*hotels) == {"nights_closed": ["0 on 2027-07-03"]}
