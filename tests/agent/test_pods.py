import json
import time
from types import SimpleNamespace

import pytest

from agent import output
from agent.failure import Finding
from agent.pods import obstacles, outcome, ray_check, ray_driver, slice_check
from agent.pods.outcome import CheckFailure

ARGS = {"framework": "jax", "expect": {"platform": "tpu", "local": 4, "global": 8}}


@pytest.fixture
def message(tmp_path, monkeypatch):
    monkeypatch.setattr(outcome, "MESSAGE_FILE", str(tmp_path / "message"))
    return tmp_path / "message"


def pod(phase="Pending", uid="1", conditions=(), **states):
    statuses = [{"name": name, "state": state, "ready": False, "restartCount": 0} for name, state in states.items()]
    status = {"phase": phase, "conditions": conditions, "containerStatuses": statuses}
    return {"metadata": {"name": "probe-0", "uid": uid}, "status": status}


def cluster_with(*events):
    listed = [{"type": "Warning", "reason": reason, "message": text} for reason, text in events]
    return SimpleNamespace(events=lambda _pod: listed)


def test_a_long_finding_still_fits_the_termination_message_and_hides_secrets(message):
    output.hide(["hunter2"])
    outcome.leave_outcome({"finding": Finding("unknown", "it broke on hunter2", "é" * 5000 + "the last line")})
    assert len(message.read_bytes()) <= 4096
    kind, evidence, detail = outcome.read_outcome(message.read_text())["finding"]
    assert (kind, evidence, detail[-13:]) == ("unknown", "it broke on [secret]", "the last line")


def test_a_long_message_loses_log_lines_and_keeps_its_verdict_and_fix(message):
    outcome.leave_message("\n".join(["It failed.", *[f"  | {'x' * 300}"] * 30, "  Fix: this"]))
    assert len(message.read_bytes()) <= 4096
    assert message.read_text().splitlines()[:: len(message.read_text().splitlines()) - 1] == [
        "It failed.",
        "  Fix: this",
    ]


def test_pods_that_share_a_finding_are_all_named():
    seen = {"platform": "tpu", "kind": "TPU v4", "local": 4, "global": 4, "versions": {}}
    with pytest.raises(CheckFailure, match=r"(?s)sees 4 devices in all, not 8.*Pods: pod-a, pod-b"):
        outcome.judge("The check", ["pod-a", "pod-b"], {0: {"seen": seen}, 1: {"seen": seen}}, ARGS)


def test_a_pod_that_ended_without_a_report_is_never_taken_for_proven():
    silent = pod("Succeeded", probe={"terminated": {"exitCode": 0}})
    killed = pod("Failed", probe={"terminated": {"exitCode": 137, "reason": "OOMKilled"}})
    assert "exited with status 0" in obstacles.outcome_of(silent)["finding"].evidence
    assert "OOMKilled" in obstacles.outcome_of(killed)["finding"].evidence
    assert obstacles.outcome_of(pod("Failed"))["finding"].kind == "pod-lost"
    assert obstacles.outcome_of(pod(install={"terminated": {"exitCode": 0}})) is None


def test_a_failed_scale_up_outranks_the_back_off_after_it():
    waiting = pod(conditions=[{"type": "PodScheduled", "status": "False", "message": "0/3 nodes. preemption: no"}])
    kube = cluster_with(("FailedScaleUp", "GCE quota exceeded"), ("NotTriggerScaleUp", "in backoff"))
    assert obstacles.obstacle(kube, [waiting]).detail == "scheduler: 0/3 nodes.\nautoscaler: GCE quota exceeded"


