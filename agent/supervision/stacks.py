"""Where a hung program stands on each host. Python prints that when it is aborted with its fault handler on."""

from __future__ import annotations

import os
import re
import signal
import time
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Mapping, Sequence

from agent import shell

VARIABLES = {"PYTHONFAULTHANDLER": "1"}
# JAX exits when a peer does, and would print no stack. So all hosts freeze their programs before any aborts its own.
FREEZE_SECONDS = 2
PRINT_SECONDS = 1
# The marks of a host that has printed no stack, and of one whose program had ended well.
NO_STACK, FINISHED = 0, 1
FRAME = re.compile(rb'^  File "(?:.*/)?(.*)", line (\d+) in (.*)', re.MULTILINE)
THREAD = re.compile(rb"^(?:Current t|T)hread 0x.*\n((?:  .*\n)*)", re.MULTILINE)


def can_print(pid: int) -> bool:
    with suppress(OSError):
        [caught] = re.findall(r"^SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
        return bool(int(caught, 16) >> (signal.SIGABRT - 1) & 1)
    return False


def is_python(pid: int) -> bool:
    with suppress(OSError):
        return Path(os.readlink(f"/proc/{pid}/exe")).name.startswith("python")
    return False


def abort(pids: Sequence[int]) -> None:
    """The kill at the end also cuts short a core dump, which for a model could fill the disk."""
    send(pids, signal.SIGSTOP)
    time.sleep(FREEZE_SECONDS)
    send(pids, signal.SIGABRT)
    # One after another, as they share a pipe.
    for pid in pids:
        send([pid], signal.SIGCONT)
        time.sleep(PRINT_SECONDS / len(pids))
    time.sleep(PRINT_SECONDS)
    send(pids, signal.SIGKILL)


def send(pids: Sequence[int], number: signal.Signals) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except PermissionError:
            # A container's processes are root's.
            shell.run(["sudo", "-n", "kill", f"-{number.value}", str(pid)])
        except ProcessLookupError:
            pass


def mark_of(printed: bytes) -> int:
    """A number of 16 bits for the stack of the first process's main thread, which Python prints last."""
    first = b"".join(printed.split(b"Fatal Python error")[1:2])
    frames = FRAME.findall(b"".join(THREAD.findall(first)[-1:]))
    return zlib.crc32(repr(frames).encode()) % 65_534 + 2 if frames else NO_STACK


def odd_one(marks: Mapping[int, int]) -> int | None:
    """The worker whose mark differs from all the others', if those agree. Of two, neither can be blamed."""
    counts = Counter(marks.values())
    alone = [worker for worker, mark in marks.items() if counts[mark] == 1]
    return alone[0] if len(counts) == 2 and len(alone) == 1 else None


def describe(why: str, odd: int | None) -> str:
    return f"it has hung, as {why}" + ("" if odd is None else f", and worker {odd} stood elsewhere than the rest")
