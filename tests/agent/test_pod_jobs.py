"""A job's pods as real processes, each on a loopback address of its own, and Kueue's reasons."""

import base64
import os
import signal
import subprocess
import time

import pytest
from runners import REPO, start_pod

from agent.pods import admission, job_run, job_watch, outcome


@pytest.fixture
def start(tmp_path):
    started = []

    def start_one(index, script, hosts=2, **request):
        started.append(start_pod(tmp_path, index, {"script": script, "hosts": hosts, **request}, subprocess.PIPE))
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


def test_a_crash_after_a_peer_has_succeeded_is_not_held_back(start, tmp_path):
    done, late = start(0, "true"), start(1, "until test -e done; do sleep 0.1; done; echo cannot save; exit 4")
    assert done.wait() == 0
    (tmp_path / "done").touch()
    assert late.wait(job_run.LOSS_SECONDS / 2) == 4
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
