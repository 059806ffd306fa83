import numpy as np
import pyarrow as pa
import pytest

from coview.indexer.inputs.read import read_interactions
from coview.indexer.inputs.settings import ReadingSettings
from coview.indexer.sessions import pages, preparation
from coview.indexer.settings import SessionSettings
from tests.support.sessions import as_lists
from tests.support.tables import Reader

START = 1_800_000_000
LOG = """
session_id,visitor_id,timestamp,listing_id,kind,list_id,request_id
,ann,0,3,shown,,
,ann,0,1,shown,,
,ann,0,3,shown,,
,ann,10,1,view,,
,ann,11,8,shown,,strip-1
,ann,20,4,shown,second,
,ann,25,5,shown,second,
,ann,30,5,view,,
,ann,9000,6,shown,,
,ann,9000,2,shown,,
s,,40,7,shown,second,
s,,40,8,shown,second,
s,,8000,7,view,,
,bob,50,1,shown,,
,bob,50,2,shown,,
,bob,50,4,shown,,
,bob,50,9,shown,,
"""


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    header, *rows = (line.split(",") for line in LOG.split())
    rows = [[*row[:2], str(START + int(row[2])), *row[3:]] for row in rows]
    file = tmp_path_factory.mktemp("log") / "log.csv"
    file.write_text("\n".join(map(",".join, [header, *rows])))
    with read_interactions([file], pa.array(map(str, range(10))), ReadingSettings()) as log:
        yield log


def test_search_results_become_pages_with_the_time_of_their_session_and_are_no_views(log):
    sessions, shown, counts = preparation.prepare_log(log, SessionSettings())
    assert as_lists(sessions) == [[1, 5], [7]] and counts["interactions"] == 3
    assert as_lists(shown) == [[3, 1], [4, 5], [1, 2, 4, 9], [7, 8]]
    assert (shown.times - START).tolist() == [30, 30, 50, 8000]
    assert log.kind_counts == {"view": 3, "shown": 13}
    with log.connect() as connection:
        assert connection.execute("SELECT count(*) FROM interactions").fetchall() == [(3,)]


def test_a_page_with_no_view_near_it_has_its_own_time(log):
    shown = preparation.prepare_log(log, SessionSettings(), window=False).pages
    assert as_lists(shown)[-1] == [6, 2] and shown.times[-1] == START + 9000


def test_long_pages_are_cut_and_scrapers_dropped(log, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGE_LISTINGS", 2)
    monkeypatch.setattr(pages, "MAX_PAGES_A_DAY", 2)
    monkeypatch.setattr(preparation, "PARTITION_INTERACTIONS", 1)
    prepared = preparation.prepare_log(log, SessionSettings())
    assert as_lists(prepared.pages) == [[1, 2], [7, 8]]
    np.testing.assert_equal(prepared.sessions.rows, [1, 5, 7])


def test_cards_logged_one_by_one_are_one_page_and_a_page_of_one_is_dropped(tmp_path):
    times = ["00:00.001", "00:00.400", "00:01.200", "00:09", "00:30", "00:30"]
    lines = [f"s,2027-07-01T10:{time}Z,{row},shown" for row, time in enumerate(times)]
    listings = "\n".join(["listing_id,market", *(f"{row},A" for row in range(6))])
    with Reader(tmp_path) as read:
        log = "\n".join(
            ["session_id,timestamp,listing_id,kind", *lines, "s,2027-07-01T10:01Z,1,view"]
        )
        prepared = preparation.prepare_log(
            read(listings, interactions=log).interactions, SessionSettings()
        )
    assert as_lists(prepared.pages) == [[0, 1, 2], [4, 5]]
