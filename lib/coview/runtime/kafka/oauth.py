"""Tokens for SASL OAUTHBEARER: from a file that something else renews, or from a token endpoint."""

import base64
import json
import time
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

from kafka.net.sasl.oauth import AbstractTokenProvider

from coview.core.errors import UnavailableError
from coview.runtime.kafka.settings import KafkaSettings

_TIMEOUT = 3.0


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """The library asks for a token at each connection, and again before a session expires."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._token, self._renew_at = "", 0.0

    def token(self) -> str:
        try:
            if self._settings.kafka_token_file:
                return self._settings.kafka_token_file.read_text().strip()
            if time.monotonic() >= self._renew_at:
                self._token, lifetime = self._request_token()
                self._renew_at = time.monotonic() + lifetime / 2
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UnavailableError(f"there is no OAuth token for Kafka: {error}") from error
        return self._token

    def extensions(self) -> dict[str, str]:
        pairs = (self._settings.kafka_sasl_extensions or "").split(",")
        return dict(pair.split("=", 1) for pair in pairs if pair)

    def _request_token(self) -> tuple[str, float]:
        """The client credentials grant of RFC 6749. Returns the token and its seconds of life."""
        settings = self._settings
        assert settings.kafka_token_url and settings.kafka_username and settings.kafka_password
        form = {"grant_type": "client_credentials"}
        if settings.kafka_token_scope:
            form["scope"] = settings.kafka_token_scope
        client = settings.kafka_username, settings.kafka_password.get_secret_value()
        basic = base64.b64encode(":".join(map(quote_plus, client)).encode()).decode()
        request = Request(settings.kafka_token_url, urlencode(form).encode())
        # The secret must not follow a redirect to another host.
        request.add_unredirected_header("Authorization", f"Basic {basic}")
        with urlopen(request, timeout=_TIMEOUT) as response:
            answer = json.load(response)
        return answer["access_token"], float(answer.get("expires_in", 60))
