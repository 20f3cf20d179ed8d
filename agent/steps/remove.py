"""Takes a service, a mount or a tree of files off every host that can be reached."""

from __future__ import annotations

from agent.jobs import files, mounts, services
from agent.steps.types import RemoveArgs, RemoveReport
from agent.transport.relay import Relay

KINDS = {"service": services, "mount": mounts, "files": files}


def lead(relay: Relay, args: RemoveArgs) -> RemoveReport:
    results = relay.call_reachable("removing", KINDS[args["kind"]].remove, args)
    shared, attached = (any(result and result[key] for result in results.values()) for key in ("shared", "attached"))
    unreached = [worker for worker in range(len(relay.hosts)) if worker not in results]
    return {"unreached": unreached, "shared": shared, "attached": attached}
