"""Submits the check to Ray as a user would submit a script, and judges what its tasks saw."""

from __future__ import annotations

import json
import os
import secrets
import time
from contextlib import suppress
from typing import Any, Sequence

from agent.diagnosis import read_log
from agent.failure import Finding, HostFailure
from agent.pods import admission, obstacles
from agent.pods.kube import Kube, OwnJob
from agent.pods.outcome import CheckFailure, explain, judge, read_outcome, when_busy
from agent.pods.ray_api import CHECK_PREFIX, ENDED, Dashboard, NoAnswer
from agent.steps.types import DeviceReport

# Long enough for an earlier head to end, and for the autoscaler to answer.
HEAD_SECONDS = 120


def run(request: dict[str, Any]) -> None:
    own = OwnJob(Kube(), request)
    if unproven := wait_in_queue(own, request):
        return own.report([unproven])
    dashboard = Dashboard(request["dashboard"])
    reports = []
    for found in submit(own, dashboard, request):
        if found.get("busy"):
            jobs = "not known"
            with suppress(NoAnswer):
                jobs = ", ".join(dashboard.running_jobs()[:8]) or "none"
            reports.append(when_busy(request, f"slice {found['name']} is in use (running jobs: {jobs})."))
            continue
        outcomes = {int(worker): outcome for worker, outcome in found["outcomes"].items()}
        title = f"{request['title']}, slice {found['name']},"
        reports.append(judge(title, found["pods"], outcomes, request["groups"][found["group"]]["probe"]))
    own.report(reports)


def wait_in_queue(own: OwnJob, request: dict[str, Any]) -> DeviceReport | None:
    """A wait counts as busy. Ray bills until it is removed, so after a failed deploy it must not start unasked."""
    kube, name = own.kube, request["rayCluster"]
    cluster = kube.get("rayclusters", name)
    if not cluster or not admission.is_queued(cluster):
        return None
    admission.set_active(kube, cluster, True)
    queue = admission.Admission(kube, request["title"])
    patience = obstacles.Patience(min(obstacles.SETTLING_SECONDS, (own.deadline - time.time()) / 2))
    try:
        while (cluster := kube.get("rayclusters", name))["spec"].get("suspend"):
            waiting = queue.wait_of(cluster)
            if patience.outlasted_by(waiting) or own.is_overdue():
                return when_busy(request, waiting.evidence if waiting else "its queue has not admitted it")
            time.sleep(1)
    except CheckFailure as failure:
        admission.set_active(kube, cluster, False)
        raise CheckFailure(f"{failure}\nRay was withdrawn from its queue. `pulumi up` asks for it again.") from None
    return None


def submit(own: OwnJob, dashboard: Dashboard, request: dict[str, Any]) -> list[Any]:
    name = CHECK_PREFIX + secrets.token_hex(4)
    drive = {key: request.get(key) for key in ("title", "groups", "command", "imports")}
    variables = {
        "PULUMI_TPU_AGENT": os.environ["PULUMI_TPU_AGENT"],
        "PULUMI_TPU_REQUEST": json.dumps({**drive, "role": "drive-ray", "deadline": own.deadline + 60}),
    }
    job = {"submission_id": name, "entrypoint": request["command"], "runtime_env": {"env_vars": variables}}
    crashes: set[tuple[str, int]] = set()
    unplaced = obstacles.Patience(HEAD_SECONDS)
    try:
        while (state := dashboard.call(f"/api/jobs/{name}") or {}).get("status") not in ENDED:
            if not state:
                dashboard.call("/api/jobs/", job)
            pods = own.kube.pods(f"ray.io/cluster={request['rayCluster']}")
            notice_crashes(pods, crashes)
            if finding := unplaced.outlasted_by(unplaced_head(own.kube, pods)):
                raise CheckFailure(explain(f"{request['title']} could not start Ray's head.", finding))
            if own.is_overdue():
                raise CheckFailure(overdue(own.kube, request, pods, started=bool(state)))
            time.sleep(1)
    finally:
        dashboard.call(f"/api/jobs/{name}/stop", {})
    log = (dashboard.call(f"/api/jobs/{name}/logs") or {}).get("logs", "")
    outcome = read_outcome(log)
    if not outcome:
        raise HostFailure(*read_log(log, f"Ray job {name} ended as {state['status']}: {state.get('message')}"))
    if "finding" in outcome:
        raise HostFailure(*outcome["finding"])
    return list(outcome["slices"])


def unplaced_head(kube: Kube, pods: Sequence[Any]) -> Finding | None:
    """A head for which no node has room, while GKE is adding none."""
    for head in (pod for pod in pods if pod["metadata"]["labels"].get("ray.io/node-type") == "head"):
        if "Insufficient" not in (obstacles.unscheduled(head) or ""):
            continue
        word = obstacles.autoscaler_word(kube, head)
        if not word or word["reason"] == "NotTriggerScaleUp":
            return obstacles.pending(kube, head, "ray-head-unplaced")
    return None


def notice_crashes(pods: Sequence[Any], crashes: set[tuple[str, int]]) -> None:
    """A pod that fails is started again for ever, so the wait ends once more have failed than chance explains."""
    for pod in pods:
        outcome = obstacles.outcome_of(pod)
        if (
            not outcome
            or "deletionTimestamp" in pod["metadata"]
            or all(each["ready"] for each in obstacles.statuses(pod))
        ):
            continue
        crashes.add((pod["metadata"]["uid"], sum(each["restartCount"] for each in obstacles.statuses(pod))))
        if len(crashes) > len(pods) + 1:
            raise CheckFailure(explain(f"Pod {pod['metadata']['name']} keeps failing.", Finding(*outcome["finding"])))


def overdue(kube: Kube, request: dict[str, Any], pods: Sequence[Any], started: bool) -> str:
    if pods:
        waiting = "the workers did not all join and finish" if started else "the head did not answer"
        finding = obstacles.obstacle(kube, pods) or Finding("timeout", waiting)
    else:
        refused = obstacles.refusal(kube, kube.get("rayclusters", request["rayCluster"]))
        finding = refused or Finding("no-ray-operator", "nothing has made the RayCluster's pods")
    return explain(f"{request['title']} did not finish within {request['timeoutSeconds']} seconds.", finding)
