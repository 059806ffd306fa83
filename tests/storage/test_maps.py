import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.days import Clock
from coview.core.index.index import Index
from coview.core.parts import Bundle
from coview.storage.folders import read_folder, write_folder
from coview.storage.indexes import open_index
from coview.storage.maps import give_back_pages
from tests.support.catalogue import TODAY, export_of, homes, store_of


def resident(name, folder):
    maps = psutil.Process().memory_maps()
    (found,) = (x.rss for x in maps if x.path.startswith(str(folder)) and x.path.endswith(name))
    return found


def test_a_table_leaves_memory_and_can_still_be_read(tmp_path):
    write_folder(tmp_path, Bundle({"ones": pa.table({"x": np.ones(5_000_000)})}, {}))
    column = read_folder(tmp_path).parts["ones"]["x"]
    for _ in range(2):
        assert pc.sum(column).as_py() == 5_000_000
        give_back_pages()
        assert resident("ones.arrow", tmp_path) == 0


def test_an_open_index_holds_none_of_the_snapshots_vectors(tmp_path):
    store, clock = store_of(tmp_path, export_of(homes(2000))), Clock(TODAY)
    for _ in "joined", "cached":
        index = open_index(store, *store.current(), clock, clock.horizon(400))
        assert resident("vectors.npy", tmp_path) == 0
        assert len(index) == 2000


def test_a_join_on_disk_is_the_one_in_memory(tmp_path):
    export = export_of(homes(70, price=90.0, cleaning_fee=5.0) + homes(9, "Porto", "p"))
    store, clock = store_of(tmp_path, export), Clock(TODAY)
    index = open_index(store, *store.current(), clock, clock.horizon(400))
    in_memory = Index.of(export, index.snapshot, clock)
    for name in "Lisbon", "Porto":
        for one, other in zip(
            index.market(name).arrays, in_memory.market(name).arrays, strict=True
        ):
            assert (one.shape, one.tobytes()) == (other.shape, other.tobytes())
