"""Mounts a disk or a bucket on every host."""

from __future__ import annotations

from typing import Any

from agent.jobs import mounts
from agent.steps.types import MountArgs, MountReport
from agent.transport.relay import Relay
from agent.transport.worker import Host


def lead(relay: Relay, args: MountArgs) -> MountReport:
    each = len(relay.hosts) // (len(args.get("disks", [])) or 1)
    tuned = relay.call("mounting", mount_here, {**args, "hostsInSlice": each})
    return {"hosts": len(tuned), "tuned": all(tuned.values())}


def mount_here(host: Host, args: dict[str, Any]) -> bool:
    disk = {"disk": args["disks"][host.worker // args["hostsInSlice"]]} if args.get("disks") else {}
    return mounts.mount(host, {**args, **disk})
