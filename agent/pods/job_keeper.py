"""Stays with a JobSet until it ends, and holds it to the limits that neither its pods nor JobSet can keep.

It adds up the time of the job's runs, counts an eviction for disk or memory as a crash, and takes back the slices of a
job that cannot get them all or that a failed deploy has withdrawn. A Job that is made before the JobSet starts it,
and so does the deploy's watcher, for a cluster that only the user's own kubeconfig opens.
"""

from __future__ import annotations

import base64
import copy
import json
import re
import time
from typing import Any, Mapping, Sequence

from agent import bundle, output
from agent.failure import Finding
from agent.pods import job_record, obstacles
from agent.pods.admission import is_queued, set_active
from agent.pods.job_peers import VITALS, inquire
from agent.pods.kube import Kube, OwnJob, seconds_of, time_of
from agent.supervision import pulse
from agent.supervision.clock import time_up

# The kubelet's words for a pod that has used too much. It has others for one that it turns away from a full node.
USED_TOO_MUCH = re.compile("low on resource|exceed")
SAVE_SECONDS = 30
# An object's annotations may have 256 KiB.
MOST_HOSTS_SHOWN = 512
MOST_INT32 = 2**31 - 1
# A JobSet that is not there by then has been refused.
CREATION_SECONDS = 60
KEPT = ("title", "jobSet", "firstJob", "watcher", "slices", "hosts", "timeLimitSeconds")


def start(own: OwnJob, job: Any, request: Mapping[str, Any]) -> None:
    """Its pod is a copy of this one. It goes with the JobSet, and nothing happens if it is there already."""
    name, uid = job["metadata"]["name"], job["metadata"]["uid"]
    pod = copy.deepcopy(own.job["spec"]["template"]["spec"])
    env = {each["name"]: each for each in pod["containers"][0]["env"]}
    wanted = {key: request.get(key) for key in KEPT}
    secret = env["PULUMI_TPU_SETTINGS"]["valueFrom"]["secretKeyRef"]["name"]
    wanted.update(role="keep-job", uid=uid, secret=secret)
    env["PULUMI_TPU_REQUEST"]["value"] = json.dumps(wanted).replace("$", "\\u0024")
    owner = {"apiVersion": job["apiVersion"], "kind": job["kind"], "name": name, "uid": uid}
    template = {"spec": {**pod, "restartPolicy": "OnFailure"}}
    spec = {"backoffLimit": MOST_INT32, "ttlSecondsAfterFinished": 0, "template": template}
    metadata = {"name": f"{name}-keep-{uid[:4]}", "ownerReferences": [owner]}
    own.kube.call("POST", own.kube.path("jobs"), {"metadata": metadata, "spec": spec})


def start_when_made(request: dict[str, Any]) -> None:
    own, deadline = OwnJob(Kube(), request), time.time() + CREATION_SECONDS
    while not (job := own.kube.get("jobsets", request["jobSet"])) and time.time() < deadline:
        time.sleep(1)
    if job and job_record.is_open(job):
        start(own, job, request)


