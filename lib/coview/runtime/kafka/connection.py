"""Producers and consumers with the settings that every topic needs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError, KafkaProtocolError
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.broker_version_data import BrokerVersionData

from coview.core.errors import UnavailableError
from coview.runtime.kafka.settings import KafkaSettings

# Seconds that a broker has to answer.
TIMEOUT = 4.0
_TIMEOUT_MS = int(TIMEOUT * 1000)
# The last version of Kafka that asks for a broker's versions in the first, plain form.
_PLAIN_VERSION = (2, 3)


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


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Negotiates as the library does, unless the broker's answer cannot be decoded.

    librdkafka's mock garbles its refusal of a newer form of the question.
    """

    broker_version_data: BrokerVersionData | None

    def get_connection(self, *arguments: Any, **options: Any) -> Any:
        connection = super().get_connection(*arguments, **options)
        if self.broker_version_data is None:
            connection.init_future.add_errback(self._fall_back)
        return connection

    def _fall_back(self, error: Exception) -> None:
        if isinstance(error, KafkaProtocolError) and self.broker_version_data is None:
            self.broker_version_data = BrokerVersionData(_PLAIN_VERSION)


def _open(kind: Callable[..., Any], config: dict[str, Any]) -> Any:
    """A constructor that reaches no broker leaves its thread and sockets open, at every retry."""
    with ExitStack() as leftovers:

        def network(**options: Any) -> KafkaNetClient:
            selector = NetworkSelector(**options)
            client = KafkaNetClient(selector, _Connections(selector, **options))
            leftovers.callback(client.close)
            return client

        try:
            opened = kind(**config, kafka_client=network)
        except KafkaError as error:
            raise UnavailableError(
                f"Kafka cannot be reached: {error}. If it is up, check --kafka-tls and the "
                "credentials."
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
        "reconnect_backoff_ms": 5,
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
