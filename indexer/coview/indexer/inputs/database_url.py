"""A database's URL, whose password must reach no message."""

import re
from urllib.parse import unquote

from pydantic import SecretStr

SQLITE = "sqlite:///"
# SQLAlchemy's URLs name a driver too, as in postgresql+psycopg://.
_POSTGRESQL = re.compile(r"^postgres(ql)?(\+\w+)?://")


def checked_url(url: SecretStr) -> SecretStr:
    text = _POSTGRESQL.sub("postgresql://", url.get_secret_value().strip())
    if not text.startswith(("postgresql://", SQLITE)):
        raise ValueError("must be like postgresql://reader@host/shop or sqlite:///shop.db")
    # The driver would take part of such a password for the host, and print it.
    if not text.startswith(SQLITE) and re.search(r"[@/?]|%(?![0-9a-fA-F]{2})", _credentials(text)):
        raise ValueError(
            "write @ as %40, / as %2F, ? as %3F and % as %25 in the user and the password, or "
            "give the password in PGPASSWORD"
        )
    hosts = re.split("[/?]", text.partition("://")[2].rpartition("@")[2])[0]
    if re.search(r":(?!\d*(,|$))", re.sub(r"\[.*?\]", "", hosts)):
        raise ValueError("the port must be a number, and a password must be followed by @host")
    return SecretStr(text)


def without_password(message: str, url: str) -> str:
    passwords = [_credentials(url).partition(":")[2], *re.findall(r"password=([^&]*)", url)]
    for password in filter(None, passwords):
        message = message.replace(password, "***").replace(unquote(password), "***")
    return message


def _credentials(url: str) -> str:
    return url.partition("://")[2].rpartition("@")[0]
