"""The speed of the simulated chips, and a chip that is slow or wrong.

Sixteen CPU devices on a few shared cores have no speed of their own. So in a process that has the chips,
`time.perf_counter_ns` shows simulated time, which passes only while the process waits for a device.
"""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import simulated_chip

WAIT_NANOSECONDS = 25_000_000
SLOWER = 2


def fit(jax: Any) -> None:
    import numpy

    wait, fetch, now = jax.block_until_ready, jax.device_get, time.perf_counter_ns()

    def is_on(fault: str, value: Any) -> bool:
        """The fault's file has the chip's number on this host."""
        mark = Path(simulated_chip.ROOT, "etc", fault)
        if not (mark.exists() and isinstance(value, jax.Array)):
            return False
        chips = list(dict.fromkeys(tuple(device.coords) for device in jax.local_devices()))
        own = [device for device in value.devices() if device.process_index == jax.process_index()]
        return any(chips.index(tuple(device.coords)) == int(mark.read_text()) for device in own)

    def block_until_ready(value: Any) -> Any:
        nonlocal now
        now += WAIT_NANOSECONDS * (SLOWER if is_on("slow-chip", value) else 1)
        return wait(value)

    def device_get(value: Any) -> Any:
        if not (is_on("wrong-chip", value) and value.dtype.kind == "f" and value.size):
            return fetch(value)
        # One flipped bit, in the last place of one number.
        damaged = numpy.array(fetch(value))
        damaged.reshape(-1).view("uint8")[0] ^= 1
        return damaged

    if Path(simulated_chip.ROOT, "etc/wrong-sum").exists():
        add_up = jax.lax.psum
        jax.lax.psum = lambda *args, **named: add_up(*args, **named) + 1

    jax.block_until_ready, jax.device_get, time.perf_counter_ns = block_until_ready, device_get, lambda: now