def test_an_image_or_a_mount_that_holds_up_a_pod_is_named():
    pulling = pod(probe={"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}})
    mounting = pod(probe={"waiting": {"reason": "ContainerCreating"}})
    assert "ImagePullBackOff: no such image" in obstacles.obstacle(cluster_with(), [pulling]).evidence
    assert "no bucket" in obstacles.obstacle(cluster_with(("FailedMount", "no bucket")), [mounting]).evidence
    assert obstacles.obstacle(cluster_with(), [mounting]) is None


NO_CHIPS = "0/3 nodes are available: 2 Insufficient google.com/tpu. preemption: 0/3 nodes are available: "
HELD = NO_CHIPS + "1 Preemption is not helpful for scheduling, 2 No preemption victims found for incoming pod."
NOT_OFFERED = NO_CHIPS + "3 Preemption is not helpful for scheduling."
NO_NODE = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
TOO_SMALL = "0/3 nodes are available: 3 Insufficient cpu, 3 Insufficient memory."
GROWING, FULL = ("TriggeredScaleUp", "0->2"), ("NotTriggerScaleUp", "max node group size reached")


@pytest.fixture
def clock(monkeypatch):
    """Each sleep takes ten seconds of it."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(time, "time", lambda: clock.now)
    monkeypatch.setattr(time, "sleep", lambda _seconds: setattr(clock, "now", clock.now + 10))
    return clock


def waiting_for(reason):
    return pod(conditions=[{"type": "PodScheduled", "status": "False", "message": reason}])


def job_in(kube, clock):
    return SimpleNamespace(kube=kube, deadline=1800, is_overdue=lambda: clock.now > 1800)


def check_while(clock, reasons, events, may_grow):
    """Runs a check whose pod has the scheduler's `reasons`, each until its second, and then succeeds."""
    seen = {"platform": "tpu", "kind": "TPU v4", "local": 4, "global": 4, "versions": {}}
    seen.update(stage="done", sum=10)
    done = pod("Succeeded", probe={"terminated": {"exitCode": 0, "message": outcome.MARK + json.dumps({"seen": seen})}})

    def pods(_selector):
        found = next((waiting_for(reason) for until, reason in reasons if clock.now < until), done)
        found["metadata"]["annotations"] = {slice_check.INDEX: "0"}
        return [{**found, "spec": {"nodeName": "node"}}]

    job = {"metadata": {"name": "probe"}, "spec": {"completions": 1}, "status": {}}
    kube = SimpleNamespace(**vars(cluster_with(*events)), pods=pods, call=lambda *_: job, get=lambda *_: job, path=str)
    probe = {"framework": "jax", "expect": {"platform": "tpu", "local": 4, "global": 4}}
    request = {"title": "The check", "mayGrow": may_grow, "whenBusy": "fail", "timeoutSeconds": 1800, "probe": probe}
    return slice_check.Run(job_in(kube, clock), request, job).wait()[1]


@pytest.mark.parametrize(
    ("reasons", "events", "may_grow"),
    [
        # Before Kubernetes 1.34 the scheduler has the same words for chips that are held and those not yet offered.
        ([(600, NO_NODE), (1200, HELD)], [GROWING], False),
        ([(600, NO_NODE), (780, HELD)], [], False),
        ([(1200, NOT_OFFERED)], [], False),
        ([(1200, HELD)], [], True),
    ],
)
def test_nodes_that_offer_their_chips_late_are_waited_for(clock, reasons, events, may_grow):
    assert check_while(clock, reasons, events, may_grow)["proven"]


@pytest.mark.parametrize(("events", "may_grow"), [([], False), ([FULL], True), ([GROWING, FULL], False)])
def test_chips_that_stay_held_while_no_node_is_coming_are_busy(clock, events, may_grow):
    with pytest.raises(CheckFailure, match="tpu-busy: other pods hold them"):
        check_while(clock, [(600, HELD)], events, may_grow)


def test_nodes_that_never_offer_their_chips_are_not_called_busy(clock):
    with pytest.raises(CheckFailure, match=r"could not start within 1800 seconds.\ngke-no-chips: pod probe-0"):
        check_while(clock, [(9999, NOT_OFFERED)], [], False)


@pytest.mark.parametrize(
    ("events", "kind", "soon"),
    [([], "ray-head-unplaced", True), ([FULL], "ray-head-unplaced", True), ([GROWING], "gke-pending", False)],
)
def test_a_head_that_fits_no_node_is_named_soon_unless_one_is_coming(clock, monkeypatch, events, kind, soon):
    monkeypatch.setenv("PULUMI_TPU_AGENT", "")
    head = waiting_for(TOO_SMALL)
    head["metadata"]["labels"] = {"ray.io/node-type": "head"}
    kube = SimpleNamespace(**vars(cluster_with(*events)), pods=lambda _selector: [head])
    request = {"title": "The check", "groups": {}, "command": "", "rayCluster": "ray", "timeoutSeconds": 1800}
    with pytest.raises(CheckFailure, match=rf"(?s){kind}: .*3 Insufficient cpu"):
        ray_check.submit(job_in(kube, clock), SimpleNamespace(call=lambda *_: None), request)
    assert (clock.now < 180) == soon


def test_a_sidecar_that_is_killed_with_its_pod_is_not_blamed():
    killed, done = ({"terminated": {"exitCode": code}} for code in (137, 0))
    spec = {"initContainers": [{"name": "helper", "restartPolicy": "Always"}]}
    assert obstacles.outcome_of({**pod("Running", helper=killed, job=done), "spec": spec}) is None


def test_a_claim_that_does_not_exist_is_no_wait_for_nodes():
    said = '0/3 nodes are available: persistentvolumeclaim "data" not found. not found'
    waiting = pod(conditions=[{"type": "PodScheduled", "status": "False", "message": said}])
    assert obstacles.obstacle(cluster_with(), [waiting]).kind == "pod-stuck"


def test_an_evicted_pod_is_blamed_on_its_disk_and_not_on_the_kill():
    evicted = pod("Failed", install={"terminated": {"exitCode": 137, "reason": "Error"}})
    evicted["status"].update(reason="Evicted", message="Pod ephemeral local storage usage exceeds the total limit")
    assert obstacles.outcome_of(evicted)["finding"].kind == "pod-disk"


@pytest.mark.parametrize("in_the_job", [True, False])
def test_a_copy_of_the_job_keeps_none_of_the_names_of_the_original_hosts(in_the_job):
    ours = [{"name": "PULUMI_TPU_REQUEST", "value": "{}"}, {"name": "PULUMI_TPU_AGENT", "valueFrom": {}}]
    gkes = [
        {"name": "TPU_WORKER_ID", "valueFrom": {}},
        {"name": "TPU_WORKER_HOSTNAMES", "value": "a-probe-0.a-probe,a-probe-1.a-probe"},
        {"name": "TPU_PROCESS_ADDRESSES", "value": "a-probe-0.a-probe:8471,a-probe-1.a-probe:8471"},
    ]
    template = {"metadata": {"labels": {}}, "spec": {"containers": [{"env": ours + gkes * in_the_job}]}}
    own = SimpleNamespace(deadline=0, metadata={"name": "check", "uid": "2"})
    job = slice_check.copy_of(
        {"metadata": {"name": "a-probe"}, "spec": {"selector": {}, "template": template}}, own, []
    )
    assert job["spec"]["template"]["spec"]["containers"] == [{"env": ours}]


def test_a_copy_of_the_job_runs_and_keeps_off_proven_nodes():
    labels = {"ours": "yes", "job-name": "probe", "batch.kubernetes.io/controller-uid": "1"}
    spec = {"suspend": True, "selector": {}, "template": {"metadata": {"labels": labels}, "spec": {"containers": []}}}
    own = SimpleNamespace(deadline=0, metadata={"name": "check", "uid": "2"})
    job = slice_check.copy_of({"metadata": {"name": "probe"}, "spec": spec}, own, ["node-a"])
    assert (job["spec"]["suspend"], job["spec"]["template"]["metadata"]["labels"]) == (False, {"ours": "yes"})
    assert '"operator": "NotIn", "values": ["node-a"]' in json.dumps(job["spec"]["template"]["spec"]["affinity"])
    assert job["metadata"]["ownerReferences"][0]["uid"] == "2"


def test_a_ray_pod_that_keeps_failing_ends_the_wait_with_its_last_words():
    crashes = set()
    ended = {"terminated": {"exitCode": 127, "message": "bash: ray: command not found"}}
    for uid in "aaab":
        ray_check.notice_crashes([pod("Failed", uid, head=ended)], crashes)
    with pytest.raises(CheckFailure, match=r"(?s)Pod probe-0 keeps failing.*ray: command not found"):
        ray_check.notice_crashes([pod("Failed", "c", head=ended)], crashes)


def test_only_whole_slices_of_the_group_are_up():
    def node(group, name, alive=True):
        return {"Alive": alive, "NodeManagerAddress": "10.0.0.1", "Resources": {f"group:{group}": 1, name: 1}}

    nodes = [node("a", "a-0"), node("a", "a-0"), node("a", "a-1"), node("a", "a-1", False), node("a-2", "a-2-0")]
    assert list(ray_driver.whole_slices(nodes, "a", 2)) == ["a-0"]
