"""Why pods are not running, in the words of the scheduler, the autoscaler and the kubelet."""

from __future__ import annotations

import re
import time
from typing import Any, Sequence

from agent.diagnosis import read_log
from agent.failure import Finding
from agent.pods.kube import Kube, time_of
from agent.pods.outcome import read_outcome

ON_ITS_WAY = ("PodInitializing", "ContainerCreating")
NO_CHIPS = "Insufficient google.com/tpu"
NO_CLAIM = re.compile(r"persistentvolumeclaim \S+ not found")
# A new node offers no chips until its device plugin has started. Before Kubernetes 1.34 that looks like a busy one.
SETTLING_SECONDS = 300
# The kubelet's events that show a pod getting on, so that whatever it warned of before has passed.
PROGRESS = ("Pulling", "Pulled", "Created", "Started")
# A controller's events for pods or Jobs that it may not make.
REFUSALS = ("FailedCreate", "JobCreationFailed")


class Patience:
    """Lets a finding through once it has held for some seconds without a break."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.since: float | None = None

    def outlasted_by(self, finding: Finding | None) -> Finding | None:
        if not finding:
            self.since = None
        elif self.since is None:
            self.since = time.time()
        elif time.time() - self.since >= self.seconds:
            return finding
        return None


def statuses(pod: Any) -> list[Any]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def without_sidecars(pod: Any) -> list[Any]:
    """A sidecar starts again by itself, and is killed when its pod ends."""
    first = pod.get("spec", {}).get("initContainers", [])
    sidecars = [each["name"] for each in first if each.get("restartPolicy") == "Always"]
    return [status for status in statuses(pod) if status["name"] not in sidecars]


def outcome_of(pod: Any) -> Any:
    """What a pod saw, or the first thing that went wrong in it. None while there is neither."""
    message = pod["status"].get("message", "the pod was ended from outside")
    if pod["status"].get("reason") == "Evicted" and "ephemeral" in message:
        return {"finding": Finding("pod-disk", message)}
    for status in without_sidecars(pod):
        ended = status["state"].get("terminated") or status.get("lastState", {}).get("terminated")
        if not ended or (ended["exitCode"] == 0 and status["name"] != "probe"):
            continue
        log = ended.get("message", "")
        otherwise = f"container {status['name']} exited with status {ended['exitCode']} ({ended.get('reason')})"
        return read_outcome(log) or {"finding": read_log(log, otherwise)}
    if pod["status"]["phase"] == "Failed":
        return {"finding": Finding("pod-lost", message)}
    return None


def scheduler_word(pod: Any) -> str | None:
    """Why the pod has no node, and then why evicting others would not give it one."""
    for condition in pod["status"].get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return str(condition.get("message", ""))
    return None


def unscheduled(pod: Any) -> str | None:
    """The scheduler's reason."""
    word = scheduler_word(pod)
    return word and word.split(" preemption:")[0]


def chips_not_offered(pod: Any) -> bool:
    """From Kubernetes 1.34, evicting is "not helpful" on a node that would lack the chips even if it were empty."""
    reason, _, evicting = (scheduler_word(pod) or "").partition(" preemption:")
    could_help = "No preemption victims" in evicting or NO_CHIPS in evicting
    return NO_CHIPS in reason and "not helpful" in evicting and not could_help


def autoscaler_word(kube: Kube, pod: Any) -> Any:
    """Its last event about a pod. That it tried and failed says more than that it then stopped trying."""
    events = [event for event in kube.events(pod) if "ScaleUp" in event["reason"]]
    return next(reversed(sorted(events, key=lambda event: event["reason"] == "FailedScaleUp")), None)


def busy(kube: Kube, pods: Sequence[Any], may_grow: bool) -> Finding | None:
    """The scheduler speaks of chips only for nodes that the pod could otherwise use."""
    for pod in pods:
        reason = unscheduled(pod) or ""
        if NO_CHIPS not in reason or chips_not_offered(pod):
            continue
        event = autoscaler_word(kube, pod)
        is_growing = event["reason"] != "NotTriggerScaleUp" if event else may_grow
        if not is_growing:
            return Finding("tpu-busy", f"other pods hold them, and the scheduler says: {reason}")
    return None


def pending(kube: Kube, pod: Any, kind: str) -> Finding:
    event = autoscaler_word(kube, pod)
    said = [f"scheduler: {unscheduled(pod)}", *([f"autoscaler: {event['message']}"] if event else [])]
    return Finding(kind, f"pod {pod['metadata']['name']} has no node", "\n".join(said))


def obstacle(kube: Kube, pods: Sequence[Any]) -> Finding | None:
    """What holds up the first of these pods that has not started."""
    for pod in pods:
        if NO_CLAIM.search(unscheduled(pod) or ""):
            return pending(kube, pod, "pod-stuck")
        if unscheduled(pod) is not None:
            return pending(kube, pod, "gke-no-chips" if chips_not_offered(pod) else "gke-pending")
    for pod in (pod for pod in pods if pod["status"]["phase"] == "Pending"):
        name = pod["metadata"]["name"]
        for waiting in (status["state"]["waiting"] for status in statuses(pod) if "waiting" in status["state"]):
            if waiting.get("message") or waiting.get("reason") not in ON_ITS_WAY:
                return Finding("pod-stuck", f"pod {name}: {waiting.get('reason')}: {waiting.get('message', '')}")
        if warning := standing_warning(kube, pod):
            kind = "pod-mount" if warning["reason"] == "FailedMount" else "pod-stuck"
            return Finding(kind, f"pod {name}: {warning['reason']}: {warning['message']}")
    return None


def standing_warning(kube: Kube, pod: Any) -> Any:
    """An event stays for an hour after its cause has passed."""
    if any("waiting" not in status["state"] for status in statuses(pod)):
        return None
    events = [event for event in kube.events(pod) if not re.search("Sched|ScaleUp", event["reason"])]
    last = next(
        (event for event in reversed(events) if event["type"] == "Warning" or event["reason"] in PROGRESS), None
    )
    # Times are in whole seconds, and progress in the second of a warning came after it.
    has_passed = last and any(each["reason"] in PROGRESS and time_of(each) >= time_of(last) for each in events)
    return None if has_passed else last


def refusal(kube: Kube, owner: Any, reasons: Sequence[str] | None = None) -> Finding | None:
    """Why a controller could not make pods at all, as when a quota or an admission policy forbids them."""
    warnings = [
        event
        for event in kube.events(owner)
        if event["type"] == "Warning" and (reasons is None or event["reason"] in reasons)
        # JobSet refuses a slice's other pods until its first has a node.
        if "expected, transient error" not in event["message"]
    ]
    return Finding("pod-stuck", f"{warnings[-1]['reason']}: {warnings[-1]['message']}") if warnings else None
