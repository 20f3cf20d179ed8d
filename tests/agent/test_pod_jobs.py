"""A job's pods as real processes, each on a loopback address of its own, and Kueue's reasons."""

import base64
import json
import os
import signal
import subprocess
import sys
import time

import pytest
from runners import REPO, start_pod

from agent.pods import admission, job_run, job_watch, outcome


@pytest.fixture
def start(tmp_path):
    started = []

    def start_one(index, script, hosts=2, env=(), **request):
        whole = {"script": script, "hosts": hosts, **request}
        started.append(start_pod(tmp_path, index, whole, subprocess.PIPE, **dict(env)))
        return started[-1]

    yield start_one
    for pod in started:
        pod.kill()
        pod.communicate()


def read_until(pod, words):
    assert any(words in line for line in pod.stdout)


def test_a_line_in_one_pods_log_makes_every_pod_ready(start, tmp_path):
    wait = "until test -e started-0 && test -e started-1; do sleep 0.1; done"
    pods = [start(0, wait, readiness={"log": "step 1"}), start(1, f"echo step 1; {wait}", readiness={"log": "step 1"})]
    assert [pod.wait(60) for pod in pods] == [0, 0]


def test_no_program_starts_until_every_pod_is_there(start, tmp_path):
    first = start(0, "test -e second-is-coming")
    time.sleep(1)
    (tmp_path / "second-is-coming").touch()
    assert (start(1, "true").wait(), first.wait()) == (0, 0)


def test_a_crash_is_held_back_while_a_peer_is_lost(start, tmp_path):
    lost = start(0, "echo running; until test -e lost; do sleep 0.1; done")
    peer = start(1, "echo running; until test -e lost; do sleep 0.1; done; exit 1")
    read_until(lost, "running")
    read_until(peer, "running")
    lost.kill()
    lost.wait()
    (tmp_path / "lost").touch()
    read_until(peer, "job-0-0.s is gone too")
    assert peer.poll() is None
    peer.send_signal(signal.SIGTERM)
    assert peer.wait() == 143


def test_a_crash_for_want_of_a_peer_that_nobody_reports_is_no_crash(start, tmp_path):
    """A negative stopSeconds takes the wait for a report away."""
    wait = "echo running; until test -e lost; do sleep 0.1; done; exit 1"
    lost, peer = (
        start(0, "echo running; while test -d . && ! test -e lost; do sleep 0.1; done"),
        start(1, wait, stopSeconds=-30),
    )
    read_until(lost, "running")
    read_until(peer, "running")
    lost.kill()
    lost.wait()
    (tmp_path / "lost").touch()
    assert peer.wait(20) == 143


def test_a_pod_waits_for_one_that_has_no_node_and_not_for_one_that_cannot_be_reached(start, tmp_path):
    (tmp_path / "unplaced").touch()
    pod = start(0, "true", env={"PULUMI_TPU_SETTINGS": '{"startSeconds": 0.1}'})
    time.sleep(3)
    assert pod.poll() is None
    (tmp_path / "unplaced").unlink()
    assert (pod.wait(20), finding_of(tmp_path, 0)[0]) == (1, "pod-unreached")


RIGHT = {"stage": "done", "platform": "tpu", "local": 4, "global": 8, "sum": 36, "versions": {"jax": "0.10.2"}}
PROBE = {"framework": "jax", "expect": {"platform": "tpu", "local": 4, "global": 8}}


def start_proving(start, index, **seen):
    place = {"TPU_WORKER_ID": str(index), "TPU_WORKER_HOSTNAMES": "job-0-0.s,job-0-1.s"}
    return start(index, "touch trained", probe=PROBE, env={**place, "SEEN": json.dumps({**RIGHT, **seen})})


def finding_of(folder, index):
    return outcome.read_outcome((folder / f"message-{index}").read_text())["finding"][:2]


def test_pods_that_are_proven_run_the_program(start, tmp_path):
    assert [pod.wait(60) for pod in [start_proving(start, 0), start_proving(start, 1)]] == [0, 0]
    assert (tmp_path / "trained").exists()


@pytest.mark.parametrize(
    ("seen", "kind"), [({"sum": 35}, "wrong-sum"), ({"sum": None}, "wrong-sum"), ({"global": 4}, "shape-math")]
)
def test_a_wrong_sum_or_count_on_one_pod_reaches_no_program(start, tmp_path, seen, kind):
    right, wrong = start_proving(start, 0), start_proving(start, 1, **seen)
    read_until(right, outcome.MARK)
    assert wrong.wait(60) == 1
    assert finding_of(tmp_path, 1)[0] == kind
    right.terminate()
    assert (right.wait(60), (tmp_path / "trained").exists()) == (143, False)


def test_pods_whose_images_differ_run_no_program(start, tmp_path):
    pods = [start_proving(start, 0), start_proving(start, 1, versions={"jax": "0.10.1"})]
    while all(pod.poll() is None for pod in pods):
        time.sleep(0.05)
    first = next(index for index, pod in enumerate(pods) if pod.poll() is not None)
    assert finding_of(tmp_path, first) == ["version-skew", "job-0-1.s: it has jax 0.10.1; the others have 0.10.2"]
    assert not (tmp_path / "trained").exists()


