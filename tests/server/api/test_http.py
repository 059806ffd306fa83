import json
import socket

import grpc
import pytest
from google.protobuf import json_format
from hypothesis import given, settings
from hypothesis import strategies as st
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate

from coview.client import Client, error_code
from coview.core.errors import InputError
from coview.server.api.json_form import json_reader, json_writer, to_standard
from coview.server.api.methods import MAX_MESSAGE_BYTES
from coview.v1 import admin_pb2, inventory_pb2, similar_pb2
from tests.support.calls import APPLY_EVENTS, GET_SIMILAR, serving_both
from tests.support.catalogue import july, request
from tests.support.events import book, delist

TRIP = {"check_in": str(july(2)), "checkOut": str(july(4))}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving_both(tmp_path_factory.mktemp("store")) as api:
        yield api


def events(*each):
    return json_format.MessageToDict(inventory_pb2.ApplyEventsRequest(events=each))


def shown(api):
    strip = api.fetch(GET_SIMILAR, {"anchorId": "0", "trip": TRIP, "count": 19}).json
    return {slot["listingId"] for slot in strip["listings"]}


def test_http_gives_the_strip_that_grpc_gives(api):
    reply = api.fetch(GET_SIMILAR, {"anchorId": "0", "trip": TRIP, "session_id": "s"})
    over_http = json_format.Parse(reply.text, similar_pb2.GetSimilarListingsResponse())
    with Client(api.target, timeout=60) as client:
        asked = request(0, july(2), july(4), session_id="s")
        over_grpc = client.similar_listings.GetSimilarListings(asked)
    over_http.request_id = over_grpc.request_id
    assert over_http == over_grpc and len(over_http.listings) == 10


def test_numbers_pass_for_ids_and_prices_and_a_surface_needs_no_prefix(api):
    def strip(**body):
        return api.fetch(GET_SIMILAR, body | {"sessionId": str(body)}).json | {"requestId": ""}

    loose = {"trip": TRIP | {"minPrice": 0.5, "max_price": 200}, "excludeIds": [2, "3"]}
    exact = {"trip": TRIP | {"minPrice": "0.5", "max_price": "200"}, "excludeIds": ["2", "3"]}
    answer = strip(anchorId=0, surface="sold_out", **loose)
    assert answer["trip"]["maxPrice"] == "200" and len(answer["listings"]) == 10
    assert answer == strip(anchorId="0", surface="SURFACE_SOLD_OUT", **exact)


def test_an_error_has_the_same_code_over_http_over_grpc_and_in_a_batch(api):
    past = request(0, "2020-01-01", "2020-01-03")
    assert api.fetch(GET_SIMILAR, json_format.MessageToDict(past)).json["errorCode"] == "past_trip"
    with Client(api.target, timeout=60) as client:
        batch = similar_pb2.BatchGetSimilarListingsRequest(requests=[past])
        [answer] = client.similar_listings.BatchGetSimilarListings(batch).responses
        with pytest.raises(grpc.RpcError) as refusal:
            client.similar_listings.GetSimilarListings(past)
    assert answer.failure.error_code == "past_trip"
    assert error_code(refusal.value) == "past_trip"


def test_a_booking_over_http_closes_the_night(api):
    assert api.fetch(APPLY_EVENTS, events(book(1, "b", 3, 5))).json == {"superseded": []}
    assert "1" not in shown(api) and "2" in shown(api)


@pytest.mark.parametrize(
    ("path", "body", "status", "code", "says"),
    [
        (GET_SIMILAR, {"anchorId": "nowhere"}, 404, "NOT_FOUND", "nowhere"),
        (GET_SIMILAR, {"anchor": "0"}, 400, "INVALID_ARGUMENT", 'no field named "anchor"'),
        (GET_SIMILAR, {"anchorId": "0", "count": "x"}, 400, "INVALID_ARGUMENT", "count"),
        (GET_SIMILAR, b"[]", 400, "INVALID_ARGUMENT", "JSON object"),
        (GET_SIMILAR, b'{"anchorId": "\xff"}', 400, "INVALID_ARGUMENT", "utf-8"),
        (GET_SIMILAR, b'{"trip":' * 100_000, 400, "INVALID_ARGUMENT", "recursion"),
        (GET_SIMILAR, b" " * (MAX_MESSAGE_BYTES + 1), 413, "RESOURCE_EXHAUSTED", "size"),
        (GET_SIMILAR, None, 405, "INVALID_ARGUMENT", "openapi"),
        ("/v1/similar", {}, 404, "UNIMPLEMENTED", "openapi"),
    ],
    ids=range(9),
)
def test_faults_are_named(api, path, body, status, code, says):
    reply = api.fetch(path, body)
    assert (reply.status, reply.json["code"]) == (status, code)
    assert says in reply.json["message"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Type": "text/plain"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
    ],
)
def test_what_another_sites_page_could_send_does_not_write(api, headers):
    assert api.fetch(APPLY_EVENTS, events(delist(5)), headers).status in (403, 415)
    assert "5" in shown(api)


