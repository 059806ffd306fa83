"""The server's certificate for both transports, read again when it is renewed."""

import logging
import ssl
from pathlib import Path

import grpc

from coview.core.errors import InputError
from coview.server.api.settings import ApiSettings

_log = logging.getLogger(__name__)


class Certificates:
    def __init__(self, certificate: Path, key: Path, client_ca: Path | None) -> None:
        self._certificate, self._key, self._client_ca = certificate, key, client_ca
        self._loaded: list[int] = []
        try:
            self._load()
        except OSError as error:
            raise InputError(f"cannot use {certificate} with the key {key}: {error}") from None

    @classmethod
    def of(cls, settings: ApiSettings) -> "Certificates | None":
        if settings.tls_certificate is None or settings.tls_key is None:
            return None
        return cls(settings.tls_certificate, settings.tls_key, settings.tls_client_ca)

    def for_grpc(self) -> grpc.ServerCredentials:
        given = self._for_grpc

        def renewed() -> grpc.ServerCertificateConfiguration | None:
            nonlocal given
            self._refresh()
            before, given = given, self._for_grpc
            return None if given is before else given

        mutual = self._client_ca is not None
        return grpc.dynamic_ssl_server_credentials(given, renewed, mutual)  # type: ignore[arg-type]

    def for_http(self) -> ssl.SSLContext:
        def use_newest(connection: ssl.SSLObject, *_: object) -> None:
            self._refresh()
            connection.context = self._for_http

        context = self._for_http
        context.sni_callback = use_newest
        return context

    def _refresh(self) -> None:
        try:
            self._load()
        except OSError as error:
            _log.warning("Keeping the old certificate: %s", error)

    def _load(self) -> None:
        files = filter(None, (self._certificate, self._key, self._client_ca))
        if (changed := [file.stat().st_mtime_ns for file in files]) == self._loaded:
            return
        self._loaded = changed
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # With no password given, an encrypted key would be asked for at the terminal.
        context.load_cert_chain(self._certificate, self._key, password="")
        if self._client_ca:
            context.load_verify_locations(self._client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        self._for_http = context
        self._for_grpc = grpc.ssl_server_certificate_configuration(
            [(self._key.read_bytes(), self._certificate.read_bytes())],
            self._client_ca.read_bytes() if self._client_ca else None,
        )
