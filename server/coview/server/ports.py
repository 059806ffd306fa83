"""The ports that a server listens on."""

import socket
from typing import NamedTuple

from coview.core.errors import InputError


class Ports(NamedTuple):
    grpc: int
    http: int | None


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def cannot_listen(host: str, port: int, error: Exception) -> InputError:
    # gRPC does not say why.
    cause = getattr(error, "strerror", None) or "it may be in use"
    return InputError(f"cannot listen on {address(host, port)}: {cause}. Choose another port.")


def reserve(host: str, port: int) -> socket.socket:
    """Hold a port that workers can share, after making sure that no other server listens on it."""
    try:
        family = socket.getaddrinfo(host, port)[0][0]
        socket.create_server((host, port), family=family).close()
        reserved = socket.socket(family)
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        reserved.bind((host, port))
    except OSError as error:
        raise cannot_listen(host, port, error) from None
    return reserved
