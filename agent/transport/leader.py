"""Worker 0's part in a step: it leads, and alone speaks to the deployer."""

from __future__ import annotations

import importlib
import os
import select
import sys
import threading
from contextlib import closing
from typing import Any

from agent import output
from agent.autorelease import lock
from agent.diagnosis import as_report, read_log
from agent.failure import HostFailure, StepFailure
from agent.transport.relay import Relay
from agent.transport.ssh import ssh_commands

# These steps only look, or remove what would go with the slice anyway. During any other, autoRelease must wait.
NO_WORK = ("auto_release_off", "chips", "doctor", "health", "logs", "remove")


def lead(request: dict[str, Any]) -> int:
    output.hide(request["secrets"])
    threading.Thread(target=exit_when_abandoned, daemon=True).start()
    step = importlib.import_module(f"agent.steps.{request['step']}")
    try:
        if request["step"] not in NO_WORK:
            lock.share()
        with ssh_commands(request) as commands, closing(Relay(request, commands)) as relay:
            output.report(step.lead(relay, request["args"]))
        return 0
    except StepFailure as error:
        failure = error
    except HostFailure as error:
        failure = StepFailure({0: error.finding})
    except Exception as error:
        failure = StepFailure({0: read_log(str(error), output.redact(repr(error)))._replace(detail="")})
    addresses = [host["address"] for host in request["hosts"]]
    output.report({"failure": as_report(failure, request["title"], addresses, request.get("commands", {}))})
    return 1


def exit_when_abandoned() -> None:
    """With no terminal, nothing signals us when the deployer goes. Our end closes every worker's stdin."""
    hangup = select.poll()
    hangup.register(sys.stdout, 0)
    hangup.poll()
    os._exit(1)
