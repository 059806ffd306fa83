from datetime import date

import pyarrow as pa

from coview.indexer.inputs.interactions import InteractionKind
from coview.indexer.inputs.read import read_interactions
from coview.indexer.inputs.settings import ReadingSettings
from tests.support.tables import findings


def fetch(log, columns):
    return log.connect().sql(f"SELECT {columns} FROM interactions ORDER BY position").fetchall()


def test_rows_keep_the_order_of_their_files(read):
    for part, listing_id in ((10, "a"), (2, "b")):
        read.save(f"log/part-{part}.csv", f"session_id,listing_id\ns,c\nS,{listing_id}")
    log = read(interactions=read.folder / "log").interactions
    rows, sessions = zip(*fetch(log, "row, session"), strict=True)
    assert rows == (2, 1, 2, 0)
    assert sessions[0] == sessions[2] != sessions[1]
    assert (log.count, log.has_visitors) == (4, False)


def test_kinds_and_trips(read):
    text = """
        visitor_id,timestamp,listing_id,kind,check_in,check_out,guests
        v,1800000000,a,,2027-07-01,2027-07-04,2
        v,1800000001,a,BOOK,2027-07-04,2027-07-01,
        v,1800000002,a,Heart,,,
        v,1800000003,a,scroll,,,
        v,1800000004,a,wave,,,
        v,1800000005,gone,view,,,
    """
    inputs = read(interactions=text, kinds={"heart": "save", "scroll": "ignore"})
    assert fetch(inputs.interactions, "kind, check_in, guests") == [
        (InteractionKind.VIEW, date(2027, 7, 1), 2),
        (InteractionKind.BOOK, None, None),
        (InteractionKind.SAVE, None, None),
    ]
    assert findings(inputs, "interactions") == {
        ("ignored", "kind"): 1,
        ("unknown", "kind"): 1,
        ("unknown", "listing_id"): 1,
        ("unreadable", "check_out"): 1,
    }


def test_a_few_malformed_rows_are_skipped_and_more_refuse(read):
    header, good, bad = "visitor_id,timestamp,listing_id\n", "v,1800000000,a\n", "v,never,a\n"
    assert read(interactions=header + good * 99 + bad).interactions.count == 99
    refusal = read.refusal(interactions=header + good * 98 + bad)
    assert "row 100, column timestamp: 'never'" in refusal


def test_over_half_unknown_refuses(read):
    text = "session_id,listing_id\ns,a\ns,A"
    assert read(interactions=text).interactions.count == 1
    assert "2 of 3 rows" in read.refusal(interactions=f"{text}\ns,x")
    assert "kinds." in read.refusal(interactions="session_id,listing_id,kind\ns,a,opened")


def test_a_log_needs_sessions_or_times(read):
    assert "no column 'timestamp'" in read.refusal(interactions="visitor_id,listing_id\nv,a")
    assert read(interactions="session_id,listing_id").interactions is None


def test_a_log_alone_keeps_its_ids_and_leaves_no_files(read):
    file = read.save("log.csv", "session_id,visitor_id,listing_id\n007,NULL,y\n8,v,x")
    with read_interactions([file], pa.array(["x", "y"]), ReadingSettings()) as log:
        assert fetch(log, "row, session_id, visitor_id") == [(1, "007", None), (0, "8", "v")]
    assert not log.workspace.folder.exists()


def test_reviews(read):
    reviews = read(reviews="listing_id,id,date,comments\nb,77,2026-05-01,Quiet").reviews
    rows = reviews.connect().sql("SELECT row, date, text, score FROM reviews").fetchall()
    assert rows == [(1, date(2026, 5, 1), "Quiet", None)]
