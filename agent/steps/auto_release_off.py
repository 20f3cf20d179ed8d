"""Takes autoRelease off the hosts. Only worker 0 decides, so a host that is down may keep its part."""

from __future__ import annotations

from agent.autorelease import unit
from agent.steps.types import HostCount
from agent.transport.relay import Relay


def lead(relay: Relay, args: object) -> HostCount:
    return {"hosts": len(relay.call_reachable("removing", unit.remove, None))}
