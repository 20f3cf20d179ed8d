"""The agent's entry in a pod. The request's role says which part of a check or a job this process plays."""

from __future__ import annotations

import json
import os
import sys
import traceback
from typing import Any, Callable

from agent import bundle, output
from agent.failure import UNKNOWN, Finding, HostFailure
from agent.pods import host, job_keeper, job_run, job_watch, packages, ray_check, ray_driver, ray_prepare, slice_check
from agent.pods.kube import Kube
from agent.pods.outcome import CheckFailure, explain, leave_message, leave_outcome

ROLES: dict[str, Callable[[dict[str, Any]], None]] = {
    "check-slice": slice_check.run,
    "prepare-ray": ray_prepare.run,
    "check-ray": ray_check.run,
    "drive-ray": ray_driver.run,
    "lock": lambda request: packages.lock(Kube(), request),
    "await-job": job_keeper.start_when_made,
    "watch-job": job_watch.run,
    "keep-job": job_keeper.run,
}
# What these find is read by the Job that judges them, not by the user.
HOST_ROLES: dict[str, Callable[[dict[str, Any]], Any]] = {
    "install": packages.install,
    "probe": host.probe,
    "run-job": job_run.run,
}


def main() -> None:
    request = json.loads(os.environ["PULUMI_TPU_REQUEST"])
    settings = json.loads(os.environ.get("PULUMI_TPU_SETTINGS", "{}"))
    output.hide(settings.get("secrets", []))
    bundle.catalog["faults"].update(request.get("faults", {}))
    for kind, fix in bundle.catalog["podFixes"].items():
        bundle.catalog["faults"][kind]["fix"] = fix
    role = request["role"]
    play = play_host if role in HOST_ROLES else play_judge
    sys.exit(play(role, {**request, "settings": settings}))


def play_host(role: str, request: dict[str, Any]) -> int:
    try:
        leave_outcome({"seen": HOST_ROLES[role](request)})
        return 0
    except HostFailure as failure:
        leave_outcome({"finding": failure.finding})
    except Exception as error:
        leave_outcome({"finding": Finding(UNKNOWN, output.redact(repr(error)), traceback.format_exc())})
    return 1


def play_judge(role: str, request: dict[str, Any]) -> int:
    try:
        ROLES[role](request)
        return 0
    except CheckFailure as failure:
        text = str(failure)
    except HostFailure as failure:
        text = explain(f"{request['title']} failed.", failure.finding)
    except Exception as error:
        output.say(output.redact(traceback.format_exc()))
        text = f"{request['title']} failed: {output.redact(repr(error))}"
    leave_message(text, request.get("isRead", False))
    return 1
