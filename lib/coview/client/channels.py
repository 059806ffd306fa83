"""The connection to one region."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import grpc

_OPTIONS = [
    # A name that resolves to several replicas spreads calls over them.
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    # By default gRPC waits up to two minutes before it tries a region that has come back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", 64 << 20),
]


class Tls(NamedTuple):
    """PEM files. With no authority the system's are trusted; a certificate is for mutual TLS."""

    authority: str | Path | None = None
    certificate: str | Path | None = None
    key: str | Path | None = None


def open_channel(target: str, tls: Tls | None, library: Any = grpc) -> Any:
    """`library` is `grpc` or `grpc.aio`."""
    if tls is None:
        return library.insecure_channel(target, _OPTIONS)
    authority, certificate, key = (Path(file).read_bytes() if file else None for file in tls)
    credentials = grpc.ssl_channel_credentials(authority, key, certificate)
    return library.secure_channel(target, credentials, _OPTIONS)
