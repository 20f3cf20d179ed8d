"""What running a user's program takes, on a host and in a pod alike."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import time
from typing import Iterator

from agent.diagnosis import read_log
from agent.failure import UNKNOWN, Finding

# In a variable, a script stays out of process lists. With --norc, bash does not enter the login's runtime over ours.
BASH = ["bash", "--norc", "-eo", "pipefail", "-c", 'eval "unset PULUMI_TPU_SCRIPT; $PULUMI_TPU_SCRIPT"', "script"]
LINGER_SECONDS = 0.2
# The status of a program that SIGTERM has ended.
TERMINATED = 128 + signal.SIGTERM
# The status that a shell gives for a program that it cannot find.
NOT_STARTED = 127


def follow(process: subprocess.Popen[bytes]) -> Iterator[tuple[str, bytes]]:
    """Gives output as it comes, by stream, and nothing now and then. A child that keeps a pipe is not waited for."""
    with selectors.DefaultSelector() as pipes:
        for name, pipe in (("stdout", process.stdout), ("stderr", process.stderr)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, name)
        ended = None
        while pipes.get_map() or process.poll() is None:
            ended = ended or (time.monotonic() if process.poll() is not None else None)
            last = ended and time.monotonic() - ended > LINGER_SECONDS
            ready = pipes.select(LINGER_SECONDS if pipes.get_map() else 0.005)
            for key, _ in ready:
                # One read takes all that a pipe can hold.
                chunk = os.read(key.fd, 2**20)
                if not chunk:
                    pipes.unregister(key.fileobj)
                yield key.data, chunk
            if last:
                return
            if not ready:
                yield "stdout", b""


def status(process: subprocess.Popen[bytes]) -> int:
    """The exit status as a shell gives it, with 128 added to a signal's number."""
    code = process.wait()
    return code if code >= 0 else 128 - code


def blame(kind: str, ending: str, log: str) -> Finding:
    """Why a user's program failed: a fault of the catalogue if its log shows one, or else its own `kind`."""
    # With `progress`, Python follows an abort with the stacks of all its threads, and the cause stands before those.
    finding = read_log(log.partition("\nFatal Python error: Aborted")[0], ending)
    if finding.kind == UNKNOWN:
        return finding._replace(kind=kind)
    return finding._replace(evidence=f"{ending}: {finding.evidence}")
