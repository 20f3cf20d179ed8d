"""Passes one host's files on to the deployer: first their size, and then a batch at a time."""

from __future__ import annotations

from agent import output
from agent.jobs import transfer
from agent.steps.types import DownloadArgs, DownloadReport
from agent.transport.relay import Relay


def lead(relay: Relay, args: DownloadArgs) -> DownloadReport:
    worker = args["worker"]
    size = relay.call("measuring", transfer.open_source, args["path"], [worker])[worker]
    if size:
        output.report(size)
        while batch := relay.call("copying", transfer.read, None, [worker])[worker]:
            output.report(batch)
    return {"found": size is not None}
