"""Takes files from the deployer, once, and passes them on to the chosen hosts."""

from __future__ import annotations

import json
import sys

from agent import output
from agent.jobs import transfer
from agent.steps.types import HostCount, UploadArgs
from agent.transport.relay import Relay


def lead(relay: Relay, args: UploadArgs) -> HostCount:
    workers = list(relay.call("finding the destination", transfer.open_destination, args, args.get("workers")))
    output.report({"ready": True})
    # Each line is a batch, and an empty one is the last.
    while batch := json.loads(sys.stdin.buffer.readline()):
        relay.call("copying", transfer.write, batch, workers)
    return {"hosts": len(workers)}
