"""Stops every job in its own time, and then the mounts, before the deployer deletes the slice."""

from __future__ import annotations

import time

from agent import layout
from agent.autorelease import daemon, host
from agent.steps.types import HostCount
from agent.transport.relay import Relay
from agent.transport.worker import Host


def lead(relay: Relay, args: object) -> HostCount:
    """Only the hosts know how long the jobs may take, so the step sets its own deadline."""
    relay.deadline = time.monotonic() + daemon.ANSWER_SECONDS
    longest = relay.call_reachable("reading the services", longest_stop, None)
    relay.deadline = time.monotonic() + max(longest.values(), default=0) + daemon.FLUSH_SECONDS
    return {"hosts": len(relay.call_reachable("stopping the jobs", stop, None, longest))}


def longest_stop(_: Host, __: None) -> int:
    return int(max((spec["stopSeconds"] for spec in layout.records("services").values()), default=0))


def stop(_: Host, __: None) -> None:
    host.stop()
