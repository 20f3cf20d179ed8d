"""Reads the services' health from the hosts themselves, for where they publish none."""

from __future__ import annotations

from agent.jobs import health
from agent.steps.types import HealthReport
from agent.transport.relay import Relay


def lead(relay: Relay, args: object) -> HealthReport:
    hosts = relay.call_reachable("reading the services", health.of_host, None)
    unreached = [worker for worker in range(len(relay.hosts)) if worker not in hosts]
    return {"services": health.of_slice(hosts.values()), "unreached": unreached}
