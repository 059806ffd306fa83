"""The address by which clients first reach the mock Kafka cluster.

The mock garbles its answer when kafka-python asks which versions it speaks. This answers that one
question, and passes on the rest. Clients keep the answer, and then talk to the broker directly.
"""

import socket
import socketserver
import struct
import threading
from contextlib import suppress
from typing import BinaryIO

from coview.lab.services.process import LOOPBACK

_API_VERSIONS, _UNSUPPORTED_VERSION = 18, 35
# By API key, the newest version that the mock answers properly.
_VERSIONS = {0: 7, 1: 11, 2: 5, 3: 8, 8: 7, 9: 5, 10: 2, 11: 5, 12: 3, 13: 1, 14: 3, 18: 2}
_VERSIONS |= {22: 1, 23: 2, 24: 1, 25: 1, 26: 1, 28: 2}


class BootstrapProxy(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, broker_port: int, port: int) -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.broker_port, self.port = broker_port, self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    server: BootstrapProxy

    def handle(self) -> None:
        address = LOOPBACK, self.server.broker_port
        with suppress(OSError), socket.create_connection(address) as broker:
            self._relay(broker)

    def _relay(self, broker: socket.socket) -> None:
        requests, responses = self.request.makefile("rb"), broker.makefile("rb")
        with requests, responses:
            while request := read_frame(requests):
                api, version, number = struct.unpack_from(">hhi", request, 4)
                if api == _API_VERSIONS:
                    self.request.sendall(_versions(version, number))
                    continue
                broker.sendall(request)
                if not (response := read_frame(responses)):
                    return
                self.request.sendall(response)


def read_frame(stream: BinaryIO) -> bytes:
    """A request or a response, with its length in front. Empty at the end of the stream."""
    length = stream.read(4)
    return length + stream.read(int.from_bytes(length))


def _versions(asked: int, number: int) -> bytes:
    """A client that asks in too new a form is refused in the oldest, and asks again."""
    is_refused = asked > _VERSIONS[_API_VERSIONS]
    body = struct.pack(">ihi", number, _UNSUPPORTED_VERSION if is_refused else 0, len(_VERSIONS))
    body += b"".join(struct.pack(">3h", api, 0, newest) for api, newest in _VERSIONS.items())
    # The later forms end with a throttle time.
    body += bytes(4 if asked and not is_refused else 0)
    return len(body).to_bytes(4) + body
