import pytest
import trustme
from pydantic import ValidationError

from coview.core.errors import UnavailableError
from coview.lab.services.process import free_port
from coview.lab.services.redis import RedisServer
from coview.server.replica.settings import ReplicaSettings
from coview.storage.ledger.redis import RedisLedger
from coview.storage.ledger.settings import LedgerSettings


def test_redis_over_mutual_tls_with_a_password(tmp_path):
    authority, port = trustme.CA(), free_port()
    ca, stranger, both = (tmp_path / f"{name}.pem" for name in ("ca", "stranger", "both"))
    authority.cert_pem.write_to_path(ca)
    trustme.CA().cert_pem.write_to_path(stranger)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    tls = ["--tls-port", port, "--tls-ca-cert-file", ca]
    tls += ["--tls-cert-file", both, "--tls-key-file", both]
    good = {
        "redis": f"rediss://127.0.0.1:{port}",
        "redis_password": "sesame",
        "redis_ca": ca,
        "redis_certificate": both,
    }

    def head(**changes):
        with RedisLedger(LedgerSettings(**good | changes)) as ledger:
            return ledger.read(0).head

    with RedisServer(tmp_path / "redis", *tls, password="sesame"):
        assert head() == 0
        for bad in (
            {"redis_password": "sesame2"},
            {"redis_ca": stranger},
            {"redis_certificate": None},
        ):
            with pytest.raises(UnavailableError) as refusal:
                head(**bad)
            assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"redis": "127.0.0.1:6379"}, "must be a URL"),
        ({"redis": "redis://127.0.0.1"}, "go together"),
        ({"kafka": "127.0.0.1:port"}, "HOST:PORT"),
        ({"kafka_username": "ann"}, "given together"),
    ],
)
def test_a_half_given_connection_is_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        ReplicaSettings(store="store", **settings)
