"""Tells when a job's pods have hung. They have no leader, so the one whose own time is up asks all the others."""

from __future__ import annotations

import math
import os
import time
from pathlib import Path
from typing import Callable

from agent import output
from agent.devices import holders, usage
from agent.failure import Finding
from agent.pods.job_peers import HUNG, PROGRESS_AGE, PROGRESSED, STACK, VITALS, Peers
from agent.supervision import stacks
from agent.supervision.process import Program
from agent.supervision.pulse import Pulse

# How long the other pods may take to print their stacks, and the one that has found the hang to say so first.
STACK_SECONDS = 10
VERDICT_SECONDS = 30


class Lookout:
    def __init__(self, peers: Peers, pulse: Pulse, folder: Path) -> None:
        self.peers, self.pulse = peers, pulse
        self.is_hung, self.why = False, ""
        self.mark: int | None = None
        address = os.environ["PULUMI_TPU_ADDRESS"]
        peers.answers.update(
            {
                PROGRESS_AGE: pulse.progress_age,
                PROGRESSED: pulse.note_progress,
                HUNG: lambda: setattr(self, "is_hung", True),
                STACK: lambda: self.mark,
                VITALS: lambda: [pulse.vitals(peers.own, folder), usage.read(address)],
            }
        )

    def sees_no_hang(self) -> bool:
        if not self.is_hung and self.pulse.overdue():
            for age in self.peers.inquire(PROGRESS_AGE).values():
                self.pulse.note_progress(age)
            self.why = self.pulse.overdue()
            if self.why:
                self.is_hung = True
                self.peers.inquire(HUNG)
        return not self.is_hung

    def hand_over(self) -> None:
        """If the pod that prints the progress is the first to finish, the others must keep the time."""
        if self.pulse.progress_at is not None:
            self.peers.inquire(PROGRESSED)

    def verdict(self, running: Program, is_stopping: Callable[[], bool]) -> Finding:
        output.say("pulumi-tpu: the job has hung; this is where Python stands here")
        self.mark = running.print_stacks(holders.pids_holding(holders.device_nodes()))
        marks = {**dict.fromkeys(self.peers.done, stacks.FINISHED), self.peers.own: self.mark}
        wanted = len(self.peers.names) if self.why else math.inf
        deadline = time.monotonic() + (STACK_SECONDS if self.why else VERDICT_SECONDS)
        while time.monotonic() < deadline and not is_stopping() and len(marks) < wanted:
            marks.update(self.peers.inquire(STACK) if self.why else {})
            time.sleep(0.5)
        # Another pod may have found the hang at the same moment, and still be asking.
        time.sleep(stacks.PRINT_SECONDS)
        return Finding("hung", stacks.describe(self.why or "another pod has found", stacks.odd_one(marks)))
