"""Gives an owner's mark to what format version 1 left without one. Nothing is stopped or started."""

from __future__ import annotations

from agent.steps.remove import KINDS
from agent.steps.types import AdoptArgs, HostCount
from agent.transport.relay import Relay


def lead(relay: Relay, args: AdoptArgs) -> HostCount:
    return {"hosts": len(relay.call_reachable("marking", KINDS[args["kind"]].adopt, args))}
