"""Runs a user's script on one host. Every host of a slice loads this for each command, so it imports little."""

from __future__ import annotations

import time
from typing import Any, Mapping

from agent import output, program, shell
from agent.diagnosis import last_lines
from agent.failure import HostFailure
from agent.jobs import guard, launch
from agent.steps.types import CommandResult
from agent.transport.worker import Host


def execute(host: Host, args: Mapping[str, Any]) -> CommandResult:
    # A job that has yet to take the chips is no reason: one deploy may start both, and the script may need them first.
    with guard.beside(guard.jobs_at_work(host, only_with_chips=True), args) as command:
        return execute_as_given(host, command)


def execute_as_given(host: Host, args: Mapping[str, Any]) -> CommandResult:
    process = launch.prepare(host, args).start()
    deadline, kept = time.monotonic() + args["seconds"], b""
    for _, chunk in program.follow(process):
        kept = (kept + chunk)[-shell.KEPT_BYTES :]
        if time.monotonic() > deadline and process.poll() is None:
            raise HostFailure("timeout", f"still running after {args['seconds']} s", last_lines(decode(kept)))
    code, log = program.status(process), decode(kept)
    if code != 0 and not args["allowFailure"]:
        raise HostFailure(*program.blame("script", f"it exited with status {code}", log))
    return {"worker": host.worker, "exitCode": code, "output": output.redact(log).rstrip("\n")[-args["kept"] :]}


def decode(log: bytes) -> str:
    return log.decode(errors="replace")
