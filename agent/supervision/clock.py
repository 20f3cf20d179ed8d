"""How long a program has run in all, against its `timeLimitSeconds`."""

from __future__ import annotations

import time
from typing import Any, Mapping

from agent.failure import Finding


class Clock:
    """It starts with the program. `earlier` is the time of the runs before this one."""

    def __init__(self, earlier: float = 0) -> None:
        self.earlier, self.started = earlier, time.monotonic()

    def lived(self) -> float:
        return time.monotonic() - self.started

    def ran(self) -> float:
        return self.earlier + self.lived()


def time_up(ran: float, settings: Mapping[str, Any]) -> Finding | None:
    limit = settings.get("timeLimitSeconds")
    return Finding("time-limit", f"it has run for its timeLimitSeconds of {limit}") if limit and ran >= limit else None
