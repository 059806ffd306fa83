"""The mock has no TLS or SASL, so a proxy before it demands both, in Kafka's own framing."""

import socket
import socketserver
import ssl
import struct
import threading
from contextlib import closing, suppress

import pytest
import trustme

from coview.core.errors import UnavailableError
from coview.lab.services.process import LOOPBACK
from coview.runtime.kafka.publisher import Publisher
from coview.runtime.kafka.settings import KafkaSettings

API_VERSIONS, SASL_HANDSHAKE, SASL_AUTHENTICATE = 18, 17, 36
AUTHENTICATION_FAILED = 58
PASSWORD = "password-of-the-broker"


def frame(stream):
    head = stream.read(4)
    return head + stream.read(struct.unpack(">i", head)[0])


def with_sasl(versions):
    fault, count = struct.unpack_from(">hi", versions)
    added = struct.pack(">6h", SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 1)
    return struct.pack(">hi", fault, count + 2) + added + versions[6:]


class Guard(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            suppress(OSError, struct.error),
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(self.server.broker) as broker,
        ):
            requests, responses, admitted = client.makefile("rb"), broker.makefile("rb"), False
            while request := frame(requests):
                api, version, number = struct.unpack_from(">hhi", request, 4)
                if api == SASL_HANDSHAKE:
                    body = struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
                elif api == SASL_AUTHENTICATE:
                    admitted = request.endswith(f"\0coview\0{PASSWORD}".encode())
                    fault = 0 if admitted else AUTHENTICATION_FAILED
                    body = struct.pack(">hhi", fault, -1, 0) + bytes(8 * version)
                elif admitted or api == API_VERSIONS:
                    broker.sendall(request)
                    body = frame(responses)[8:]
                    body = with_sasl(body) if api == API_VERSIONS else body
                else:
                    return
                client.sendall(struct.pack(">ii", 4 + len(body), number) + body)


@pytest.fixture
def settings(kafka, tmp_path):
    authority, both = trustme.CA(), tmp_path / "client.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("coview").private_key_and_cert_chain_pem.write_to_path(both)
    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Guard) as proxy:
        proxy.daemon_threads, proxy.tls = True, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(LOOPBACK).configure_cert(proxy.tls)
        authority.configure_trust(proxy.tls)
        proxy.tls.verify_mode = ssl.CERT_REQUIRED
        proxy.broker = LOOPBACK, kafka.broker_port
        kafka.advertise(*proxy.server_address)
        threading.Thread(target=proxy.serve_forever, args=(0.02,)).start()
        yield {
            "kafka": f"{LOOPBACK}:{proxy.server_address[1]}",
            "kafka_api_version": "2.3",
            "kafka_ca": tmp_path / "ca.pem",
            "kafka_certificate": both,
            "kafka_key": both,
            "kafka_username": "coview",
            "kafka_password": PASSWORD,
        }
        proxy.shutdown()


def publish(settings):
    with closing(Publisher(KafkaSettings(**settings))) as publisher:
        publisher.publish("coview.events", [(b"key", b"value", [])])


def test_a_message_gets_through_mutual_tls_and_sasl_only_with_the_password(settings):
    publish(settings)
    with pytest.raises(UnavailableError) as refused:
        publish(settings | {"kafka_password": "mistyped"})
    assert "mistyped" not in str(refused.value)
