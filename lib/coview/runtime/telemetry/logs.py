"""Logs on standard error, as JSON or text, with secrets struck out."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import parse_qs, unquote

from pydantic import SecretStr

from coview.runtime.telemetry import tracing
from coview.runtime.telemetry.settings import ProcessSettings

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s:]*:([^/\s]*)(?=@)")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, secrets: Iterable[str], fields: dict[str, str]) -> None:
        super().__init__()
        self._as_json, self._fields = as_json, fields
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        # Our own messages hold no secret, but a library's fault may quote anything.
        message = _URL_CREDENTIALS.sub("***", super().format(record))
        for secret in self._secrets:
            message = message.replace(secret, "***")
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level = record.levelname.lower()
        if not self._as_json:
            return f"{time[11:19]} {level}: {message}"
        entry = {"time": time, "level": level, "logger": record.name, "message": message}
        if parent := tracing.current_parent():
            entry["trace_id"], entry["span_id"] = parent.split("-")[1:3]
        return json.dumps(entry | self._fields)


@contextmanager
def logging_to_stderr(settings: ProcessSettings, service: str, region: str) -> Iterator[None]:
    fields = {"service": service, "region": region}
    as_json = settings.telemetry.log_format == "json" or (
        settings.telemetry.log_format == "auto" and not sys.stderr.isatty()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json, _secrets(settings), fields))
    # Libraries stay at warnings whatever the level: below that they print their configuration.
    logging.getLogger("coview").setLevel(settings.telemetry.log_level.upper())
    # It logs every attempt to reconnect. What that means for us, we log once.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def _secrets(settings: ProcessSettings) -> Iterator[str]:
    for value in settings.given().values():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, SecretStr):
                text = each.get_secret_value()
                if "://" in text:
                    yield from map(unquote, _URL_CREDENTIALS.findall(text))
                    yield from parse_qs(text.partition("?")[2]).get("password", ())
                else:
                    yield text
