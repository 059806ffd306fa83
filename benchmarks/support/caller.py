"""A gRPC client that takes microseconds, so that what it times is the server.

python caller.py PORT PATH BODY_FILE RATE SECONDS

Calls begin at random moments, as those of independent visitors do, whether or not the earlier ones
have ended. It prints how many microseconds each took. h2load cannot do this: it paces in bursts.
"""

import random
import select
import socket
import struct
import sys
import time
from pathlib import Path

_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GO_AWAY, _WINDOW = 0, 1, 3, 4, 6, 7, 8
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_FRAME = struct.Struct(">IBI")
WARM_UP_SECONDS = 0.3
# coview allows a connection 64 calls at once.
_MAX_CALLS = 60


class Caller:
    """Just enough HTTP/2 for small unary calls of one method."""

    def __init__(self, port, path):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=10)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.sendall(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            + _frame(_SETTINGS, 0, 0, b"")
            + _frame(_WINDOW, 0, 0, struct.pack(">I", 2**30))
        )
        names = b":method", b":scheme", b":path", b":authority", b"content-type", b"te"
        values = b"POST", b"http", path.encode(), b"localhost", b"application/grpc", b"trailers"
        # The first call puts its headers in HPACK's table, and later ones give only their places.
        self._headers = b"".join(
            b"\x40%c%b%c%b" % (len(name), name, len(value), value)
            for name, value in zip(names, values, strict=True)
        )
        self._places = bytes(0x80 | place for place in reversed(range(62, 62 + len(names))))
        self._stream, self._unread, self._answered = -1, b"", set()

    def begin(self, body):
        self._stream += 2
        self.socket.sendall(
            _frame(_HEADERS, _END_HEADERS, self._stream, self._headers)
            + _frame(_DATA, _END_STREAM, self._stream, struct.pack(">?I", False, len(body)) + body)
        )
        self._headers = self._places
        return self._stream

    def hears_within(self, seconds):
        return bool(select.select([self.socket], [], [], seconds)[0])

    def ended(self):
        """Wait to hear from the server, and return the calls that this ends."""
        if not (heard := self.socket.recv(1 << 16)):
            raise ConnectionError("The server hung up.")
        unread, streams = self._unread + heard, []
        while len(unread) >= _FRAME.size:
            head, flags, stream = _FRAME.unpack_from(unread)
            kind, stop = head & 0xFF, _FRAME.size + (head >> 8)
            if len(unread) < stop:
                break
            if kind == _DATA and stop > _FRAME.size:
                self._answered.add(stream)
            elif kind == _HEADERS and flags & _END_STREAM:
                if stream not in self._answered:
                    raise ConnectionError(f"The server refused a call: {unread[:stop]}")
                self._answered.remove(stream)
                streams.append(stream)
            elif kind in (_SETTINGS, _PING) and not flags & _ACK:
                echo = unread[_FRAME.size : stop] if kind == _PING else b""
                self.socket.sendall(_frame(kind, _ACK, 0, echo))
            elif kind == _GO_AWAY or (kind == _RESET and any(unread[_FRAME.size : stop])):
                raise ConnectionError(f"The server broke off: {unread[:stop]}")
            unread = unread[stop:]
        self._unread = unread
        return streams

    def call(self, body):
        stream = self.begin(body)
        while stream not in self.ended():
            pass


def _frame(kind, flags, stream, payload):
    return _FRAME.pack(len(payload) << 8 | kind, flags, stream) + payload


def at_random(caller, body, rate, seconds):
    """Every run draws the same moments. A call that waits for room is timed from its moment."""
    gaps, clock, begun, taken = random.Random(0), time.perf_counter, {}, []
    caller.call(body)
    due, full_at = clock(), 0
    counted, last = due + WARM_UP_SECONDS, due + WARM_UP_SECONDS + seconds
    while begun or due < last:
        is_full = len(begun) >= _MAX_CALLS
        if due < last and not is_full and (now := clock()) >= due:
            begun[caller.begin(body)] = due if due < full_at else now
            due += gaps.expovariate(rate)
        elif due >= last or is_full or caller.hears_within(max(due - clock(), 0)):
            starts = map(begun.pop, caller.ended())
            full_at = clock() if is_full else full_at
            taken += [1e6 * (clock() - start) for start in starts if start > counted]
    return taken


if __name__ == "__main__":
    port, path, body_file, rate, seconds = sys.argv[1:]
    body = Path(body_file).read_bytes()
    print(*map(round, at_random(Caller(int(port), path), body, float(rate), float(seconds))))
