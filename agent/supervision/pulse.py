"""What shows that a program is of any use: its output, the text of its `progress`, and the room on its disk."""

from __future__ import annotations

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Mapping

from agent import output

if TYPE_CHECKING:
    from agent.steps.types import ProgressArgs, Vitals

# A silence is unusual once it has lasted this long, and so many times as long as the run's usual pause.
LEAST_SILENCE_SECONDS = 120
USUAL_PAUSES = 3
# A disk is filling once it has less than both of these left.
LOW_BYTES = 10 * 2**30
LOW_SHARE = 0.1
# Other hosts' progress takes this long to be known.
LAG_SECONDS = 2


class Pulse:
    """Of one run on one host."""

    def __init__(self) -> None:
        self.progress: ProgressArgs | None = None
        self.began = time.monotonic()
        self.progress_at: float | None = None
        self.output_at: float | None = None
        # The two longest. One long pause is the first compile, and one that comes twice is a habit.
        self.pauses = [0.0, 0.0]
        self.unfinished = b""

    def follow(self, progress: ProgressArgs | None) -> None:
        """A deploy can change `progress` under a running program, which then gets its time anew."""
        if progress != self.progress:
            self.progress, self.began, self.progress_at = progress, time.monotonic(), None

    def read(self, piece: bytes) -> None:
        now = time.time()
        self.pauses = sorted([*self.pauses, now - (self.output_at or now)])[-2:]
        self.output_at = now
        if self.progress:
            awaited, text = self.progress["log"].encode(), self.unfinished + piece
            self.unfinished = text[max(0, len(text) - len(awaited) + 1) :]
            if awaited in text:
                self.note_progress()

    def note_progress(self, age: float = 0) -> None:
        """On any host, since often only one of them prints."""
        self.progress_at = max(self.progress_at or self.began, time.monotonic() - age)

    def progress_age(self) -> float | None:
        return None if self.progress_at is None else time.monotonic() - self.progress_at

    def overdue(self) -> str:
        """Why the program has hung, or nothing. A compile is silent, so by default the first text has no limit."""
        if not self.progress:
            return ""
        is_first = self.progress_at is None
        seconds = self.progress.get("firstSeconds") if is_first else self.progress["everySeconds"]
        if not seconds or time.monotonic() < (self.progress_at or self.began) + seconds + LAG_SECONDS:
            return ""
        text = output.redact(self.progress["log"])
        return f'no host has printed "{text}" {"in the first" if is_first else "for"} {seconds} s'

    def vitals(self, worker: int, folder: Path) -> Vitals:
        """`folder` is on the disk that the program writes to."""
        found: Vitals = {}
        if self.output_at:
            found.update({"lastOutputAt": int(self.output_at), "usualPauseSeconds": int(self.pauses[0]) + 1})
        with suppress(OSError):
            disk = shutil.disk_usage(folder)
            if disk.free < min(LOW_BYTES, LOW_SHARE * disk.total):
                found["lowDisk"] = {"worker": worker, "freeBytes": disk.free >> 20 << 20}
        return found


def together(hosts: Mapping[int, Vitals]) -> Vitals:
    """The output of the host that has printed last, and the fullest disk."""
    nothing: Vitals = {}
    latest = max(hosts.values(), key=lambda one: one.get("lastOutputAt", 0), default=nothing).copy()
    if low := [one["lowDisk"] for one in hosts.values() if "lowDisk" in one]:
        latest["lowDisk"] = min(low, key=lambda disk: disk["freeBytes"])
    return latest


def judged(vitals: Vitals, now: float) -> Vitals:
    limit = max(LEAST_SILENCE_SECONDS, USUAL_PAUSES * vitals.get("usualPauseSeconds", 0))
    return {**vitals, "isSilent": True} if now > vitals.get("lastOutputAt", now) + limit else vitals
