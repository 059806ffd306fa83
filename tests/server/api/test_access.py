import grpc
import pytest
import trustme
from google.protobuf.empty_pb2 import Empty
from grpc_health.v1 import health_pb2

from coview.cli.main import main
from coview.client import Client, Tls
from coview.lab.services.cluster import is_serving
from coview.lab.services.process import free_port
from coview.server.api.access import Access
from coview.server.api.settings import ApiSettings
from tests.support.calls import APPLY_EVENTS, GET_SIMILAR, serving_both
from tests.support.catalogue import ids_of, july, request
from tests.support.events import book

READ, WRITE, NEXT_WRITE = "token-that-reads", "token-that-writes", "token-being-rotated-in"
both_transports = pytest.mark.parametrize("transport", ["grpc", "http"])


def bearer(token):
    return {"authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    tokens = {"read_token": [f"{READ}\n"], "write_token": [WRITE, NEXT_WRITE]}
    with serving_both(tmp_path_factory.mktemp("store"), **tokens) as api:
        yield api


def rpcs(api, writes):
    """From the server's own table, so that a service added later is tested too."""
    paths = api.fetch("/openapi.json").json["paths"]
    return [path for path, item in paths.items() if item["post"]["x-writes"] == writes]


@both_transports
def test_every_writing_rpc_refuses_a_missing_wrong_or_read_only_credential(api, transport):
    writers = rpcs(api, writes=True)
    assert {APPLY_EVENTS, "/coview.v1.Admin/EraseVisitor"} <= set(writers)
    for path in writers:
        for headers in {}, bearer(""), bearer(WRITE[:-1]), {"authorization": f"Basic {WRITE}"}:
            assert api.code(transport, path, Empty(), headers) == "UNAUTHENTICATED"
        assert api.code(transport, path, Empty(), bearer(READ)) == "PERMISSION_DENIED"
        for token in WRITE, NEXT_WRITE:
            assert api.code(transport, path, Empty(), bearer(token)) in ("OK", "INVALID_ARGUMENT")


@both_transports
def test_reading_takes_either_token(api, transport):
    for path in rpcs(api, writes=False):
        assert api.code(transport, path, Empty()) == "UNAUTHENTICATED"
    for token in READ, WRITE:
        assert api.code(transport, GET_SIMILAR, request(0), bearer(token)) == "OK"


def test_a_refused_booking_changes_nothing(api):
    with Client(api.target, token=READ, timeout=60) as client:
        with pytest.raises(grpc.RpcError):
            client.apply_events([book(1, "b", 2, 4)])
        assert "1" in ids_of(client.similar("0", check_in=july(2), check_out=july(4), count=19))


def test_probes_need_no_token_and_metrics_do(api):
    assert is_serving(api.target) and api.fetch("/healthz").status == 200
    assert api.fetch("/metrics").status == 401
    assert api.fetch("/metrics", headers=bearer(READ)).status == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "coview.example", ""])
def test_binding_beyond_loopback_needs_credentials(host, tmp_path, capsys):
    assert main(["serve", "--store", str(tmp_path), "--host", host]) == 1
    assert "--allow-anonymous" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "reads", "writes"),
    [
        ({}, True, True),
        ({"read_token": [READ]}, False, False),
        ({"write_token": [WRITE]}, False, False),
        ({"host": "0.0.0.0", "allow_anonymous": True}, True, True),
        ({"allow_anonymous": True, "write_token": [WRITE]}, True, False),
    ],
)
def test_what_a_caller_with_no_token_may_do(settings, reads, writes):
    access = Access(ApiSettings(**settings))
    assert (access.admits("", writes=False), access.admits("", writes=True)) == (reads, writes)


@pytest.mark.parametrize("tokens", [("tiny", WRITE), (WRITE, WRITE)])
def test_a_weak_or_shared_token_is_refused_without_being_shown(tokens, tmp_path, capsys):
    flags = ["--read-token", tokens[0], "--write-token", tokens[1]]
    assert main(["serve", "--store", str(tmp_path), *flags]) == 1
    said = capsys.readouterr().err
    assert "token must" in said and tokens[0] not in said


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self._folder, self._own = folder, trustme.CA()
        self.file = folder / "authority.pem"
        self._own.cert_pem.write_to_path(self.file)

    def issue(self, name, folder=None):
        issued = self._own.issue_cert(name)
        certificate, key = ((folder or self._folder) / f"{name}.{end}" for end in ("crt", "key"))
        issued.cert_chain_pems[0].write_to_path(certificate)
        issued.private_key_pem.write_to_path(key)
        return certificate, key


@both_transports
def test_mutual_tls_lets_a_certificate_read_and_only_a_token_write(tmp_path, transport):
    ours, theirs = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs")
    certificate, key = ours.issue("127.0.0.1")
    files = {"tls_certificate": certificate, "tls_key": key, "tls_client_ca": ours.file}
    known, probes = Tls(ours.file, *ours.issue("web")), free_port()
    with serving_both(tmp_path / "store", write_token=[WRITE], health_port=probes, **files) as api:
        assert api.code(transport, GET_SIMILAR, request(0), tls=known) == "OK"
        assert api.code(transport, APPLY_EVENTS, Empty(), tls=known) == "UNAUTHENTICATED"
        assert api.code(transport, APPLY_EVENTS, Empty(), bearer(WRITE), known) == "OK"
        for stranger in None, Tls(ours.file), Tls(ours.file, *theirs.issue("web")):
            assert api.code(transport, GET_SIMILAR, request(0), tls=stranger) == "UNAVAILABLE"
        plain = api._replace(target=f"127.0.0.1:{probes}")
        alive = health_pb2.HealthCheckRequest(service="liveness")
        assert plain.code("grpc", "/grpc.health.v1.Health/Check", alive) == "OK"
        assert plain.code("grpc", GET_SIMILAR, request(0)) == "UNIMPLEMENTED"


@both_transports
def test_a_renewed_certificate_is_used_with_no_restart(tmp_path, transport):
    old, new = Authority(tmp_path / "old"), Authority(tmp_path / "new")
    certificate, key = old.issue("127.0.0.1", tmp_path)
    with serving_both(tmp_path / "store", tls_certificate=certificate, tls_key=key) as api:
        assert api.code(transport, GET_SIMILAR, request(0), tls=Tls(new.file)) == "UNAVAILABLE"
        key.write_text("half written")
        assert api.code(transport, GET_SIMILAR, request(0), tls=Tls(old.file)) == "OK"
        new.issue("127.0.0.1", tmp_path)
        assert api.code(transport, GET_SIMILAR, request(0), tls=Tls(new.file)) == "OK"
