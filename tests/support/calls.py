"""One way to make a call over either transport, and to learn how it ended."""

import json
import ssl
import urllib.error
import urllib.request
from contextlib import contextmanager
from typing import NamedTuple

import grpc
from google.protobuf import json_format

from coview.client.channels import open_channel
from coview.lab.services.process import free_port
from tests.support.catalogue import export_of, homes, store_of
from tests.support.server import serving

GET_SIMILAR = "/coview.v1.SimilarListings/GetSimilarListings"
BATCH = "/coview.v1.SimilarListings/BatchGetSimilarListings"
APPLY_EVENTS = "/coview.v1.Inventory/ApplyEvents"


class Reply(NamedTuple):
    status: int
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Api(NamedTuple):
    target: str
    http_port: int

    def fetch(self, path, body=None, headers=None, tls=None):
        context = tls and ssl.create_default_context(cafile=tls.authority)
        if tls and tls.certificate:
            context.load_cert_chain(tls.certificate, tls.key)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{self.http_port}{path}"
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        asked = urllib.request.Request(
            url, data, {"Content-Type": "application/json"} | (headers or {})
        )
        direct = urllib.request.ProxyHandler({})
        opener = urllib.request.build_opener(direct, urllib.request.HTTPSHandler(context=context))
        try:
            with opener.open(asked, timeout=60) as reply:
                return Reply(reply.status, reply.read().decode())
        except urllib.error.HTTPError as error:
            return Reply(error.code, error.read().decode())

    def code(self, transport, path, message, headers=None, tls=None):
        """The name of the call's status."""
        if transport == "http":
            try:
                reply = self.fetch(path, json_format.MessageToDict(message), headers, tls)
            except OSError:
                return "UNAVAILABLE"
            return "OK" if reply.status == 200 else reply.json["code"]
        with open_channel(self.target, tls) as channel:
            metadata = tuple((headers or {}).items())
            try:
                channel.unary_unary(path)(message.SerializeToString(), 60, metadata)
            except grpc.RpcError as error:
                return error.code().name
        return "OK"


@contextmanager
def serving_both(folder, **settings):
    """Twenty homes in Lisbon, over gRPC and HTTP."""
    store_of(folder, export_of(homes(20, capacity=2, price=100)))
    http_port = free_port()
    with serving(folder, http_port=http_port, **settings) as target:
        yield Api(target, http_port)
