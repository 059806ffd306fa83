"""Where a server listens, whom it lets in, and when it sheds load."""

import ipaddress
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from coview.core.settings import Settings

_SHORTEST_TOKEN = 8


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class ApiSettings(Settings):
    host: str = "127.0.0.1"
    """The address to listen on. Beyond loopback, credentials are required."""
    port: int = Field(default=50051, ge=0, le=65535)
    """The gRPC port. 0 takes a free one."""
    http_port: int | None = Field(default=None, ge=0, le=65535)
    """Serve the same RPCs as HTTP/JSON on this port. 0 takes a free one."""
    health_port: int | None = Field(default=None, ge=1, le=65535)
    """A gRPC port with health checks alone and no TLS, for Kubernetes' probes."""

    read_token: list[SecretStr] = Field(default_factory=list)
    """Bearer tokens that may read. Prefer the variable to the flag, which other users can see."""
    write_token: list[SecretStr] = Field(default_factory=list)
    """Bearer tokens that may read and write."""
    tls_certificate: Path | None = None
    """The server's certificate chain, as PEM. A renewed file is picked up by itself."""
    tls_key: Path | None = None
    """The private key of that certificate."""
    tls_client_ca: Path | None = None
    """Require of every caller a certificate signed by this authority."""
    allow_anonymous: bool = False
    """Let anyone who reaches the port read, and write too unless there is a write token."""

    connection_seconds: int = Field(default=0, ge=0, le=86_400)
    """Ask gRPC callers to reconnect this often, so that they find new replicas. 0 never does."""
    max_calls: int = Field(default=2048, ge=1)
    """How many calls of one kind may wait. Past that, the busiest caller's are refused."""
    max_wait_seconds: float = Field(default=1, gt=0)
    """Refuse as overload a call that has waited this long. Batches may wait ten times longer."""

    @field_validator("read_token", "write_token")
    @classmethod
    def _usable(cls, tokens: list[SecretStr]) -> list[SecretStr]:
        # A secret made from a file usually ends in a line break.
        texts = [token.get_secret_value().strip() for token in tokens]
        if not all(len(text) >= _SHORTEST_TOKEN and text.isascii() for text in texts):
            raise ValueError(f"a token must be {_SHORTEST_TOKEN} or more ASCII characters")
        return [SecretStr(text) for text in texts]

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("--tls-certificate and --tls-key must be given together")
        if self.tls_client_ca and not self.tls_certificate:
            raise ValueError("--tls-client-ca needs --tls-certificate and --tls-key")
        if set(self.read_token) & set(self.write_token):
            raise ValueError("a read token must differ from every write token")
        if not (self.has_credentials or self.allow_anonymous or is_loopback(self.host)):
            raise ValueError(
                f"listening on {self.host} would let anyone read and change the calendar. Set"
                " COVIEW_READ_TOKEN and COVIEW_WRITE_TOKEN, or pass --allow-anonymous."
            )
        return self

    @property
    def has_credentials(self) -> bool:
        return bool(self.read_token or self.write_token or self.tls_client_ca)
