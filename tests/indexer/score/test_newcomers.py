from dataclasses import replace

import numpy as np
import pytest

from coview.core.model.blend import unit
from coview.core.model.snapshot import Coviews
from coview.indexer.content.vectors import NewcomerSample
from coview.indexer.score.newcomers import DEPTH, EXPOSURE, MAX_SHARE, lift_newcomers
from tests.support.catalogue import export_of, homes, snapshot_of

COUNT, PAIRS, WARM = 1000, 60, 80


def slots_by_sessions(pattern, trust=1.6 / EXPOSURE):
    """Each number of sessions' share of the best places, before and after the lift.

    Warm listings have a large bonus with their nearest warm ones, and content is exact.
    """
    snapshot = snapshot_of(export_of(homes(COUNT)))
    vectors = unit(snapshot.vectors.astype(np.float32))
    sessions = np.resize(pattern, COUNT).astype(np.int32)
    warm = sessions == WARM
    cosines = vectors @ vectors.T - 9 * np.eye(COUNT)
    paired = np.argsort(9 * ~warm - cosines, axis=1)[:, :PAIRS]
    bonus = np.full(paired.size, 0.3, np.float32)
    coviews = Coviews(np.arange(COUNT + 1) * PAIRS, paired.ravel().astype(np.int32), bonus)
    before = replace(snapshot, sessions=sessions, coviews=coviews)
    newcomer_sample = NewcomerSample.of(vectors, sessions, trust)
    after = lift_newcomers(before, newcomer_sample, np.zeros(COUNT, np.float32))
    np.put_along_axis(cosines, paired, np.take_along_axis(cosines, paired, 1) + 0.3, 1)

    def shares(snapshot):
        shown = sessions[np.argsort(-cosines - snapshot.terms, axis=1)[warm, :DEPTH]]
        return np.bincount(shown.ravel(), minlength=WARM) / shown.size

    assert after.terms[sessions == 0] == pytest.approx(after.new_term)
    assert not after.terms[warm].any()
    return shares(before), shares(after)


def test_unseen_listings_get_their_share_of_places_though_they_have_no_coviews():
    before, after = slots_by_sessions([0] + [WARM] * 9)
    assert before[0] < 0.01
    assert after[0] == pytest.approx(0.16, abs=0.02)
    assert slots_by_sessions([0] + [WARM] * 9, 1)[1][0] == pytest.approx(0.1 * EXPOSURE, abs=0.01)


def test_content_that_tells_little_earns_few_places():
    assert slots_by_sessions([0] + [WARM] * 9, trust=0.1)[1][0] < 0.01


def test_the_lift_fades_over_the_first_sessions():
    _, after = slots_by_sessions([0, 1, 2, 6, 12] + [WARM] * 20)
    assert after[2] > after[0] / 2
    assert after[1] > after[6] >= after[12]


@pytest.mark.parametrize("pattern", [[0, WARM], [0, 1, WARM]])
def test_many_newcomers_do_not_crowd_out_the_rest(pattern):
    assert 0.15 < slots_by_sessions(pattern)[1][:2].sum() <= MAX_SHARE + 0.01
