import base64
import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest
from pydantic import ValidationError

from coview.core.errors import UnavailableError
from coview.lab.services.process import LOOPBACK
from coview.runtime.kafka.publisher import Publisher
from coview.runtime.kafka.settings import KafkaSettings


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        client = base64.b64decode(self.headers["Authorization"].removeprefix("Basic "))
        asks_well = form == {"grant_type": ["client_credentials"], "scope": ["kafka"]}
        self.send_response(200 if asks_well and client == b"coview:se%3Asame" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": "issued", "expires_in": 3600}).encode())

    def log_message(self, *_):
        pass


def open_publisher(kafka, **settings):
    return closing(
        Publisher(KafkaSettings(kafka=kafka.hosts, kafka_sasl="OAUTHBEARER", **settings))
    )


def publish(publisher):
    publisher.publish("coview.events", [(b"key", b"value", [])])


def test_a_token_comes_from_an_endpoint_for_the_clients_secret(scripted_kafka):
    scripted_kafka.admits = {"auth": "Bearer issued", "logicalCluster": "lkc-1"}.__eq__
    with HTTPServer((LOOPBACK, 0), TokenEndpoint) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=(0.02,), daemon=True).start()
        settings = {
            "kafka_token_url": f"http://{LOOPBACK}:{endpoint.server_port}/token",
            "kafka_token_scope": "kafka",
            "kafka_sasl_extensions": "logicalCluster=lkc-1",
            "kafka_username": "coview",
        }
        with open_publisher(scripted_kafka, kafka_password="se:same", **settings) as publisher:
            publish(publisher)
        with (
            open_publisher(scripted_kafka, kafka_password="mistyped", **settings) as publisher,
            pytest.raises(UnavailableError, match=r"no OAuth token.*401"),
        ):
            publish(publisher)
        endpoint.shutdown()


def test_a_renewed_token_file_is_used_at_the_next_connection(scripted_kafka, tmp_path):
    file = tmp_path / "token"
    file.touch()
    with open_publisher(scripted_kafka, kafka_token_file=file) as publisher:
        for token in "first", "second":
            scripted_kafka.down()
            file.write_text(f"{token}\n")
            scripted_kafka.admits = {"auth": f"Bearer {token}"}.__eq__
            scripted_kafka.up()
            publish(publisher)


def test_a_secret_is_not_sent_in_the_clear():
    client = {"kafka_sasl": "OAUTHBEARER", "kafka_username": "a", "kafka_password": "b"}
    with pytest.raises(ValidationError, match="https"):
        KafkaSettings(kafka_token_url="http://localhost.example/token", **client)
