"""What a job's keeper knows of it. It is kept on the JobSet, where `status` reads it and it outlives any pod."""

from __future__ import annotations

import json
from typing import Any, Mapping, Sequence

from agent import bundle
from agent.pods.kube import Kube, seconds_of

# The fields are those of JobRecord in google/job-record.ts. Times are in seconds since 1970.
NEW = {"ran": 0, "start": 0, "seen": 0, "restarts": 0, "counted": 0, "evictions": 0, "tries": 0, "until": 0}


def key_of(what: str) -> str:
    return str(bundle.catalog["batch"]["annotations"][what])


def record_of(job: Any) -> dict[str, Any]:
    return {**NEW, **json.loads(job["metadata"].get("annotations", {}).get(key_of("record"), "{}"))}


def has(job: Any, what: str) -> bool:
    return key_of(what) in job["metadata"].get("annotations", {})


def is_held_back(job: Any) -> bool:
    """By a deploy that has failed, or by the user."""
    return has(job, "withdrawn") or has(job, "stopped")


def is_open(job: Any) -> bool:
    """False once it has ended, and for a JobSet that only stands for one that was deleted."""
    return not (job.get("status", {}).get("terminalState") or has(job, "ended"))


def annotate(kube: Kube, name: str, what: str, value: str | None) -> None:
    kube.patch("jobsets", name, {"metadata": {"annotations": {key_of(what): value}}})


def note_success(kube: Kube, job: Any, watcher: str) -> None:
    if job.get("status", {}).get("terminalState") == "Completed":
        run = job["metadata"].get("annotations", {}).get(key_of("run"))
        kube.patch("jobs", watcher, {"metadata": {"annotations": {key_of("succeeded"): run}}})


def pods_of(kube: Kube, name: str) -> list[Any]:
    pods = kube.pods(f"{bundle.catalog['batch']['labels']['name']}={name}")
    return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def worker_of(pod: Any, request: Mapping[str, Any]) -> int:
    keys, labels = bundle.catalog["batch"]["labels"], pod["metadata"]["labels"]
    return int(labels[keys["slice"]]) * int(request["hosts"]) + int(labels[keys["host"]])


def main_status(pod: Any) -> Any:
    """GKE may put a container of its own before the job's."""
    return next((status for status in pod["status"].get("containerStatuses", []) if status["name"] == "job"), {})


def has_started(pod: Any) -> bool:
    return bool(main_status(pod).get("ready")) or pod["status"]["phase"] == "Succeeded"


def start_of_run(pods: Sequence[Any], request: Mapping[str, Any]) -> int | None:
    """When the last of a job's pods started. None while one has not."""
    states = [main_status(pod).get("state", {}) for pod in pods]
    starts = [(state.get("running") or state.get("terminated") or {}).get("startedAt") for state in states]
    is_whole = len(starts) == request["slices"] * request["hosts"] and all(starts)
    return seconds_of(max(map(str, starts))) if is_whole else None
