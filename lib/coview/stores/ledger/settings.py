"""Which ledger a command uses, and how it is reached."""

from pathlib import Path

from pydantic import Field, FilePath, SecretStr, field_validator

from coview.core.settings import Settings
from coview.stores.settings import IndexSettings


class RedisSettings(Settings):
    redis: SecretStr | None = None
    """The region's Redis, as redis://HOST:PORT/DB, or rediss:// for TLS."""
    redis_password: SecretStr | None = None
    """Its password, unless the URL has one. Prefer the variable to the flag."""
    redis_ca: FilePath | None = None
    """The authority that signed Redis's certificate, in place of the system's."""
    redis_certificate: FilePath | None = None
    """A client certificate for Redis."""
    redis_key: FilePath | None = None
    """The private key of that certificate."""
    region: str = Field(default="local", pattern=r"^[A-Za-z0-9._-]{1,64}$")
    """The name of this region. Its servers and consumers must agree on it."""

    @field_validator("redis")
    @classmethod
    def _is_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("must be a URL like redis://HOST:6379/0")
        return url


class LedgerSettings(RedisSettings):
    ledger_folder: Path | None = None
    """Where the ledger is kept when there is no Redis. By default, in the store."""
    retention_days: float = Field(default=7, gt=0)
    """How long the events topic keeps an event. Retired entries are deleted after as long."""
    refuse_seconds: float = Field(default=900, gt=0)
    """Refuse to answer when the calendar may be this far behind Kafka."""
    session_minutes: float = Field(default=30, gt=0)
    """How long an idle session's trip and views are remembered."""


class CurrentSettings(IndexSettings, LedgerSettings):
    """For whatever reads the current export with the ledger applied."""
