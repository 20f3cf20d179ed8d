"""Keeps the slice from giving itself back until the deployer has gone, also between a deploy's other steps."""

from __future__ import annotations

import time
from typing import NoReturn

from agent import output
from agent.autorelease import lock, unit
from agent.steps.types import HoldArgs
from agent.transport.relay import PROGRESS_SECONDS, Relay


def lead(relay: Relay, args: HoldArgs) -> NoReturn:
    unit.make_lock()
    lock.share()
    if args["begins"]:
        unit.deployed_mark().unlink(missing_ok=True)
    while True:
        # This is also the heartbeat: on a connection that has dropped, a write fails.
        output.report({})
        time.sleep(PROGRESS_SECONDS)
