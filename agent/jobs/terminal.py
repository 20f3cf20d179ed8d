"""One host's part in `pulumi-tpu run`: the command's output as it comes, its input, and its end at a Ctrl-C."""

from __future__ import annotations

import base64
import os
import queue
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Mapping

from agent import output, program
from agent.jobs import guard, launch
from agent.transport import worker
from agent.transport.worker import Host

# A launcher such as torchrun gives its workers sessions of their own, so they are known by this variable.
MARK = "PULUMI_TPU_RUN"
INTERRUPT_SECONDS = 3
INTERRUPTED = 128 + signal.SIGINT

_mark = os.urandom(8).hex()
_input: queue.Queue[bytes] = queue.Queue()
_interrupted = threading.Event()


def take_input(host: Host, piece: str) -> None:
    """An empty piece is the end."""
    _input.put(base64.b64decode(piece))


def interrupt(host: Host, _: None) -> None:
    _interrupted.set()


def execute(host: Host, args: Mapping[str, Any]) -> int:
    with guard.beside(args["beside"], {**args, "env": {MARK: _mark}}) as command:
        job = launch.prepare(host, command)
        try:
            process = job.start(subprocess.PIPE, subprocess.PIPE if args.get("input") else subprocess.DEVNULL)
        except OSError as error:
            send("stderr", f"{job.command[0]}: {error.strerror}".encode())
            return 127 if isinstance(error, FileNotFoundError) else 126
        if process.stdin:
            threading.Thread(target=feed, args=(process.stdin,), daemon=True).start()
        # What a command that ends by itself leaves behind is meant to stay.
        worker.at_end.append(kill_all)
        status = pass_output_on(process, bool(args.get("prompts")))
        if _interrupted.is_set():
            kill_all()
        worker.at_end.remove(kill_all)
        return status


def pass_output_on(process: subprocess.Popen[bytes], has_prompts: bool) -> int:
    """In whole lines, so that those of several hosts do not mix. A prompt ends no line."""
    partial, deadline = {"stdout": b"", "stderr": b""}, None
    for stream, chunk in program.follow(process):
        text = partial[stream] + chunk
        end = len(text) if has_prompts else output.end_of_lines(text)
        send(stream, text[:end])
        partial[stream] = text[end:]
        if _interrupted.is_set() and not deadline:
            deadline = time.monotonic() + INTERRUPT_SECONDS
            signal_all(signal.SIGINT)
        if deadline and time.monotonic() > deadline:
            break
    for stream, text in partial.items():
        send(stream, text)
    return INTERRUPTED if _interrupted.is_set() else program.status(process)


def send(stream: str, lines: bytes) -> None:
    if lines:
        worker.send(progress=[stream, base64.b64encode(lines).decode()])


def feed(pipe: IO[bytes]) -> None:
    """Asks for each piece, so that a command that reads slowly fills nobody's memory."""
    with suppress(OSError), pipe:
        while True:
            worker.send(progress=["input", ""])
            if not (piece := _input.get()):
                return
            pipe.write(piece)
            pipe.flush()


def signal_all(number: int) -> bool:
    """Whether any process of the command was left."""
    found = False
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"{MARK}={_mark}".encode() in path.read_bytes():
                os.kill(int(path.parent.name), number)
                found = True
    return found


def kill_all() -> None:
    """Returns once the chips are free."""
    deadline = time.monotonic() + INTERRUPT_SECONDS
    while signal_all(signal.SIGKILL) and time.monotonic() < deadline:
        time.sleep(0.05)
