"""Asks the deployer for the files that any host lacks, once, and passes them on to those hosts."""

from __future__ import annotations

import json
import sys

from agent import output
from agent.jobs import files
from agent.steps.types import FilesArgs, FilesReport
from agent.transport.relay import Relay


def lead(relay: Relay, args: FilesArgs) -> FilesReport:
    with relay.alone(f"files-{args['name']}", f"another copy of {args['name']}"):
        found = relay.call("comparing", files.lacking, args, args.get("workers"))
        lacking = {worker: set(hashes) for worker, hashes in found.items()}
        wanted = set().union(*lacking.values())
        output.report({"wanted": sorted(wanted)})
        # Each line is a list of [hash, piece], and an empty list is the last.
        while pieces := json.loads(sys.stdin.buffer.readline()):
            names = {name for name, _ in pieces}
            relay.call("copying", files.receive, pieces, [worker for worker in lacking if lacking[worker] & names])
        relay.call("putting files in place", files.settle, None, lacking)
    return {"sent": len(wanted)}
