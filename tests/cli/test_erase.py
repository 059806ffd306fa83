import json

from coview.cli.main import main
from coview.client import Client
from coview.lab.services.process import wait_until
from coview.storage.locations import place_at
from coview.v1.admin_pb2 import EraseVisitorRequest
from coview.v1.similar_pb2 import SOURCE_SESSION
from tests.support.calls import serving_both
from tests.support.catalogue import export_of, homes, store_of
from tests.support.server import serving
from tests.support.strips import logged

VISITOR, SESSION = "visitor-who-leaves", "session-of-the-leaver"


def test_nothing_of_an_erased_visitor_is_left_in_any_file(tmp_path, capsys):
    with serving_both(tmp_path) as api, Client(api.target, timeout=60) as client:
        client.similar("0", guests=1, visitor_id=f" {VISITOR} ", session_id=SESSION)
        client.similar("0", guests=1, visitor_id="stays", session_id="other")
    assert main(["erase", VISITOR, "--store", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "removed": {"sessions": 1, "histories": 0, "strips": 1}
    }
    assert logged(place_at(tmp_path) / "strips", "visitor_id") == ["stays"]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    everything = b"".join(bytes(path) + path.read_bytes() for path in files)
    assert VISITOR.encode() not in everything and SESSION.encode() not in everything


def test_a_strip_still_in_the_servers_buffer_never_reaches_the_log(tmp_path):
    with (
        serving_both(tmp_path, strip_log_seconds=600) as api,
        Client(api.target, timeout=60) as client,
    ):
        for visitor in VISITOR, "stays":
            client.similar("0", visitor_id=visitor)
        client.admin.EraseVisitor(EraseVisitorRequest(visitor_id=VISITOR))
    assert logged(place_at(tmp_path) / "strips", "visitor_id") == ["stays"]


def test_a_deferred_list_of_visitors_is_swept_by_the_next_server(tmp_path):
    store, listed = tmp_path / "store", tmp_path / "visitors.txt"
    with serving_both(store) as api, Client(api.target, timeout=60) as client:
        for visitor in "a", "b", "stays":
            client.similar("0", visitor_id=visitor)
    listed.write_text('\ufeff"a"\r\n\r\n b \r\n')
    assert (
        main(["erase", "--visitors-file", str(listed), "--defer-log", "--store", str(store)]) == 0
    )
    assert len(logged(place_at(store) / "strips")) == 3
    with serving_both(store):
        wait_until(lambda: logged(place_at(store) / "strips", "visitor_id") == ["stays"], "a sweep")


def test_a_file_of_several_columns_is_not_taken_for_unknown_visitors(tmp_path, capsys):
    listed = tmp_path / "visitors.csv"
    listed.write_text('"a,1"\n"b","2027-07-01"\n')
    assert main(["erase", "--visitors-file", str(listed), "--store", str(tmp_path)]) == 1
    assert "line 2 has several columns" in capsys.readouterr().err


def test_a_mistyped_store_is_not_reported_as_clean(tmp_path, capsys):
    assert main(["erase", VISITOR, "--store", str(tmp_path / "typo")]) == 1
    assert "holds nothing" in capsys.readouterr().err and not (tmp_path / "typo").exists()


def test_a_mistyped_strip_log_is_pointed_out_and_is_not_waited_for(tmp_path, capsys):
    store_of(tmp_path, export_of(homes(3)))
    flags = ["--store", str(tmp_path), "--strip-log", str(tmp_path / "typo")]
    assert main(["erase", VISITOR, *flags]) == 0
    assert "no strip log" in capsys.readouterr().err
    assert not list(tmp_path.glob("erasures/*/done/*"))


def test_each_server_with_a_ledger_of_its_own_forgets_the_visitor(tmp_path):
    store = store_of(tmp_path / "store", export_of(homes(20, capacity=2))).url

    def remembers(target, **request):
        with Client(target, timeout=60) as client:
            trip = client.similar("0", session_id=SESSION, **request).trip
        return trip.guests_source == SOURCE_SESSION

    for machine in "ab":
        with serving(store, ledger_folder=tmp_path / machine) as target:
            assert not remembers(target, guests=1, visitor_id=VISITOR) and remembers(target)
    assert main(["erase", VISITOR, "--store", store]) == 0
    for machine in "ab":
        with serving(store, ledger_folder=tmp_path / machine) as target:
            wait_until(lambda at=target: not remembers(at), f"{machine} to forget", 60)
