"""Runs a command on the chosen hosts together, after a copy if one is asked for."""

from __future__ import annotations

import json
import sys
import threading
from typing import Sequence

from agent import layout, output
from agent.jobs import guard, terminal
from agent.steps.types import RunArgs
from agent.transport.relay import Relay


def lead(relay: Relay, args: RunArgs) -> dict[int, int]:
    workers = args.get("workers") or list(range(len(relay.hosts)))
    if "sync" in args:
        # These are imported here, as the many workers need neither.
        from agent.steps import files

        files.lead(relay, args.pop("sync"))
    if layout.records("services"):
        from agent.jobs import health

        output.report({"services": relay.call("reading the services", health.of_host, None, [0])[0]})
    # JAX looks for its coordinator on worker 0, whichever host it runs on.
    found = relay.call("reading the services", guard.jobs_at_work, False, sorted({0, *workers}))
    jobs = sorted({name for names in found.values() for name in names})
    output.report({"beside": jobs})
    relay.on_progress = lambda index, piece: output.report([index, *piece])
    threading.Thread(target=pass_on, args=(relay, workers), daemon=True).start()
    return relay.call("running", terminal.execute, {**args, "beside": jobs}, workers)


def pass_on(relay: Relay, workers: Sequence[int]) -> None:
    """Each line from the user's machine is a piece of input, or null for a Ctrl-C."""
    for piece in map(json.loads, sys.stdin.buffer):
        if piece is None:
            relay.tell(terminal.interrupt, None, workers)
        else:
            relay.tell(terminal.take_input, piece, workers)