def test_a_garbled_request_is_refused_and_is_not_quoted_in_the_log(api, caplog):
    reply = api.fetch(GET_SIMILAR, b"not gzip", {"Content-Encoding": "gzip"})
    assert (reply.status, reply.json["code"]) == (400, "INVALID_ARGUMENT")
    with socket.create_connection(("127.0.0.1", api.http_port), 60) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nAuthorization: Bearer a-secret\0\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert "Traceback" not in caplog.text and "a-secret" not in caplog.text


def test_the_openapi_document_is_valid_and_describes_the_answers(api):
    document = api.fetch("/openapi.json").json
    validate(document)
    assert document["paths"][GET_SIMILAR]["post"]["description"] == "One strip."
    for path, body in {GET_SIMILAR: {"anchorId": "0"}, "/coview.v1.Admin/GetStatus": {}}.items():
        schema = document["paths"][path]["post"]["responses"]["200"]["content"]
        schema = schema["application/json"]["schema"] | {"unevaluatedProperties": False}
        OAS31Validator(document | schema).validate(api.fetch(path, body).json)


def test_status_names_the_versions(api):
    status = api.fetch("/coview.v1.Admin/GetStatus", b"").json
    assert (status["ready"], status["listings"], status["region"]) == (True, 20, "local")
    strip = api.fetch(GET_SIMILAR, {"anchorId": "0"}).json
    assert status["snapshotVersion"] == strip["snapshotVersion"]


slots = st.fixed_dictionaries(
    {"listing_id": st.text(), "score": st.floats(width=32), "probability": st.floats()}
)
strips = st.builds(
    similar_pb2.GetSimilarListingsResponse,
    listings=st.lists(slots, max_size=3),
    trip=st.none() | st.fixed_dictionaries({"dates_source": st.integers(0, 9)}),
    failure=st.none() | st.just({}),
)
others = st.sampled_from(
    [
        admin_pb2.EraseVisitorResponse(removed={"strips": 2}),
        admin_pb2.GetStatusResponse(export_cut={"seconds": 5}),
        inventory_pb2.ApplyEventsRequest(events=[book(1, "b", 2, 3, revision=2**60), delist(1)]),
        inventory_pb2.ApplyEventsResponse(superseded=[{"index": 0}, {}]),
    ]
)


@settings(derandomize=True, deadline=None)
@given(strips | others)
def test_the_quick_writer_agrees_with_protobufs(message):
    quick, standard = json.loads(json_writer(type(message))(message)), to_standard(message)
    # Either may print a float with a digit more than its 32 bits need.
    for slot in quick["listings"] + standard["listings"] if "eligibleCount" in quick else ():
        parsed = json_format.ParseDict({"probability": slot["score"]}, similar_pb2.SimilarListing())
        slot["score"] = similar_pb2.SimilarListing(score=parsed.probability).SerializeToString()
    assert quick == standard


@pytest.mark.parametrize(
    "body",
    [
        b'{"excludeIds": ["a", "\\u00e9"], "recent_listing_ids": ["b"], "trip": {"guests": 2}}',
        b'{"excludeIds": [], "recentListingIds": null}',
        b'{"excludeIds": ["a", ["b"]]}',
        b'{"excludeIds": ["a", null]}',
        b'{"anchorId": {}}',
        b'{"excludeIds": ["\\ud800"]}',
        b'{"excludeIds": ["a"], "excludeIds": ["b"]}',
        b'{"trip": 5}',
    ],
)
def test_the_quick_reader_agrees_with_protobufs(body):
    kind = similar_pb2.GetSimilarListingsRequest
    try:
        standard = json_format.Parse(body, kind())
    except json_format.ParseError:
        with pytest.raises(InputError):
            json_reader(kind)(body)
    else:
        assert json_reader(kind)(body) == standard
