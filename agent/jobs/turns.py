"""Lets the services that take turns run one at a time. Their first host picks the next, by their `turn`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import IO, Any, Callable

from agent import layout
from agent.jobs import health, systemd

LOOK_SECONDS = 0.5
# After a boot, the units of earlier services start within this of a later one's.
BOOT_SECONDS = 30


def wait(own: Callable[[], int], on_wait: Callable[[], None]) -> IO[str]:
    """On the first host. A deploy may change its `own` place meanwhile. The turn lasts until the file is closed."""
    file, began, has_waited = layout.mutex_file("turn"), time.monotonic(), False
    while is_behind_another(own(), time.monotonic() < began + BOOT_SECONDS) or not layout.try_lock(file):
        if not has_waited:
            on_wait()
        has_waited = True
        time.sleep(LOOK_SECONDS)
    return file


def is_behind_another(own: int, may_be_booting: bool) -> bool:
    def is_due(folder: Path, spec: Any) -> bool:
        now = health.read(folder)
        if now["state"] in ("done", "failed") or now.get("onRequest"):
            return False
        return now["state"] != "stopped" or may_be_booting or systemd.is_active(spec["unit"])

    try:
        earlier = {name: spec for name, spec in layout.records("services").items() if spec.get("turn", own) < own}
        return any(is_due(layout.home() / "services" / name, spec) for name, spec in earlier.items())
    except FileNotFoundError:
        # A deploy is removing one of them.
        return True


def follow() -> IO[str]:
    """On any other host, where the last service's program may still be using its `stopSeconds`."""
    longest = max(spec["stopSeconds"] for spec in layout.records("services").values())
    file, deadline = layout.mutex_file("turn"), time.monotonic() + longest + BOOT_SECONDS
    while not layout.try_lock(file) and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS)
    return file
