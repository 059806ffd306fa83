from dataclasses import replace

import numpy as np
import pytest

from coview.core.model.blend import unit
from coview.core.model.snapshot import Coviews
from coview.indexer.content.newcomers import DEPTH, MAX_SHARE, StandIns, lift_newcomers
from tests.support.catalogue import export_of, homes, snapshot_of

COUNT, PAIRS = 1000, 60


def lifted(unseen_every):
    """Seen listings have a large bonus with their nearest seen ones, and content is exact."""
    snapshot = snapshot_of(export_of(homes(COUNT)))
    vectors = unit(snapshot.vectors.astype(np.float32))
    unseen = np.arange(COUNT) % unseen_every == 0
    cosines = vectors @ vectors.T - 9 * np.eye(COUNT)
    paired = np.argsort(9 * unseen - cosines, axis=1)[:, :PAIRS]
    bonus = np.full(paired.size, 0.3, np.float32)
    coviews = Coviews(np.arange(COUNT + 1) * PAIRS, paired.ravel().astype(np.int32), bonus)
    before = replace(snapshot, sessions=np.where(unseen, 0, 50).astype(np.int32), coviews=coviews)
    after = lift_newcomers(before, StandIns.of(vectors, before.sessions))
    np.put_along_axis(cosines, paired, np.take_along_axis(cosines, paired, 1) + 0.3, 1)

    def unseen_share(snapshot):
        return unseen[np.argsort(-cosines - snapshot.terms, axis=1)[~unseen, :DEPTH]].mean()

    assert (after.terms == np.where(unseen, np.float32(after.new_term), 0)).all()
    return unseen_share(before), unseen_share(after)


def test_unseen_listings_get_their_share_of_places_though_they_have_no_coviews():
    before, after = lifted(unseen_every=10)
    assert before < 0.01
    assert after == pytest.approx(0.1, abs=0.015)


def test_many_unseen_listings_do_not_crowd_out_the_rest():
    assert 0.1 < lifted(unseen_every=2)[1] <= MAX_SHARE + 0.01
