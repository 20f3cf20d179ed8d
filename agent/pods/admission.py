"""Why Kueue holds a Job, a JobSet or a RayCluster back, and whether it ever will let it go."""

from __future__ import annotations

import re
from typing import Any

from agent import bundle
from agent.failure import Finding
from agent.pods.kube import Kube
from agent.pods.obstacles import Patience
from agent.pods.outcome import CheckFailure, explain

# A queue that has just been made or changed takes a moment to reach Kueue's scheduler.
REFUSAL_SECONDS = 5
# Kueue looks for a kind that was installed after it every two minutes at the slowest.
SILENCE_SECONDS = 180


class Admission:
    def __init__(self, kube: Kube, title: str) -> None:
        self.kube, self.title = kube, title
        self.refusal, self.silence = Patience(REFUSAL_SECONDS), Patience(SILENCE_SECONDS)

    def wait_of(self, job: Any) -> Finding | None:
        """Kueue's reason, if it is one that passes. One that does not is raised."""
        labels = bundle.catalog["batch"]["labels"]
        own = job["metadata"].get("labels", {})
        if not is_queued(job) or not job["spec"].get("suspend"):
            self.refusal.since = self.silence.since = None
            return None
        workloads = workloads_of(self.kube, job)
        reason = reason_of(workloads[0]) if workloads else None
        evicted = workloads and eviction_of(workloads[0])
        said = f'queue "{own[labels["queue"]]}" says: {reason}' + (f"; it had evicted it: {evicted}" if evicted else "")
        is_final = reason and is_never(reason)
        unseen = Finding("no-workload", f"Kueue has made no Workload, with the class {own.get(labels['priority'])}")
        refused = self.refusal.outlasted_by(Finding("never-admitted", said) if is_final else None)
        if finding := refused or self.silence.outlasted_by(None if workloads else unseen):
            raise CheckFailure(explain(f"{self.title} can never start.", finding))
        return Finding("kueue", said) if reason and not is_final else None


def workloads_of(kube: Kube, job: Any) -> list[Any]:
    return kube.select("workloads", f"{bundle.catalog['batch']['labels']['jobUid']}={job['metadata']['uid']}")


def set_active(kube: Kube, job: Any, active: bool) -> None:
    """Kueue frees the quota of a Workload that is not active, and does not admit it."""
    for workload in workloads_of(kube, job):
        if workload["spec"].get("active", True) != active:
            kube.patch("workloads", workload["metadata"]["name"], {"spec": {"active": active}})


def is_queued(job: Any) -> bool:
    return bundle.catalog["batch"]["labels"]["queue"] in job["metadata"].get("labels", {})


def eviction_of(workload: Any) -> str | None:
    conditions = workload.get("status", {}).get("conditions", [])
    return next((each["message"] for each in conditions if (each["type"], each["status"]) == ("Evicted", "True")), None)


def reason_of(workload: Any) -> str | None:
    status = workload.get("status", {})
    for condition in status.get("conditions", []):
        if condition["type"] == "QuotaReserved" and condition["status"] == "False":
            return str(condition["message"])
    # With quota, it may still wait for a check, such as that for nodes.
    checks = [check for check in status.get("admissionChecks", []) if check["state"] != "Ready"]
    return "; ".join(f"{check['name']} is {check['state']}: {check['message']}" for check in checks) or None


def is_never(reason: str) -> bool:
    words = bundle.catalog["batch"]["admission"]
    return bool(re.search(words["never"], reason)) and not re.search(words["later"], reason)
