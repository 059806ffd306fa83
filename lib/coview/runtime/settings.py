"""How Redis is reached."""

from pydantic import Field, FilePath, SecretStr, field_validator

from coview.core.settings import Settings

_SCHEMES = ("redis://", "rediss://", "redis+sentinel://", "rediss+sentinel://", "unix://")

DEFAULT_REGION = "local"


class RedisSettings(Settings):
    redis: SecretStr | None = None
    """The region's Redis: redis://HOST:PORT/DB, or redis+sentinel://HOST:PORT,HOST:PORT/NAME/DB.
    Write rediss for TLS."""
    redis_password: SecretStr | None = None
    """Its password, unless the URL has one. Prefer the variable to the flag."""
    sentinel_password: SecretStr | None = None
    """The password of Redis's Sentinels, if they have one."""
    redis_ca: FilePath | None = None
    """The authority that signed Redis's certificate, in place of the system's."""
    redis_certificate: FilePath | None = None
    """A client certificate for Redis."""
    redis_key: FilePath | None = None
    """The private key of that certificate."""
    region: str = Field(default=DEFAULT_REGION, pattern=r"^[A-Za-z0-9._-]{1,64}$")
    """The name of this region. Its servers and consumers must agree on it."""

    @field_validator("redis")
    @classmethod
    def _is_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(_SCHEMES):
            raise ValueError("must be a URL like redis://HOST:6379/0")
        return url
