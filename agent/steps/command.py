"""Runs a script on the chosen hosts together, and gives each one's exit status and last output."""

from __future__ import annotations

from agent.diagnosis import name_workers
from agent.failure import StepFailure
from agent.jobs import script
from agent.steps.types import CommandArgs, CommandResult
from agent.transport.relay import Relay

# The report is kept in state, so on a large slice each host has less of it.
MOST_CHARACTERS = {"host": 4096, "slice": 131_072}


def lead(relay: Relay, args: CommandArgs) -> list[CommandResult]:
    workers = args.get("workers") or range(len(relay.hosts))
    kept = min(MOST_CHARACTERS["host"], MOST_CHARACTERS["slice"] // len(workers))
    try:
        return list(relay.call("running", script.execute, {**args, "kept": kept}, workers).values())
    except StepFailure as failure:
        # The diagnosis groups hosts that differ only in numbers, which would hide their statuses.
        endings: dict[str, list[int]] = {}
        for worker, finding in failure.findings.items():
            if finding.kind == "script":
                endings.setdefault(finding.evidence, []).append(worker)
        for ending, alike in endings.items() if len(endings) > 1 else ():
            failure.notes.append(f"{name_workers(alike)}: {ending}")
        raise
