"""One run of a service's program on one host, on the host itself or in a container."""

from __future__ import annotations

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from agent import program, shell
from agent.jobs.launch import Launch
from agent.jobs.log import Log
from agent.jobs.signs import Signs
from agent.runtime.container import DOCKER

POLL_SECONDS = 0.1
# How long the last output may take, as a child that is left behind can keep the pipe open.
DRAIN_SECONDS = 1


class Program:
    def __init__(self, job: Launch, container: str, log: Log, signs: Signs) -> None:
        self.container = container if job.command[: len(DOCKER)] == DOCKER else None
        self.remove_container()
        self.process = job.start(new_session=True)
        self.copier = threading.Thread(target=log.copy, args=(self.process.stdout, signs.read), daemon=True)
        self.copier.start()

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def collect(self) -> int:
        """The status of a program that has exited. Whatever it has left behind is ended."""
        self.kill_after(DRAIN_SECONDS)
        return program.status(self.process)

    def ask_to_end(self) -> None:
        if self.container:
            shell.run([*DOCKER, "kill", "--signal=TERM", self.container])
        else:
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGTERM)

    def end_by(self, deadline: float) -> None:
        """A shell ends at once, while the program under it is still saving its work."""
        # That program may have left the pipe for a log file, or the process group for a session of its own.
        while has_members(self.process.pid) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        self.kill_after(max(0, deadline - time.monotonic()))

    def kill_after(self, seconds: float) -> None:
        self.copier.join(seconds)
        with suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.remove_container()

    def remove_container(self) -> None:
        if self.container:
            shell.run([*DOCKER, "rm", "--force", self.container])


def has_members(group: int) -> bool:
    """Whether a process group still has a process that has not ended."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, its_group = path.read_bytes().rpartition(b")")[2].split()[:3]
            if int(its_group) == group and state != b"Z":
                return True
    return False
