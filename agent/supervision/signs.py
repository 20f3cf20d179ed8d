"""The signs by which a runner tells a program that was told to end from one that ended by itself."""

from __future__ import annotations

import http.client
import re
import time
from contextlib import suppress
from enum import IntEnum
from typing import Any, Mapping

from agent import layout, metadata, program
from agent.supervision.pulse import Pulse

# After jax.distributed.initialize(), JAX catches SIGTERM and prints this. Orbax then saves, and MaxText exits with 0.
JAX_NOTICE = re.compile(rb"preemption_notifier\.cc.{0,40}SIGTERM caught")
OUT_OF_MEMORY = re.compile(rb"RESOURCE_EXHAUSTED|MemoryError|out of memory", re.IGNORECASE)
LAST_BYTES = 2048
# A program may take this long to end after the kernel has killed one of its processes.
AFTER_KILL_SECONDS = 60
# A program that says "start me again" so soon after its start, so often in a row, has crashed.
HASTY_SECONDS = 30
MOST_HASTY_RUNS = 4


class Cause(IntEnum):
    """Why a host's run broke off. A later cause explains earlier ones on other hosts, as JAX aborts without a peer."""

    OTHER_HOST = 0
    CRASHED = 1
    TOLD = 2
    OUT_OF_MEMORY = 3
    HUNG = 4
    STOPPED = 5
    LOST = 6
    OUT_OF_TIME = 7


class Signs:
    """The signs of one run. Only a VM asks Google, as Kubernetes acts on its notices for a pod."""

    def __init__(self, asks_google: bool) -> None:
        self.asks_google, self.pulse = asks_google, Pulse()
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
        self.pulse.read(output)
        text = self.last_output + output
        self.has_caught_signal = self.has_caught_signal or bool(JAX_NOTICE.search(text))
        self.last_output = text[-LAST_BYTES:]

    def cause_of(self, status: int, settings: Mapping[str, Any]) -> Cause | None:
        """Why the program has exited. None if it has succeeded."""
        self.look()
        if self.is_preempted:
            return Cause.STOPPED
        was_killed = time.monotonic() < self.killed_at + AFTER_KILL_SECONDS
        if status != 0 and (was_killed or OUT_OF_MEMORY.search(self.last_output)):
            return Cause.OUT_OF_MEMORY
        has_maintenance = self.ask("maintenance-event") not in ("", "NONE", self.maintenance)
        asks_for_restart = status in settings.get("restartExitCodes", [program.TERMINATED])
        if self.has_caught_signal or has_maintenance or asks_for_restart:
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
