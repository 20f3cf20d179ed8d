"""Brings every host's pulse to the first one, which keeps the job's vitals and tells when it has hung."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from agent.jobs import health
from agent.jobs.gang import Gang
from agent.steps.types import Vitals
from agent.supervision import pulse

REPORT_SECONDS = 1


class Lookout:
    def __init__(self, folder: Path, gang: Gang, own: pulse.Pulse) -> None:
        self.folder, self.gang, self.pulse = folder, gang, own
        self.hosts: dict[int, Vitals] = {}
        self.reported: Any = None
        self.reported_at = 0.0
        self.progress_at: float | None = None
        self.why = ""

    def sees_no_hang(self) -> bool:
        while self.gang.news:
            worker, (self.hosts[worker], has_progressed) = self.gang.news.pop(0)
            if has_progressed:
                self.pulse.note_progress()
        if time.monotonic() > self.reported_at + REPORT_SECONDS:
            self.report()
        if self.gang.leads and not self.gang.is_hung and (why := self.pulse.overdue()):
            self.why = why
            self.gang.declare_hung()
        return not self.gang.is_hung

    def report(self) -> None:
        self.hosts[self.gang.worker] = self.pulse.vitals(self.gang.worker, self.folder)
        vitals, has_progressed = pulse.together(self.hosts), self.pulse.progress_at != self.progress_at
        if self.gang.leads and vitals != self.reported:
            health.write_vitals(self.folder, vitals)
        elif not self.gang.leads and (vitals != self.reported or has_progressed):
            self.gang.send([vitals, has_progressed])
        self.reported, self.reported_at, self.progress_at = vitals, time.monotonic(), self.pulse.progress_at
