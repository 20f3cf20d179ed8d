"""Has the slice give itself back when its time comes, and proves that it can."""

from __future__ import annotations

import secrets

from agent.autorelease import unit
from agent.failure import Finding, StepFailure
from agent.jobs import health
from agent.steps.types import AutoReleaseArgs, AutoReleaseReport
from agent.transport.relay import Relay


def lead(relay: Relay, args: AutoReleaseArgs) -> AutoReleaseReport:
    token = secrets.token_hex(16)
    relay.call("asking Google for the right to delete the slice", unit.prove, args, [0])
    relay.call("installing", unit.install, {**args, "token": token})
    if silent := relay.call("asking the hosts", unit.unanswered, token, [0])[0]:
        raise StepFailure({worker: Finding("release-host", why) for worker, why in silent})
    return {"hosts": len(relay.hosts), "format": health.FORMAT}
