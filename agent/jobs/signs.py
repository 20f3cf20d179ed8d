"""The signs by which a supervisor tells a program that was told to end from one that ended by itself."""

from __future__ import annotations

import http.client
import re
import time
from contextlib import suppress
from typing import Sequence

from agent import layout, metadata
from agent.jobs.gang import Cause

# After jax.distributed.initialize(), JAX catches SIGTERM and prints this. Orbax then saves, and MaxText exits with 0.
JAX_NOTICE = re.compile(rb"preemption_notifier\.cc.{0,40}SIGTERM caught")
OUT_OF_MEMORY = re.compile(rb"RESOURCE_EXHAUSTED|MemoryError|out of memory", re.IGNORECASE)
LAST_BYTES = 2048
# A program may take this long to end after the kernel has killed one of its processes.
AFTER_KILL_SECONDS = 60


class Signs:
    """Those of one run. Only Google's machines have a metadata server to ask."""

    def __init__(self, asks_google: bool) -> None:
        self.asks_google = asks_google
        self.is_preempted = self.has_caught_signal = False
        self.last_output = b""
        # Maintenance can be announced days ahead. If it counted from before the run, no job could finish meanwhile.
        self.maintenance = self.ask("maintenance-event")
        self.kills = memory_kills()
        self.killed_at = -float("inf")

    def look(self) -> None:
        self.is_preempted = self.is_preempted or self.ask("preempted") == "TRUE"
        if (kills := memory_kills()) != self.kills:
            self.kills, self.killed_at = kills, time.monotonic()

    def read(self, output: bytes) -> None:
        text = self.last_output + output
        self.has_caught_signal = self.has_caught_signal or bool(JAX_NOTICE.search(text))
        self.last_output = text[-LAST_BYTES:]

    def cause_of(self, status: int, restart_codes: Sequence[int]) -> Cause | None:
        """Why the program has exited. None if it has succeeded."""
        self.look()
        if self.is_preempted:
            return Cause.STOPPED
        was_killed = time.monotonic() < self.killed_at + AFTER_KILL_SECONDS
        if status != 0 and (was_killed or OUT_OF_MEMORY.search(self.last_output)):
            return Cause.OUT_OF_MEMORY
        has_maintenance = self.ask("maintenance-event") not in ("", "NONE", self.maintenance)
        if self.has_caught_signal or has_maintenance or status in restart_codes:
            return Cause.TOLD
        return Cause.CRASHED if status != 0 else None

    def ask(self, key: str) -> str:
        """Source: Google's compute/docs/instances/create-use-spot, and its list of predefined metadata keys."""
        with suppress(OSError, http.client.HTTPException):
            status, text = metadata.call("GET", f"instance/{key}") if self.asks_google else (404, "")
            return text.strip() if status == 200 else ""
        return ""


def memory_kills() -> int:
    """How many processes the kernel has killed for lack of memory. It counts those in containers too."""
    with suppress(OSError):
        return sum(map(int, re.findall(r"^oom_kill (\d+)", layout.system("/proc/vmstat").read_text(), re.MULTILINE)))
    return 0
