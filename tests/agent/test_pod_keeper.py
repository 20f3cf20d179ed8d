"""A job's keeper and its watcher, over a cluster that is a few objects and a clock that the test moves."""

import base64
import json
import time
from types import SimpleNamespace

import pytest

from agent import bundle
from agent.pods import job_keeper, job_record, job_watch, obstacles
from agent.pods.outcome import CheckFailure

REQUEST = {"title": "The job", "jobSet": "train", "firstJob": "train-slice-0", "slices": 2, "hosts": 1, "uid": "uid"}
START_SECONDS = 1800
LOW_ON_DISK = "The node was low on resource: ephemeral-storage."


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def merge(target, changes):
    for key, value in changes.items():
        if isinstance(value, dict):
            merge(target.setdefault(key, {}), value)
        elif value is None:
            target.pop(key, None)
        else:
            target[key] = value


class Cluster:
    def __init__(self):
        self.now, self.live, self.told, self.workloads = 1000, [], [], []
        metadata = {"name": "train", "uid": "uid", "creationTimestamp": stamp(self.now)}
        self.job = {"apiVersion": "v1", "kind": "JobSet", "metadata": metadata, "status": {}}
        self.job["spec"] = {"failurePolicy": {"maxRestarts": 0}}
        settings = base64.b64encode(json.dumps({"startSeconds": START_SECONDS}).encode())
        self.objects = {"train": self.job, "agent": {"data": {"PULUMI_TPU_SETTINGS": settings}}}

    def get(self, _kind, name):
        return json.loads(json.dumps(self.objects.get(name), default=bytes.decode))

    def patch(self, _kind, name, changes):
        merge(self.objects.setdefault(name, {}), changes)

    def pods(self, _selector):
        return self.live

    def select(self, *_):
        return self.workloads

    def events(self, _about):
        return self.told

    events_with = events

    def start_pods(self, *states):
        """Each is "running", "placed" or "unplaced"."""
        self.now += 1
        self.live = [self.pod(index, state) for index, state in enumerate(states)]

    def pod(self, index, state):
        scheduled = {"type": "PodScheduled", "status": str(state != "unplaced"), "message": "no node"}
        now, runs = stamp(self.now), state == "running"
        own = {"running": {"startedAt": now}} if runs else {"waiting": {"reason": "ContainerCreating"}}
        status = {"phase": "Running" if runs else "Pending", "conditions": [{**scheduled, "lastTransitionTime": now}]}
        status["containerStatuses"] = [{"name": "job", "ready": False, "state": own}]
        return {"metadata": {"name": f"train-slice-{index}-0-abcde", "creationTimestamp": now}, "status": status}

    def tell(self, kind, reason, message, about="train-slice-0-0-abcde"):
        self.now += 1
        event = {"type": kind, "reason": reason, "message": message, "lastTimestamp": stamp(self.now)}
        self.told.append({**event, "involvedObject": {"name": about}})

    def restart(self, counted=0):
        status = self.job["status"]
        status["restarts"] = status.get("restarts", 0) + 1
        status["restartsCountTowardsMax"] = status.get("restartsCountTowardsMax", 0) + counted
        self.start_pods("running", "running")

    def keep(self, seconds=2, limit=None):
        """Each call has a new keeper, which knows only what the last has saved."""
        keeper = job_keeper.Keeper(self, {**REQUEST, "secret": "agent", "watcher": "watch", "timeLimitSeconds": limit})
        for _ in range(seconds // 2):
            self.now += 2
            keeper.look()

    def ending(self):
        ended = job_record.record_of(self.job).get("ended")
        deadlines = [self.objects.get(f"train-slice-{index}") for index in range(2)]
        assert deadlines == [ended and {"spec": {"activeDeadlineSeconds": 1}}] * 2
        return ended and ended[0]


@pytest.fixture
def cluster(monkeypatch):
    cluster = Cluster()
    monkeypatch.setattr(time, "time", lambda: cluster.now)
    monkeypatch.setattr(time, "sleep", lambda seconds: setattr(cluster, "now", cluster.now + seconds))
    return cluster


def test_the_runs_of_a_job_add_up_and_the_waits_between_them_do_not_count(cluster):
    cluster.start_pods("running", "running")
    cluster.keep(600, limit=1000)
    cluster.start_pods("unplaced", "unplaced")
    cluster.keep(5000, limit=1000)
    cluster.restart()
    cluster.keep(380, limit=1000)
    assert cluster.ending() is None
    cluster.keep(60, limit=1000)
    assert cluster.ending() == "time-limit"


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        (LOW_ON_DISK, "pod-disk"),
        ("Pod ephemeral local storage usage exceeds the total limit of containers 8Gi.", "pod-disk"),
        ("The node was low on resource: memory.", "host-memory"),
        ("Pod was rejected: The node had condition: [DiskPressure].", None),
    ],
)
def test_an_eviction_for_what_a_pod_has_used_is_a_crash(cluster, message, kind):
    cluster.tell("Warning", "Evicted", message)
    cluster.restart()
    cluster.keep()
    assert cluster.ending() == kind


