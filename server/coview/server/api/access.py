"""Who may read and who may write."""

from functools import partial
from hmac import compare_digest

from grpc import StatusCode
from pydantic import SecretStr

from coview.server.api.methods import CallError
from coview.server.api.settings import ApiSettings


class Access:
    def __init__(self, settings: ApiSettings) -> None:
        self._writers = _plain(settings.write_token)
        self._all = _plain(settings.read_token) + self._writers
        anonymous = settings.allow_anonymous or not settings.has_credentials
        # The handshake has checked the caller's certificate, which is a credential to read.
        certified = settings.tls_client_ca is not None and not settings.read_token
        self._open_reads = anonymous or certified
        self._open_writes = anonymous and not self._writers

    def is_open(self, *, writes: bool) -> bool:
        return self._open_writes if writes else self._open_reads

    def admits(self, authorization: str, *, writes: bool) -> bool:
        """`authorization` is the header of that name."""
        tokens = self._writers if writes else self._all
        return self.is_open(writes=writes) or _bears(authorization, tokens)

    def check(self, authorization: str, *, writes: bool) -> None:
        if self.admits(authorization, writes=writes):
            return
        if writes and _bears(authorization, self._all):
            raise CallError(StatusCode.PERMISSION_DENIED, "this token may only read")
        needed = "a write token" if writes else "a token"
        message = f"send {needed} of this server as `authorization: Bearer TOKEN`"
        raise CallError(StatusCode.UNAUTHENTICATED, message)


def _plain(tokens: list[SecretStr]) -> list[bytes]:
    return [token.get_secret_value().encode() for token in tokens]


def _bears(authorization: str, tokens: list[bytes]) -> bool:
    scheme, _, text = authorization.partition(" ")
    given = partial(compare_digest, text.strip().encode(errors="replace"))
    return scheme.lower() == "bearer" and any(map(given, tokens))
