"""Producers and consumers with the settings that every topic needs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError
from kafka.net.compat import KafkaNetClient

from coview.core.errors import UnavailableError
from coview.stores.kafka.settings import KafkaSettings

# Seconds that a broker has to answer.
TIMEOUT = 4.0
_TIMEOUT_MS = int(TIMEOUT * 1000)


@contextmanager
def reaching_kafka() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise UnavailableError(f"Kafka cannot be used: {error}") from error


def open_producer(settings: KafkaSettings, **overrides: Any) -> KafkaProducer:
    """A send succeeds once every in-sync broker has it. Only its future tells of a failure."""
    defaults = {
        "acks": "all",
        # Whoever reads our topics ignores repeats and order, so sequence numbers buy nothing.
        "enable_idempotence": False,
        "max_block_ms": _TIMEOUT_MS,
        "delivery_timeout_ms": 2 * _TIMEOUT_MS,
    }
    return _open(KafkaProducer, _connection(settings) | defaults | overrides)


def open_consumer(settings: KafkaSettings, **overrides: Any) -> KafkaConsumer:
    defaults = {
        "enable_auto_commit": False,
        # Any other value skips lost messages in silence.
        "auto_offset_reset": "none",
        # A question about offsets waits behind the fetch on its connection.
        "fetch_max_wait_ms": 25,
    }
    return _open(KafkaConsumer, _connection(settings) | defaults | overrides)


def _open(kind: Callable[..., Any], config: dict[str, Any]) -> Any:
    """A constructor that reaches no broker leaves its thread and sockets open, at every retry."""
    with ExitStack() as leftovers:

        def network(**options: Any) -> KafkaNetClient:
            client = KafkaNetClient(**options)
            leftovers.callback(client.close)
            return client

        try:
            opened = kind(**config, kafka_client=network)
        except KafkaError as error:
            raise UnavailableError(
                f"Kafka cannot be reached: {error}. If it is up, check --kafka-tls, the "
                "credentials, and whether it needs --kafka-api-version (the mock broker needs 2.3)."
            ) from error
        leftovers.pop_all()
    return opened


def _connection(settings: KafkaSettings) -> dict[str, Any]:
    files = {
        "ssl_cafile": settings.kafka_ca,
        "ssl_certfile": settings.kafka_certificate,
        "ssl_keyfile": settings.kafka_key,
    }
    tls = settings.kafka_tls or any(files.values())
    config: dict[str, Any] = {
        "bootstrap_servers": [host.strip() for host in (settings.kafka or "").split(",")],
        "client_id": "coview",
        "security_protocol": "SSL" if tls else "PLAINTEXT",
        "bootstrap_timeout_ms": _TIMEOUT_MS,
        "request_timeout_ms": _TIMEOUT_MS,
        "reconnect_backoff_max_ms": 500,
        "metrics_enabled": False,
        **{name: str(path) for name, path in files.items() if path},
    }
    if settings.kafka_api_version:
        config["api_version"] = tuple(map(int, settings.kafka_api_version.split(".")))
    if settings.kafka_password is not None:
        config |= {
            "security_protocol": f"SASL_{config['security_protocol']}",
            "sasl_mechanism": settings.kafka_sasl,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": settings.kafka_password.get_secret_value(),
        }
    return config