def test_each_eviction_counts_once_beside_the_crashes_and_never_another_jobs(cluster):
    cluster.job["spec"]["failurePolicy"]["maxRestarts"] = 2
    for pods, counted in [
        (["slice-0-0-a", "slice-1-0-b"], 0),
        (["slice-0-0-c"], 1),
        (["slice-0-slice-0-0-d"], 0),
        ([], 0),
    ]:
        for pod in pods:
            cluster.tell("Warning", "Evicted", LOW_ON_DISK, f"train-{pod}")
        cluster.restart(counted)
        cluster.keep()
        assert cluster.ending() is None
    cluster.restart(counted=1)
    cluster.keep()
    assert cluster.ending() == "pod-disk"


def test_a_job_gives_up_the_slices_that_it_holds_for_ever_longer_and_at_last_fails(cluster):
    for tries in range(bundle.catalog["batch"]["mostTries"] - 1):
        cluster.start_pods("running", "unplaced")
        cluster.keep(START_SECONDS - 2)
        assert not cluster.job["spec"].get("suspend")
        cluster.keep()
        cluster.live = []
        cluster.keep(START_SECONDS * 2**tries - 2)
        assert cluster.job["spec"]["suspend"]
        cluster.keep()
        assert (cluster.job["spec"]["suspend"], cluster.ending()) == (False, None)
    cluster.start_pods("running", "unplaced")
    cluster.keep(START_SECONDS)
    assert cluster.ending() == "slices-missing"


@pytest.mark.parametrize("has_lost_a_pod", [False, True])
def test_a_job_that_holds_nothing_or_has_had_all_its_slices_is_left_alone(cluster, has_lost_a_pod):
    cluster.start_pods(*["running" if has_lost_a_pod else "unplaced"] * 2)
    cluster.keep()
    cluster.live = cluster.live[: 2 - has_lost_a_pod]
    cluster.keep(2 * START_SECONDS)
    assert (cluster.job["spec"].get("suspend"), cluster.ending()) == (None, None)


def test_a_job_that_somebody_else_has_suspended_stays_so(cluster):
    cluster.job["spec"]["suspend"] = True
    cluster.keep(10)
    assert cluster.job["spec"]["suspend"]


def test_a_success_is_noted_where_it_outlives_the_jobset(cluster):
    done = {"metadata": {"annotations": {"pulumi-tpu/run": "abc"}}, "status": {"terminalState": "Completed"}}
    cluster.patch("jobsets", "train", done)
    cluster.keep()
    assert cluster.objects["watch"]["metadata"]["annotations"] == {"pulumi-tpu/succeeded": "abc"}


def watch(cluster, seconds=START_SECONDS):
    """The deploy's failure, and how long it took."""
    began, started = cluster.now, []
    env = [{"name": "PULUMI_TPU_SETTINGS", "valueFrom": {"secretKeyRef": {"name": "agent"}}}]
    job = {
        "metadata": {"name": "watch"},
        "spec": {"template": {"spec": {"containers": [{"env": [*env, {"name": "PULUMI_TPU_REQUEST"}]}]}}},
    }
    cluster.call, cluster.path = lambda *call: started.append(call), str
    own = SimpleNamespace(kube=cluster, job=job, is_overdue=lambda: cluster.now > began + seconds)
    more = {"startSeconds": seconds, "timeoutSeconds": seconds, "waitForEnd": False, "waitsForNodes": False}
    with pytest.raises(CheckFailure) as failure:
        job_watch.JobWatch(own, {**REQUEST, **more, "commands": {"logs": "logs"}}).follow()
    assert [body["metadata"]["name"] for *_, body in started] == ["train-keep-uid"]
    return str(failure.value), cluster.now - began


def test_a_job_that_the_cluster_refuses_fails_early_and_is_withdrawn(cluster):
    cluster.tell("Warning", "JobCreationFailed", "denied by the policy no-root")
    text, seconds = watch(cluster)
    assert "JobCreationFailed: denied by the policy no-root" in text
    assert seconds < 130
    cluster.keep()
    assert cluster.job["spec"]["suspend"]


def test_a_job_whose_program_has_started_outlives_its_deploy(cluster):
    cluster.start_pods("running", "running")
    assert "it goes on and bills" in watch(cluster)[0]
    cluster.keep()
    assert not cluster.job["spec"].get("suspend")


def test_a_mount_gets_minutes_and_kueue_its_two_to_see_a_new_kind(cluster):
    cluster.start_pods("placed", "placed")
    cluster.tell("Warning", "FailedMount", "driver name not found")
    text, seconds = watch(cluster)
    assert ("pod-mount: pod train-slice-0-0-abcde: FailedMount" in text, seconds >= 600) == (True, True)
    cluster.live, cluster.told = [], []
    cluster.patch(
        "jobsets", "train", {"spec": {"suspend": True}, "metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}
    )
    text, seconds = watch(cluster)
    assert ("no-workload" in text, seconds > 120) == (True, True)


@pytest.mark.parametrize("progress", ["pulling", "installing"])
def test_a_warning_that_a_pod_has_got_past_holds_nothing_up(cluster, progress):
    cluster.start_pods("placed")
    cluster.tell("Warning", "FailedMount", "driver name not found")
    assert obstacles.obstacle(cluster, cluster.live)
    if progress == "pulling":
        cluster.tell("Normal", "Pulling", "Pulling image")
    else:
        cluster.live[0]["status"]["initContainerStatuses"] = [{"name": "install", "state": {"running": {}}}]
    assert obstacles.obstacle(cluster, cluster.live) is None
