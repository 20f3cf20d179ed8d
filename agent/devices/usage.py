"""Asks libtpu how busy and how full the chips are. It answers only while a framework has them.

Its service speaks gRPC, which the standard library does not. A call with one answer needs little of that, as the
answer's headers can stay unread. Sources: RFC 9113, and those of catalog/usage.ts.
"""

from __future__ import annotations

import socket
import struct
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Iterator

from agent import bundle

if TYPE_CHECKING:
    from agent.steps.types import ChipUsage

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RESET, SETTINGS, GO_AWAY = 0, 1, 3, 4, 7
END_STREAM = ACK = 1
END_HEADERS = 4
ANSWER_SECONDS = 2


def read(address: str) -> ChipUsage | None:
    """tpu-info asks on the loopback, and GKE's collector at the machine's own `address`."""
    for where in ("127.0.0.1", address):
        with suppress(OSError, LookupError, struct.error):
            place, metrics = (where, bundle.catalog["usage"]["port"]), bundle.catalog["usage"]["metrics"]
            usage: Any = {key: values_in(call(place, name)) for key, name in metrics.items()}
            return usage if usage["totalBytes"] else None
    return None


def call(place: tuple[str, int], metric: str) -> bytes:
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": bundle.catalog["usage"]["method"],
        ":authority": "localhost",
    }
    headers.update({"content-type": "application/grpc", "te": "trailers"})
    block = b"".join(b"\0" + counted(name) + counted(value) for name, value in headers.items())
    request = b"\x0a" + counted(metric)
    body = struct.pack("!BI", 0, len(request)) + request
    with socket.create_connection(place, ANSWER_SECONDS) as server, server.makefile("rb") as frames:
        opening = PREFACE + frame(SETTINGS, 0, 0) + frame(HEADERS, END_HEADERS, 1, block)
        server.sendall(opening + frame(DATA, END_STREAM, 1, body))
        answer = b""
        while True:
            length, kind, flags, _ = struct.unpack("!IBBI", b"\0" + frames.read(9))
            payload = frames.read(length)
            if kind == SETTINGS and not flags & ACK:
                server.sendall(frame(SETTINGS, ACK, 0))
            answer += payload if kind == DATA else b""
            if kind in (RESET, GO_AWAY) or (kind in (DATA, HEADERS) and flags & END_STREAM):
                return answer[5:]


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return struct.pack("!IBBI", len(payload), kind, flags, stream)[1:] + payload


def counted(text: str) -> bytes:
    """HPACK and protobuf agree on text of fewer than 127 bytes."""
    return bytes([len(text)]) + text.encode()


def values_in(answer: bytes) -> list[int]:
    """Each device's gauge, which is a double or a whole number, in the order of the devices' ids."""
    found = []
    for number, metric in fields(dict(fields(answer)).get(1, b"")):
        if number == 3:
            parts = dict(fields(metric))
            device = dict(fields(dict(fields(parts[1]))[2])).get(3, 0)
            gauge = dict(fields(parts[3]))
            found.append((device, round(struct.unpack("<d", gauge[1])[0]) if 1 in gauge else gauge.get(2, 0)))
    return [value for _, value in sorted(found)]


def fields(message: bytes) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(message):
        key, at = varint(message, at)
        # The wire types are a number, bytes behind their length, and values of eight and of four bytes.
        value, at = varint(message, at) if key % 8 in (0, 2) else ({1: 8, 5: 4}[key % 8], at)
        yield key >> 3, value if key % 8 == 0 else message[at : at + value]
        at += 0 if key % 8 == 0 else value


def varint(message: bytes, start: int) -> tuple[int, int]:
    end = start + 1
    while message[end - 1] > 127:
        end += 1
    return sum((byte & 127) << 7 * at for at, byte in enumerate(message[start:end])), end
