"""Tells worker 0 whether all that the program has for this slice is on it. `whenDone` waits for that."""

from __future__ import annotations

from agent.autorelease import unit
from agent.steps.types import DeployedArgs
from agent.transport.relay import Relay


def lead(relay: Relay, args: DeployedArgs) -> object:
    if args["isComplete"]:
        unit.folder().mkdir(parents=True, exist_ok=True)
        unit.deployed_mark().touch()
    else:
        unit.deployed_mark().unlink(missing_ok=True)
    return {}
