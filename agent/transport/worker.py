"""One host's side of a step. It takes calls as lines of JSON, and never outlives the one who makes them."""

from __future__ import annotations

import errno
import importlib
import json
import os
import queue
import signal
import sys
import threading
from typing import Any, Callable, NamedTuple

from agent import output
from agent.diagnosis import last_lines
from agent.failure import UNKNOWN, Finding, HostFailure

# The relay sends a line every few seconds. A worker 0 that has lost power closes no connection.
SILENCE_SECONDS = 120


class Host(NamedTuple):
    """The first argument of every function that the relay calls."""

    worker: int
    addresses: list[str]
    env: dict[str, str]
    """Variables that place this host in its group of hosts."""


_sending = threading.Lock()
at_end: list[Callable[[], None]] = []
"""What must be done when the session ends, however it does."""


def send(**message: Any) -> None:
    with _sending:
        print("\n" + json.dumps(message), flush=True)


def progress(text: str) -> None:
    """Shows a line to the user, under this host's number."""
    send(progress=text)


def serve(greeting: dict[str, Any]) -> None:
    if os.getpgrp() != os.getpid():
        os.setsid()
    output.hide(greeting["secrets"])
    host = Host(**greeting["host"])
    lines: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=listen, args=(lines,), daemon=True).start()
    send(result=None)
    try:
        while line := lines.get(timeout=SILENCE_SECONDS):
            call = json.loads(line.strip() or "null")
            if call and call.get("told"):
                function_of(call)(host, call["args"])
            elif call:
                threading.Thread(target=answer, args=(host, call), daemon=True).start()
    finally:
        for action in at_end:
            action()
        # Whatever a call has started goes too, so that no probe keeps the chips.
        os.killpg(0, signal.SIGKILL)


def listen(lines: queue.Queue[bytes]) -> None:
    for line in sys.stdin.buffer:
        lines.put(line)
    lines.put(b"")


def function_of(call: dict[str, Any]) -> Any:
    return getattr(importlib.import_module(call["module"]), call["function"])


def answer(host: Host, call: dict[str, Any]) -> None:
    try:
        send(result=function_of(call)(host, call["args"]))
    except HostFailure as failure:
        send(finding=failure.finding)
    except Exception as error:
        import traceback  # Slow to load, and seldom needed.

        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        send(
            finding=Finding("disk", str(error))
            if full
            else Finding(UNKNOWN, output.redact(repr(error)), last_lines(traceback.format_exc()))
        )
