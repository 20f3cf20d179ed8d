"""Reads the chips' usage on every host that answers."""

from __future__ import annotations

from agent.devices import usage
from agent.steps.types import ChipUsage
from agent.transport.relay import Relay
from agent.transport.worker import Host


def lead(relay: Relay, args: object) -> dict[int, ChipUsage | None]:
    return relay.call_reachable("reading the chips", read, None)


def read(host: Host, _: None) -> ChipUsage | None:
    return usage.read(host.addresses[host.worker])
