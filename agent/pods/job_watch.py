"""Follows a JobSet for the deploy, until it runs, is queued, has ended or cannot start."""

from __future__ import annotations

import time
from typing import Any, Mapping, NoReturn, Sequence

from agent import bundle
from agent.devices import verdict
from agent.failure import Finding
from agent.pods import job_keeper, job_record, obstacles
from agent.pods.admission import Admission
from agent.pods.job_record import has_started
from agent.pods.kube import Kube, OwnJob
from agent.pods.outcome import CheckFailure, explain, judge, read_outcome
from agent.program import TERMINATED

NEWS = "pulumi-tpu/news"
# Kueue may admit a job a moment after it first says why not, as when another is just ending.
QUEUED_SECONDS = 3
# Nodes bill while an image cannot be pulled or a Secret is missing.
STUCK_SECONDS = 120
# A bucket's driver and a new grant each take some minutes. Source: the troubleshooting page of gcsfuse's CSI driver.
MOUNT_SECONDS = 600
# The proof is at the start of a pod's log.
PROOF_BYTES = 2**16


def run(request: dict[str, Any]) -> None:
    watch = JobWatch(OwnJob(Kube(), request), request)
    news = watch.follow()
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
        self.unmounted = obstacles.Patience(min(MOUNT_SECONDS, seconds / 2))
        self.busy = obstacles.Patience(min(obstacles.SETTLING_SECONDS, seconds / 2))
        self.may_withdraw = False

    def follow(self) -> str:
        """A job that has not started when its deploy fails is withdrawn, or it would start later unasked."""
        name = self.request["jobSet"]
        job = self.kube.get("jobsets", name)
        if ended := job and job["metadata"].get("annotations", {}).get(job_record.key_of("ended")):
            return f"has {'succeeded' if ended == 'done' else 'ended'}, and does not run again."
        if job and job_record.is_open(job):
            job_record.annotate(self.kube, name, "withdrawn", None)
            job_keeper.start(self.own, job, self.request)
            self.may_withdraw = not job_record.record_of(job)["start"]
        try:
            while not (news := self.look()):
                time.sleep(10 if self.reports else 1)
            return news
        except CheckFailure as failure:
            if not self.may_withdraw:
                raise
            job_record.annotate(self.kube, name, "withdrawn", str(failure).splitlines()[1])
            raise CheckFailure(
                f"{failure}\nThe job was withdrawn, and holds no slices. `pulumi up` asks for it again."
            ) from None

    def look(self) -> str | None:
        """How the job stands, once that is an answer."""
        job = self.kube.get("jobsets", self.request["jobSet"])
        if not job:
            self.may_withdraw = False
            raise CheckFailure(f"{self.request['title']} is gone. To run it again, run `pulumi up --refresh`.")
        pods, record = job_record.pods_of(self.kube, self.request["jobSet"]), job_record.record_of(job)
        # A restart takes the crashed pod away.
        self.crash = first_crash(pods) or self.crash
        state = job.get("status", {}).get("terminalState")
        if state or job_record.start_of_run(pods, self.request):
            self.may_withdraw = False
        if state == "Failed":
            self.fail_for_good(job, record)
        if job_record.has(job, "stopped") and not state:
            return f"has been stopped, and stays so. Start it again with: {self.request['commands']['again']}"
        is_running = sum(map(has_started, pods)) == self.request["slices"] * self.request["hosts"]
        if (state or is_running) and not self.reports:
            self.reports = self.proof(pods)
        if state:
            job_record.note_success(self.kube, job, self.request["job"])
            return f"has succeeded. For its output, run: {self.request['commands']['logs']}"
        # JobSet takes a moment to say that a job whose pods have all succeeded is complete.
        is_ending = all(pod["status"]["phase"] == "Succeeded" for pod in pods)
        if is_running and not is_ending and not self.request["waitForEnd"]:
            return f"is running. Follow it with: {self.request['commands']['logs']} -f"
        if time.time() < record["until"]:
            waiting: Finding | None = Finding("slices-missing", f"it has given its slices up, as {record['gaveUp']}")
        elif record.get("held") or "ended" in record:
            # Its keeper is about to let it go, or to end it.
            waiting = None
        else:
            waiting = self.admission.wait_of(job) or (None if self.reports else self.wait_for_nodes(job, pods))
        if self.queued.outlasted_by(waiting) and waiting and not self.request["waitForEnd"]:
            reason = " ".join([waiting.evidence, *waiting.detail.splitlines()])
            return f"is queued, and starts by itself: {reason}\nSee it with: {self.request['commands']['status']}"
        late = self.starting.outlasted_by(None if waiting or self.reports else Finding("timeout", ""))
        if late or self.own.is_overdue():
            self.fail_late(job, pods, waiting, self.request["startSeconds" if late else "timeoutSeconds"])
        return None

    def wait_for_nodes(self, job: Any, pods: Sequence[Any]) -> Finding | None:
        """A wait that is no fault. One that is, and will not pass, is raised."""
        found = self.obstacle(job, pods)
        for kind, patience in (("pod-stuck", self.stuck), ("pod-mount", self.unmounted)):
            if stuck := patience.outlasted_by(found if found and found.kind == kind else None):
                self.fail("cannot start", stuck)
        if busy := self.busy.outlasted_by(obstacles.busy(self.kube, pods, may_grow=False)):
            if held := sum(obstacles.unscheduled(pod) is None for pod in pods):
                reason = busy.evidence.partition(", and ")[2]
                busy = Finding(
                    "slices-missing",
                    f"it has {held} of its {self.request['slices'] * self.request['hosts']} hosts, and {reason}",
                )
            return busy if self.request["whenBusy"] == "skip" else self.fail("could not have the chips", busy)
        events = [obstacles.autoscaler_word(self.kube, pod) for pod in pods[:1] if self.request["waitsForNodes"]]
        is_asked_for = any(event and event["reason"] != "NotTriggerScaleUp" for event in events)
        return found if is_asked_for and found and found.kind == "gke-pending" else None

    def obstacle(self, job: Any, pods: Sequence[Any]) -> Finding | None:
        """With no pods, either a Job was refused, which shows on the JobSet, or its pods were."""
        if pods:
            return obstacles.obstacle(self.kube, pods)
        return obstacles.refusal(self.kube, self.kube.get("jobs", self.request["firstJob"]) or job, obstacles.REFUSALS)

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
        ended = job_record.main_status(pod)["state"].get("terminated")
        if ended:
            return read_outcome(ended.get("message", ""))
        return read_outcome(self.kube.log(pod["metadata"]["name"], "job", PROOF_BYTES).rpartition("\n")[0])

    def fail(self, what: str, finding: Finding) -> NoReturn:
        remains = "\nThe job has started, so it goes on and bills until it ends or you remove it from the program."
        raise CheckFailure(
            explain(f"{self.request['title']} {what}.", finding) + ("" if self.may_withdraw else remains)
        )

    def fail_late(self, job: Any, pods: Sequence[Any], waiting: Finding | None, seconds: int) -> NoReturn:
        crashing = self.crash and self.crash[1]._replace(evidence=f"pod {self.crash[0]}: {self.crash[1].evidence}")
        found = waiting or self.obstacle(job, pods) or crashing
        slow = Finding("job-late", f"see how far it is with: {self.request['commands']['logs']}")
        self.fail(f"did not {'end' if self.reports else 'start'} within {seconds} seconds", found or slow)

    def fail_for_good(self, job: Any, record: Mapping[str, Any]) -> NoReturn:
        said = "; ".join(each["message"] for each in job["status"]["conditions"] if each["type"] == "Failed")
        ended = (None, Finding(*record["ended"])) if "ended" in record else None
        pod, finding = ended or self.crash or (None, Finding("pod-lost", said))
        restarts = 0 if ended else job["status"].get("restartsCountTowardsMax", 0)
        after = f" after {restarts} restart{'s' * (restarts > 1)}" if restarts else ""
        text = explain(f"{self.request['title']} failed{f' on pod {pod}' if pod else ''}{after}.", finding)
        commands = self.request["commands"]
        raise CheckFailure(f"{text}\nIts log: {commands['logs']}\nTo run it again as it is: {commands['again']}")


def first_crash(pods: Sequence[Any]) -> tuple[str, Finding] | None:
    """The others fail for want of that one. A pod that Kubernetes has ended has not crashed."""
    crashes = []
    for pod in pods:
        is_disrupted = any(each["type"] == "DisruptionTarget" for each in pod["status"].get("conditions", []))
        outcome = None if is_disrupted else obstacles.outcome_of(pod)
        if outcome and "finding" in outcome:
            ends = [status["state"].get("terminated") or {} for status in obstacles.without_sidecars(pod)]
            order = max(((end.get("finishedAt", ""), end.get("exitCode")) for end in ends if end), default=("", 0))
            crashes.append((order[1] == TERMINATED, order[0], pod["metadata"]["name"], Finding(*outcome["finding"])))
    return min(crashes)[2:] if crashes else None