def run(request: dict[str, Any]) -> None:
    keeper = Keeper(Kube(), request)
    while keeper.look():
        # Each look lists all the job's pods.
        time.sleep(min(2 + request["slices"] * request["hosts"] // 16, 30))


class Keeper:
    def __init__(self, kube: Kube, request: Mapping[str, Any]) -> None:
        self.kube, self.request, self.name = kube, request, request["jobSet"]
        self.prefix = request["firstJob"].rpartition("-")[0]
        self.record: dict[str, Any] = {}

    def look(self) -> bool:
        """False once the job has ended."""
        job = self.kube.get("jobsets", self.name)
        if not job or job["metadata"]["uid"] != self.request["uid"]:
            return False
        if job.get("status", {}).get("terminalState"):
            job_record.note_success(self.kube, job, self.request["watcher"])
            return False
        saved, pods = job_record.record_of(job), job_record.pods_of(self.kube, self.name)
        record = self.record = self.record or dict(saved)
        is_running = self.follow_run(pods)
        self.take_pulse([pod for pod in pods if job_record.has_started(pod)])
        if "ended" not in record:
            waiting = not (is_running or job["spec"].get("suspend") or record.get("held"))
            found = self.out_of_time() or self.out_of_restarts(job) or (self.out_of_tries(pods) if waiting else None)
            if found:
                output.say(f"{found.kind}: {found.evidence}")
                record["ended"] = [found.kind, found.evidence]
        holds = "ended" not in record and (job_record.is_held_back(job) or time.time() < record["until"])
        # The mark is saved before the job is held and after it is let go, so that a keeper that dies strands nothing.
        if record.get("held") and not holds:
            self.hold(job, False)
        record["held"] = holds
        is_stale = self.request["timeLimitSeconds"] and record["seen"] > saved["seen"] + SAVE_SECONDS
        if is_stale or {**record, "seen": 0} != {**saved, "seen": 0}:
            job_record.annotate(self.kube, self.name, "record", json.dumps(record))
        if holds:
            self.hold(job, True)
        if "ended" in record:
            self.end()
        return True

    def follow_run(self, pods: Sequence[Any]) -> bool:
        """Keeps the time, and tells whether the pods are those of a run that has had all its slices."""
        record, start = self.record, job_record.start_of_run(pods, self.request)
        if start and start != record["start"]:
            record.update(ran=record["ran"] + record["seen"] - record["start"], start=start, seen=start, tries=0)
        # The pods of a slice that has finished go with its nodes, while the others run on.
        old = [pod for pod in pods if seconds_of(pod["metadata"]["creationTimestamp"]) <= record["start"]]
        if any(pod["status"]["phase"] == "Running" for pod in old):
            record["seen"] = max(int(time.time()), record["start"])
        return bool(old) or any(map(job_record.has_started, pods))

    def take_pulse(self, pods: Sequence[Any]) -> None:
        """What `status` shows of a running job. It cannot reach the pods itself."""
        if pods and time.time() < self.record.get("pulseAt", 0) + SAVE_SECONDS:
            return
        for key in ("pulseAt", "vitals", "chips"):
            self.record.pop(key, None)
        placed = {job_record.worker_of(pod, self.request): pod["status"].get("podIP") for pod in pods}
        if answers := inquire({worker: address for worker, address in placed.items() if address}, VITALS):
            vitals = pulse.together({worker: own for worker, (own, _) in answers.items()})
            chips = {str(worker): usage for worker, (_, usage) in answers.items() if worker < MOST_HOSTS_SHOWN}
            self.record.update(vitals=pulse.judged(vitals, time.time()), chips=chips)
        if pods:
            self.record["pulseAt"] = int(time.time())

    def out_of_time(self) -> Finding | None:
        """In the job's first run its pods keep the limit themselves, and so keep their logs."""
        record = self.record
        is_first = not (record["ran"] or record["restarts"])
        return None if is_first else time_up(record["ran"] + record["seen"] - record["start"], self.request)

    def out_of_restarts(self, job: Any) -> Finding | None:
        """Kubernetes marks a pod that fills its node as it marks one that is preempted, so JobSet does not count it."""
        record, status = self.record, job.get("status", {})
        restarts, counted = status.get("restarts", 0), status.get("restartsCountTowardsMax", 0)
        if restarts == record["restarts"]:
            return None
        since = record.get("evictedAt", job["metadata"]["creationTimestamp"])
        events = [
            event
            for event in self.kube.events_with("reason=Evicted")
            if re.fullmatch(rf"{self.prefix}-\d+-\d+-\w+", event["involvedObject"]["name"])
            if USED_TOO_MUCH.search(event["message"]) and time_of(event) > since
        ]
        if events:
            record["evictions"] += restarts - record["restarts"] > counted - record["counted"]
            evidence = f"pod {events[-1]['involvedObject']['name']}: {events[-1]['message'].strip()}"
            kind = "host-memory" if "resource: memory" in evidence else "pod-disk"
            record.update(evictedAt=time_of(events[-1]), evicted=[kind, evidence])
        record.update(restarts=restarts, counted=counted)
        most = job["spec"]["failurePolicy"].get("maxRestarts", 0)
        return Finding(*record["evicted"]) if record["evictions"] and counted + record["evictions"] > most else None

    def out_of_tries(self, pods: Sequence[Any]) -> Finding | None:
        """A job that has held nodes for too long without starting gives them up, and for twice as long each time."""
        placed = [
            seconds_of(condition["lastTransitionTime"])
            for pod in pods
            if pod["status"]["phase"] in ("Pending", "Running")
            for condition in pod["status"].get("conditions", [])
            if (condition["type"], condition["status"]) == ("PodScheduled", "True")
        ]
        if not placed or time.time() < min(placed) + (seconds := self.start_seconds()):
            return None
        hosts, found = self.request["slices"] * self.request["hosts"], obstacles.obstacle(self.kube, pods)
        why = f": {' '.join([found.evidence, *found.detail.splitlines()])}" if found else ""
        evidence = f"it held {len(placed)} of its {hosts} hosts for {seconds} s and could not start{why}"
        tries = self.record["tries"] + 1
        if tries >= bundle.catalog["batch"]["mostTries"]:
            return Finding("slices-missing", f"{tries} times {evidence}")
        self.record.update(tries=tries, until=int(time.time()) + seconds * 2 ** (tries - 1), gaveUp=evidence)
        return None

    def start_seconds(self) -> int:
        """A deploy may have changed it since this pod started."""
        settings = self.kube.get("secrets", self.request["secret"])["data"]["PULUMI_TPU_SETTINGS"]
        return int(json.loads(base64.b64decode(settings))["startSeconds"])

    def hold(self, job: Any, held: bool) -> None:
        """Kueue would undo a suspension."""
        if is_queued(job):
            set_active(self.kube, job, not held)
        elif job["spec"].get("suspend", False) != held:
            self.kube.patch("jobsets", self.name, {"spec": {"suspend": held}})

    def end(self) -> None:
        """A Job that is past its deadline stops its pods in good order, and the JobSet has a rule to fail with it."""
        for index in range(self.request["slices"]):
            self.kube.patch("jobs", f"{self.prefix}-{index}", {"spec": {"activeDeadlineSeconds": 1}})
