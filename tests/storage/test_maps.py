import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.days import Clock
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
