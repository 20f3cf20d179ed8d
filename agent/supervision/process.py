"""One run of a program on one host: in a pod, on a VM, or in a container on a VM."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Callable, Mapping, Sequence

from agent import output, program, shell
from agent.runtime.container import DOCKER
from agent.supervision import stacks
from agent.supervision.signs import Signs

POLL_SECONDS = 0.1
# How long the last output may take, as a child that is left behind can keep the pipe open.
DRAIN_SECONDS = 1


class Program:
    """`write` gets the output with its secrets masked. Only `signs` sees it as it was printed."""

    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        directory: Path | str | None,
        write: Callable[[bytes], None],
        signs: Signs,
        container: str = "",
    ) -> None:
        self.container = container if command[: len(DOCKER)] == DOCKER else None
        self.remove_container()
        pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, env=env, cwd=directory, start_new_session=True, **pipes)
        self.dump: list[bytes] | None = None
        self.copier = threading.Thread(target=self.copy, args=(self.process.stdout, write, signs), daemon=True)
        self.copier.start()

    def copy(self, pipe: IO[bytes], write: Callable[[bytes], None], signs: Signs) -> None:
        masker = output.Masker()
        while chunk := os.read(pipe.fileno(), 65_536):
            signs.read(chunk)
            if self.dump is not None:
                self.dump.append(chunk)
            write(masker.take(chunk))
        write(masker.rest())

    def print_stacks(self, holders: Sequence[int]) -> int:
        """Aborts those of its processes that hold the chips, or else its first Python. Gives the mark of the stack."""
        pythons = [pid for pid in members(self.process.pid) if stacks.is_python(pid)]
        self.dump = []
        stacks.abort([pid for pid in holders or pythons[:1] if stacks.can_print(pid)])
        dump, self.dump = self.dump, None
        return stacks.mark_of(b"".join(dump))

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
        while members(self.process.pid) and time.monotonic() < deadline:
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


def members(group: int) -> list[int]:
    """The processes of a group that have not ended."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, its_group = path.read_bytes().rpartition(b")")[2].split()[:3]
            if int(its_group) == group and state != b"Z":
                found.append(int(path.parent.name))
    return sorted(found)
