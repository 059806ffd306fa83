import json
from dataclasses import replace
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

from coview.core.catalogue.attributes import BUILT_IN, Attribute
from coview.core.catalogue.listing import listings_table
from coview.core.days import Clock
from coview.core.index.index import Index
from coview.server.inspector.homes import describe_home
from tests.support.catalogue import TODAY, export_of, home, snapshot_of

TOKEN = "a-reading-token"


def get(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        return build_opener(ProxyHandler({})).open(Request(url, headers=headers))
    except HTTPError as refusal:
        return refusal


def test_search_and_calendars(inspecting):
    with inspecting() as url:

        def found(text):
            return [home["listing_id"] for home in json.load(get(f"{url}api/search?text={text}"))]

        assert found("COTTAGE+lisbon") == ["15"]
        assert found("1")[0] == "1"
        assert found("porto") == ["nowhere & <else>"]
        assert found("porto&market=Lisbon") == ["nowhere & <else>"]
        assert found("villa+1&market=Sintra") == ["Sintra1"]
        assert found("flat")[0] == "19"
        pasted = "Zoë’s café – Søren's “little” room with a view of the river and the old town"
        for text in pasted, "zoe's CAFE", "soren’s", '"little" zoes', "cafe\u0301":
            assert found(quote(text)) == ["16"]
        assert found("%25") == found(".*") == []
        assert len(found("")) == len(found("flat")) == 12
        (booked,) = json.load(get(f"{url}api/homes?id=2"))
        assert (booked["today"], booked["nights"][9:13]) == ("2027-07-01", "1001")
        assert len(json.load(get(f"{url}api/market?name=Lisbon"))) == 20
        assert json.load(get(f"{url}api/market?name=Porto")) == []
        assert not json.load(get(f"{url}api/about"))["booking"]
        assert json.load(get(f"{url}api/homes?id=4"))[0]["photo"] is None
        assert get(f"{url}api/homes?id=99").status == 404
        assert get(f"{url}api/search?text={'a+' * 600}").status == 400
        assert get(url.removesuffix("inspector/")).url == url


def test_the_page_and_its_data_need_the_servers_token(inspecting):
    with inspecting(read_token=[TOKEN]) as url:
        for path in (
            "",
            "api/about",
            "api/search",
            "api/homes?id=1",
            "api/market?name=Lisbon",
            "api/bookings",
        ):
            assert get(url + path).status == get(url + path, "another-token").status == 401
            assert get(url + path, TOKEN).status == 200
        policy = get(url, TOKEN).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


def test_it_can_be_turned_off(inspecting):
    with inspecting(inspector=False) as url:
        assert get(url).status == get(f"{url}api/about").status == 404


def test_a_private_attribute_is_not_shown_whether_built_in_or_declared():
    declared = [Attribute("margin", "number", public=False), Attribute("beds", "number")]
    attributes = BUILT_IN | {"host_id": BUILT_IN["host_id"]._replace(public=False)}
    attributes |= {each.name: each for each in declared}
    export = export_of([home(0, host_id="big", rating=4.5)])
    listings = listings_table(
        [home(0, host_id="big", rating=4.5, attributes={"margin": 0.3, "beds": 2})], attributes
    )
    export = replace(export, listings=listings, attributes=attributes)
    shown = describe_home(Index.of(export, snapshot_of(export), Clock(TODAY)), "0")
    assert (shown["host_id"], shown["rating"], shown["attributes"]) == (None, 4.5, {"beds": 2})
