import numpy as np
import pyarrow as pa
import pytest

from coview.core.errors import CorruptReleaseError
from coview.core.model.snapshot import Coviews, Snapshot
from coview.core.parts import Bundle
from tests.support.catalogue import export_of, homes, snapshot_of, store_of


def build(seed):
    random = np.random.default_rng(seed)
    export = export_of(homes(3, prefix=f"{seed}a") + homes(3, "Porto", prefix="b"))
    return export, snapshot_of(
        export,
        seed=seed,
        terms=random.random(6, np.float32),
        coviews=Coviews(np.arange(7), np.arange(6, dtype=np.int32), random.random(6, np.float32)),
        models={"content": Bundle({"tower_0": random.random((4, 4))}, {"layers": 1})},
        hubness_weight=-0.5,
    )


def test_a_snapshot_comes_back_from_the_store_as_it_went_in(tmp_path):
    export, snapshot = build(0)
    shelf = store_of(tmp_path, export, snapshot).snapshots
    read = Snapshot.from_bundle(shelf.read(shelf.current()))

    assert read.identity == snapshot.identity != build(1)[1].identity
    assert read.hubness_weight == -0.5
    assert read.models["content"].facts == {"layers": 1}
    assert read.market_rows == {"Lisbon": slice(0, 3), "Porto": slice(3, 6)}


@pytest.mark.parametrize(
    "part", ["vectors", "listings", "terms", "coview_terms", "content_tower_0"]
)
def test_parts_of_two_builds_are_refused_even_with_good_checksums(tmp_path, part):
    (export, ours), (_, theirs) = build(0), build(1)
    parts, facts = ours.to_bundle()
    shelf = store_of(tmp_path, export).snapshots
    mixed = shelf.write(Bundle(parts | {part: theirs.to_bundle().parts[part]}, facts))

    with pytest.raises(CorruptReleaseError, match="one build"):
        Snapshot.from_bundle(shelf.read(mixed))


def test_identity_does_not_depend_on_how_the_ids_are_chunked():
    parts, facts = build(0)[1].to_bundle()
    pieces = pa.concat_tables([parts["listings"][:2], parts["listings"][2:]])

    chunked = Snapshot.from_bundle(Bundle(parts | {"listings": pieces}, facts))
    assert chunked.identity == facts["identity"]
