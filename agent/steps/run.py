"""Runs a command on the chosen hosts together, and passes its output on as it comes."""

from __future__ import annotations

import base64
import subprocess
from typing import Any, Mapping

from agent import layout, output, program
from agent.jobs import guard, launch
from agent.steps.types import Job
from agent.transport import worker
from agent.transport.relay import Relay
from agent.transport.worker import Host


def lead(relay: Relay, args: Job) -> dict[int, int]:
    if layout.records("services"):
        # Imported here, as the many workers need none of it.
        from agent.jobs import health

        output.report({"services": relay.call("reading the services", health.of_host, None, [0])[0]})
    # JAX looks for its coordinator on worker 0, whichever host it runs on.
    asked = sorted({0, *args["workers"]}) if args.get("workers") else None
    found = relay.call("reading the services", guard.jobs_at_work, False, asked)
    jobs = sorted({name for names in found.values() for name in names})
    output.report({"beside": jobs})
    relay.on_progress = lambda index, piece: output.report([index, *piece])
    return relay.call("running", execute_beside, {**args, "beside": jobs}, args.get("workers"))


def execute_beside(host: Host, args: Mapping[str, Any]) -> int:
    with guard.beside(args["beside"], args) as command:
        return execute(host, command)


def execute(host: Host, args: Mapping[str, Any]) -> int:
    def send(stream: str, lines: bytes) -> None:
        if lines:
            worker.send(progress=[stream, base64.b64encode(lines).decode()])

    job = launch.prepare(host, args)
    try:
        process = job.start(stderr=subprocess.PIPE)
    except OSError as error:
        send("stderr", f"{job.command[0]}: {error.strerror}".encode())
        return 127 if isinstance(error, FileNotFoundError) else 126
    partial = {"stdout": b"", "stderr": b""}
    for stream, chunk in program.follow(process):
        text = partial[stream] + chunk
        end = output.end_of_lines(text)
        send(stream, text[:end])
        partial[stream] = text[end:]
    for stream, text in partial.items():
        send(stream, text)
    return program.status(process)