def test_a_crash_after_a_peer_has_succeeded_is_not_held_back(start, tmp_path):
    done, late = start(0, "true"), start(1, "until test -e done; do sleep 0.1; done; echo cannot save; exit 4")
    assert done.wait() == 0
    (tmp_path / "done").touch()
    assert late.wait(60) == 4
    left = outcome.read_outcome((tmp_path / "message-1").read_text())
    assert left == {"finding": ["job-crash", "it exited with status 4", "cannot save"]}


def test_source_arrives_with_its_bytes_modes_and_links(tmp_path):
    source = tmp_path / "src"
    (source / "é b").mkdir(parents=True)
    (source / "é b/data").write_bytes(b"\0\xff\n\r\n")
    (source / "empty").touch()
    (source / "link").symlink_to("é b/data")
    (source / "run").write_text("#!/bin/sh\n")
    (source / "run").chmod(0o755)
    pack = "require('./dist/components/gke-jobs/source').packSource({ attempt: (f) => f() }, process.argv[1]).packed"
    (tmp_path / "packed").write_bytes(base64.b64decode(subprocess.check_output(["node", "-p", pack, source], cwd=REPO)))
    copy = job_run.unpack(str(tmp_path / "packed"), str(tmp_path / "copy"))
    subprocess.check_call(["diff", "-r", "--no-dereference", source, copy])
    assert [os.access(f"{copy}/{name}", os.X_OK) for name in ("run", "empty")] == [True, False]


FLAVORS = "couldn't assign flavors to pod set slice: "
TOO_LARGE = "insufficient quota for google.com/tpu in flavor a, previously considered podsets requests (0) + "


@pytest.mark.parametrize(
    ("reason", "never"),
    [
        (FLAVORS + "insufficient unused quota for google.com/tpu in flavor a, 8 more needed", False),
        (FLAVORS + "flavor b doesn't match node affinity, insufficient unused quota for cpu in flavor a", False),
        ("ClusterQueue team is stopped", False),
        (FLAVORS + TOO_LARGE + "current podset request (32) > maximum capacity (16)", True),
        (FLAVORS + "flavor b doesn't match node affinity", True),
        (FLAVORS + "resource cpu unavailable in ClusterQueue", True),
    ],
)
def test_a_wait_that_passes_is_told_from_one_that_does_not(reason, never):
    assert admission.is_never(reason) == never


def test_the_first_crash_is_blamed_and_never_a_pod_that_kubernetes_ended():
    def pod(name, code, second, *conditions):
        state = {"terminated": {"exitCode": code, "finishedAt": f"2027-01-01T00:00:0{second}Z"}}
        status = {"phase": "Failed", "containerStatuses": [{"name": "job", "state": state}]}
        return {"metadata": {"name": name}, "status": {**status, "conditions": [{"type": one} for one in conditions]}}

    preempted = pod("preempted", 137, 1, "DisruptionTarget")
    assert job_watch.first_crash([preempted]) is None
    assert job_watch.first_crash([preempted, pod("peer", 1, 4), pod("stopped", 143, 2), pod("it", 1, 3)])[0] == "it"


STANDING = f"{sys.executable} -c 'import time\ndef {{0}}(): time.sleep(600)\n{{0}}()'"
PROGRESS = {"progress": {"log": "step", "everySeconds": 1}, "stopSeconds": 1}


def test_progress_in_one_pod_counts_for_all(start):
    steps, request = "for _ in $(seq 25); do echo step; sleep 0.2; done", {"hosts": 2, **PROGRESS}
    pods = [start(0, "echo step; sleep 5", **request), start(1, steps, **request)]
    assert [pod.wait(60) for pod in pods] == [0, 0]


def test_the_pod_whose_stack_differs_is_named_and_each_keeps_its_log(start, tmp_path):
    scripts = [STANDING.format("add_up"), STANDING.format("load"), f"echo step; {STANDING.format('add_up')}"]
    pods = [start(at, script, hosts=3, keptLog=f"{tmp_path}/kept", **PROGRESS) for at, script in enumerate(scripts)]
    assert pods[2].wait(60) == 134
    kind, evidence, _ = outcome.read_outcome((tmp_path / "message-2").read_text())["finding"]
    assert (kind, evidence.split(", ")[-1]) == ("hung", "and worker 1 stood elsewhere than the rest")
    pods[1].terminate()
    pods[1].wait(60)
    [kept] = (tmp_path / "kept").glob("worker-1-*.log")
    assert "in load" in kept.read_text()


def test_a_hang_is_found_after_the_pod_that_prints_has_finished(start, tmp_path):
    pods = [start(0, "sleep 1; echo step", **PROGRESS), start(1, "sleep 600", **PROGRESS)]
    assert [pod.wait(60) for pod in pods] == [0, 1]
    assert outcome.read_outcome((tmp_path / "message-1").read_text())["finding"][0] == "hung"
