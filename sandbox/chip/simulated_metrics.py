"""libtpu's service for metrics, in the process that holds the chips. A chip is as busy as that process keeps a core.

Sources: tpu_metric_service.proto in Google's tpu-info, gRPC's PROTOCOL-HTTP2.md, and RFC 9113. It reads no headers, so
it takes every call for GetRuntimeMetric.
"""

from __future__ import annotations

import resource
import socket
import struct
import threading
import time
from contextlib import suppress

PORT = 8431
DEVICE_BYTES = 16 * 2**30
SAMPLE_SECONDS = 0.2
DATA, HEADERS, SETTINGS, PING = 0, 1, 4, 6
NOT_FOUND = 5


def serve(address: str, chips: int, devices: int, port: int = PORT) -> socket.socket:
    server = socket.create_server((address, port))

    def accept() -> None:
        while True:
            with suppress(OSError, struct.error), server.accept()[0] as caller:
                converse(caller, chips, devices)

    threading.Thread(target=accept, daemon=True).start()
    return server


def converse(caller: socket.socket, chips: int, devices: int) -> None:
    def send(kind: int, flags: int, stream: int, payload: bytes = b"") -> None:
        caller.sendall(len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload)

    with caller.makefile("rb") as incoming:
        if incoming.read(24) != b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n":
            return
        send(SETTINGS, 0, 0)
        while True:
            length = int.from_bytes(incoming.read(3), "big")
            kind, flags, stream = struct.unpack("!BBI", incoming.read(6))
            payload = incoming.read(length)
            if kind in (SETTINGS, PING) and not flags & 1:
                send(kind, 1, 0, payload if kind == PING else b"")
            elif kind == DATA and payload:
                # The name follows gRPC's five bytes, and the key and the length of its field.
                metric = measure(payload[7 : 7 + payload[6]].decode(), chips, devices)
                send(HEADERS, 4, stream, headers({":status": "200", "content-type": "application/grpc"}))
                if metric:
                    send(DATA, 0, stream, struct.pack("!?I", False, len(metric)) + metric)
                send(HEADERS, 5, stream, headers({"grpc-status": str(0 if metric else NOT_FOUND)}))


def headers(values: dict[str, str]) -> bytes:
    return b"".join(
        bytes([0, len(name)]) + name.encode() + bytes([len(text)]) + text.encode() for name, text in values.items()
    )


def measure(name: str, chips: int, devices: int) -> bytes:
    """A MetricResponse. The devices come last first, as the real one keeps no order."""
    if name == "tpu.runtime.tensorcore.dutycycle.percent":
        before = time.process_time()
        time.sleep(SAMPLE_SECONDS)
        gauges = [b"\x09" + struct.pack("<d", min(100, 100 * (time.process_time() - before) / SAMPLE_SECONDS))] * chips
    elif name == "tpu.runtime.hbm.memory.usage.bytes":
        gauges = [b"\x10" + number(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // devices)] * devices
    elif name == "tpu.runtime.hbm.memory.total.bytes":
        gauges = [b"\x10" + number(DEVICE_BYTES)] * devices
    else:
        return b""
    metrics = [
        field(3, field(1, field(1, b"device-id") + field(2, b"\x18" + number(device))) + field(3, gauge))
        for device, gauge in enumerate(gauges)
    ]
    return field(1, field(1, name.encode()) + b"".join(reversed(metrics)))


def field(index: int, contents: bytes) -> bytes:
    return number(index * 8 + 2) + number(len(contents)) + contents


def number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + number(value // 128)
