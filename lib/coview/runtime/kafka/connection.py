"""Kafka's clients, with the settings that every topic needs."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

from coview.core.errors import UnavailableError
from coview.runtime.kafka.oauth import TokenProvider
from coview.runtime.kafka.settings import KafkaSettings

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
        "allow_auto_create_topics": False,
        # Whoever reads our topics ignores repeats and order, so sequence numbers buy nothing.
        "enable_idempotence": False,
        "max_block_ms": _TIMEOUT_MS,
        "delivery_timeout_ms": 2 * _TIMEOUT_MS,
        "metrics_enabled": False,
    }
    return _open(KafkaProducer, _connection(settings) | defaults | overrides)


def open_consumer(settings: KafkaSettings, **overrides: Any) -> KafkaConsumer:
    defaults = {
        "allow_auto_create_topics": False,
        "enable_auto_commit": False,
        # Any other value skips lost messages in silence.
        "auto_offset_reset": "none",
        "isolation_level": "read_committed",
        "fetch_max_wait_ms": 25,
        "metrics_enabled": False,
    }
    return _open(KafkaConsumer, _connection(settings) | defaults | overrides)


def open_admin(settings: KafkaSettings, **overrides: Any) -> KafkaAdminClient:
    return _open(KafkaAdminClient, _connection(settings) | overrides)


def _open(kind: Any, config: dict[str, Any]) -> Any:
    """A constructor that reaches no broker would leave its thread and sockets open."""
    with ExitStack() as leftovers:

        def network(**options: Any) -> Any:
            return leftovers.enter_context(closing(kind.DEFAULT_CONFIG["kafka_client"](**options)))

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
    protocol = "SSL" if settings.kafka_tls or any(files.values()) else "PLAINTEXT"
    credentials: dict[str, Any] = {}
    if settings.kafka_sasl == "OAUTHBEARER":
        credentials["sasl_oauth_token_provider"] = provider = TokenProvider(settings)
        # Inside the library a failure would pass for a broker that is down.
        provider.token()
    elif settings.kafka_password is not None:
        credentials["sasl_plain_username"] = settings.kafka_username
        credentials["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    config: dict[str, Any] = {
        "bootstrap_servers": [host.strip() for host in (settings.kafka or "").split(",")],
        "client_id": "coview",
        "security_protocol": f"SASL_{protocol}" if credentials else protocol,
        "sasl_mechanism": settings.kafka_sasl if credentials else None,
        "bootstrap_timeout_ms": _TIMEOUT_MS,
        "request_timeout_ms": _TIMEOUT_MS,
        "reconnect_backoff_ms": 5,
        "reconnect_backoff_max_ms": 500,
        **credentials,
        **{name: str(path) for name, path in files.items() if path},
    }
    if settings.kafka_api_version:
        config["api_version"] = tuple(map(int, settings.kafka_api_version.split(".")))
    return config
