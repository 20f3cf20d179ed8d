"""Whether a program has started well on one host. Each runner looks for the log's line itself, on all hosts."""

from __future__ import annotations

import http.client
import time
from contextlib import closing
from typing import TYPE_CHECKING, Callable

if TYPE_CHECKING:
    from agent.steps.types import ReadinessArgs

# With no check, a program has started once it has lived this long.
SETTLE_SECONDS = 5
# A program in a runtime has started well once it has held the chips for a while, or has lived long enough to take them.
HOLD_SECONDS = 10
RUNTIME_SETTLE_SECONDS = 60


class StartCheck:
    """`holds_chips` is None for a program with no runtime, and `timeout` is how long the deploy waits."""

    def __init__(
        self,
        readiness: ReadinessArgs | None,
        worker: int,
        address: str,
        holds_chips: Callable[[], bool] | None,
        timeout: float = float("inf"),
    ) -> None:
        self.readiness, self.address, self.holds_chips, self.timeout = readiness, address, holds_chips, timeout
        self.is_checked = worker in ((readiness or {}).get("workers") or [worker])
        self.held_since: float | None = None

    def lacks(self, lived: float) -> str:
        """Why it is not ready here, or nothing."""
        readiness = self.readiness
        if readiness and self.is_checked:
            if lived < readiness.get("seconds", 0):
                return f"it has run for {lived:.0f} of {readiness['seconds']} s"
            return ask(readiness.get("address") or self.address, readiness) if "port" in readiness else ""
        if readiness or not self.holds_chips:
            return "" if lived > SETTLE_SECONDS else "it has only just started"
        # A short timeout shortens the wait, and does not fail it.
        if lived > min(RUNTIME_SETTLE_SECONDS, max(self.timeout / 2, SETTLE_SECONDS)):
            return ""
        if not self.holds_chips():
            self.held_since = None
            return f"it has neither taken the chips nor run for {RUNTIME_SETTLE_SECONDS} s"
        self.held_since = self.held_since or time.monotonic()
        has_held = time.monotonic() > self.held_since + HOLD_SECONDS
        return "" if has_held else f"it has not held the chips for {HOLD_SECONDS} s"


def ask(address: str, readiness: ReadinessArgs) -> str:
    """What is wrong with the HTTP check, or nothing."""
    url = f"http://{address}:{readiness['port']}{readiness['path']}"
    try:
        with closing(http.client.HTTPConnection(address, readiness["port"], timeout=5)) as connection:
            connection.request("GET", readiness["path"])
            status = connection.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        return f"{url} does not answer ({error})"
    return "" if 200 <= status < 400 else f"{url} answers {status}"
