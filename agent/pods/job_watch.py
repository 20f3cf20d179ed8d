"""Follows a JobSet for the deploy, until it runs, is queued, has ended or cannot start."""

from __future__ import annotations

import time
from typing import Any, Mapping, NoReturn, Sequence

from agent import bundle
from agent.devices import verdict
from agent.failure import Finding
from agent.pods import obstacles
from agent.pods.admission import Admission
from agent.pods.kube import Kube, OwnJob
from agent.pods.outcome import CheckFailure, explain, judge, read_outcome
from agent.program import TERMINATED

NEWS = "pulumi-tpu/news"
# Kueue may admit a job a moment after it first says why not, as when another is just ending.
QUEUED_SECONDS = 3
# Nodes bill while an image cannot be pulled or a Secret is missing.
STUCK_SECONDS = 120
# The proof is at the start of a pod's log.
PROOF_BYTES = 2**16


def run(request: dict[str, Any]) -> None:
    watch = JobWatch(OwnJob(Kube(), request), request)
    while not (news := watch.look()):
        time.sleep(10 if watch.reports else 1)
    watch.own.report(watch.reports or [verdict.unproven("The job had not started when the deploy ended.")])
    watch.own.annotate(NEWS, f"{request['title']} {news}")


class JobWatch:
    def __init__(self, own: OwnJob, request: dict[str, Any]) -> None:
        self.own, self.kube, self.request = own, own.kube, request
        self.labels = bundle.catalog["batch"]["labels"]
        self.admission = Admission(self.kube, request["title"])
        self.reports: list[Mapping[str, Any]] = []
        self.crash: tuple[str, Finding] | None = None
        seconds = request["startSeconds"]
        self.queued, self.starting = obstacles.Patience(QUEUED_SECONDS), obstacles.Patience(seconds)
        self.stuck = obstacles.Patience(min(STUCK_SECONDS, seconds / 2))
        self.busy = obstacles.Patience(min(obstacles.SETTLING_SECONDS, seconds / 2))

    def look(self) -> str | None:
        """How the job stands, once that is an answer."""
        job = self.kube.get("jobsets", self.request["jobSet"])
        if not job:
            raise CheckFailure(f"{self.request['title']} is gone. To run it again, run `pulumi up --refresh`.")
        pods = [
            pod
            for pod in self.kube.pods(f"{self.labels['name']}={self.request['jobSet']}")
            if "deletionTimestamp" not in pod["metadata"]
        ]
        # A restart takes the crashed pod away.
        self.crash = first_crash(pods) or self.crash
        state = job.get("status", {}).get("terminalState")
        if state == "Failed":
            self.fail_for_good(job)
        is_running = sum(map(has_started, pods)) == self.request["slices"] * self.request["hosts"]
        if (state or is_running) and not self.reports:
            self.reports = self.proof(pods)
        if state:
            return f"has succeeded. For its output, run: {self.request['commands']['logs']}"
        # JobSet takes a moment to say that a job whose pods have all succeeded is complete.
        is_ending = all(pod["status"]["phase"] == "Succeeded" for pod in pods)
        if is_running and not is_ending and not self.request["waitForEnd"]:
            return f"is running. Follow it with: {self.request['commands']['logs']} -f"
        waiting = self.admission.wait_of(job) or (None if self.reports else self.wait_for_nodes(pods))
        if self.queued.outlasted_by(waiting) and waiting and not self.request["waitForEnd"]:
            reason = " ".join([waiting.evidence, *waiting.detail.splitlines()])
            return f"is queued, and starts by itself: {reason}\nSee it with: {self.request['commands']['status']}"
        late = self.starting.outlasted_by(None if waiting or self.reports else Finding("timeout", ""))
        if late or self.own.is_overdue():
            self.fail_late(pods, waiting, self.request["startSeconds" if late else "timeoutSeconds"])
        return None

    def wait_for_nodes(self, pods: Sequence[Any]) -> Finding | None:
        """A wait that is no fault. One that is, and will not pass, is raised."""
        found = obstacles.obstacle(self.kube, pods)
        if stuck := self.stuck.outlasted_by(found if found and found.kind == "pod-stuck" else None):
            self.fail("cannot start", stuck)
        if busy := self.busy.outlasted_by(obstacles.busy(self.kube, pods, may_grow=False)):
            return busy if self.request["whenBusy"] == "skip" else self.fail("could not have the chips", busy)
        events = [obstacles.autoscaler_word(self.kube, pod) for pod in pods[:1] if self.request["waitsForNodes"]]
        is_asked_for = any(event and event["reason"] != "NotTriggerScaleUp" for event in events)
        return found if is_asked_for and found and found.kind == "gke-pending" else None

    def proof(self, pods: Sequence[Any]) -> list[Mapping[str, Any]]:
        probe = self.request.get("probe")
        if not probe:
            return [verdict.unproven("The check is turned off.")]
        slices: list[dict[int, Any]] = [{} for _ in range(self.request["slices"])]
        for pod in pods:
            labels = pod["metadata"]["labels"]
            slices[int(labels[self.labels["slice"]])][int(labels[self.labels["host"]])] = pod
        return [self.judge_slice([hosts[index] for index in sorted(hosts)], probe) for hosts in slices]

    def judge_slice(self, pods: Sequence[Any], probe: Mapping[str, Any]) -> Mapping[str, Any]:
        outcomes = [self.seen_by(pod) for pod in pods]
        if len(pods) < self.request["hosts"] or not all(outcome and outcome.get("seen") for outcome in outcomes):
            return verdict.unproven("Its pods or their logs no longer show what they measured.")
        return judge(self.request["title"], [pod["metadata"]["name"] for pod in pods], dict(enumerate(outcomes)), probe)

    def seen_by(self, pod: Any) -> Any:
        ended = pod["status"]["containerStatuses"][0]["state"].get("terminated")
        if ended:
            return read_outcome(ended.get("message", ""))
        return read_outcome(self.kube.log(pod["metadata"]["name"], "job", PROOF_BYTES).rpartition("\n")[0])

    def fail(self, what: str, finding: Finding) -> NoReturn:
        remains = "The job stays in the cluster, and its slices bill, until it ends or you remove it from the program."
        raise CheckFailure(f"{explain(self.request['title'] + f' {what}.', finding)}\n{remains}")

    def fail_late(self, pods: Sequence[Any], waiting: Finding | None, seconds: int) -> NoReturn:
        first = self.kube.get("jobs", self.request["firstJob"])
        refused = obstacles.refusal(self.kube, first) if first and not pods else None
        crashing = self.crash and self.crash[1]._replace(evidence=f"pod {self.crash[0]}: {self.crash[1].evidence}")
        found = waiting or obstacles.obstacle(self.kube, pods) or refused or crashing
        slow = Finding("job-late", f"see how far it is with: {self.request['commands']['logs']}")
        self.fail(f"did not {'end' if self.reports else 'start'} within {seconds} seconds", found or slow)

    def fail_for_good(self, job: Any) -> NoReturn:
        said = "; ".join(each["message"] for each in job["status"]["conditions"] if each["type"] == "Failed")
        pod, finding = self.crash or (None, Finding("pod-lost", said))
        restarts = job["status"].get("restarts", 0)
        after = f" after {restarts} restart{'s' * (restarts > 1)}" if restarts else ""
        text = explain(f"{self.request['title']} failed{f' on pod {pod}' if pod else ''}{after}.", finding)
        commands = self.request["commands"]
        raise CheckFailure(f"{text}\nIts log: {commands['logs']}\nTo run it again as it is: {commands['again']}")


def has_started(pod: Any) -> bool:
    ready = any(status["ready"] for status in pod["status"].get("containerStatuses", []))
    return ready or pod["status"]["phase"] == "Succeeded"


def first_crash(pods: Sequence[Any]) -> tuple[str, Finding] | None:
    """The others fail for want of that one. A pod that Kubernetes has ended has not crashed."""
    crashes = []
    for pod in pods:
        is_disrupted = any(each["type"] == "DisruptionTarget" for each in pod["status"].get("conditions", []))
        outcome = None if is_disrupted else obstacles.outcome_of(pod)
        if outcome and "finding" in outcome:
            ends = [status["state"].get("terminated") or {} for status in obstacles.statuses(pod)]
            order = max(((end.get("finishedAt", ""), end.get("exitCode")) for end in ends if end), default=("", 0))
            crashes.append((order[1] == TERMINATED, order[0], pod["metadata"]["name"], Finding(*outcome["finding"])))
    return min(crashes)[2:] if crashes else None
