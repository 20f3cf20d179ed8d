"""Takes autoRelease off the hosts. Any host can delete the slice, so none may be left out."""

from __future__ import annotations

from agent.autorelease import unit
from agent.steps.types import HostCount
from agent.transport.relay import Relay


def lead(relay: Relay, args: object) -> HostCount:
    return {"hosts": len(relay.call("removing", unit.remove, None))}
