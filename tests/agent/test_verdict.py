import json

import pytest

from agent import bundle, output
from agent.devices import verdict
from agent.diagnosis import as_report, describe, name_workers, read_log
from agent.failure import UNKNOWN, Finding, StepFailure

ARGS = {
    "framework": "jax",
    "expect": {"platform": "tpu", "kinds": ["TPU v4"], "local": 4, "global": 16, "chips": 4},
    "versions": {"jax": "0.10.2", "libtpu": "0.0.42.1"},
}
VERSIONS = {"python": "3.11.7", **ARGS["versions"]}
LOADED = {"versions": VERSIONS, "variables": {}}
SEEN = {**LOADED, "stage": "done", "platform": "tpu", "kind": "TPU v4", "local": 4, "global": 16, "sum": 136}
FACTS = {
    "chips": 4,
    "deviceNodes": 4,
    "gpus": 0,
    "holders": [],
    "closedNode": None,
    "closedLock": None,
    "freeBytes": 2**33,
}
ADDRESSES = [f"10.0.0.{worker}" for worker in range(256)]
FELL_BACK = Finding("cpu-fallback", "jax fell back to CPU")


def blame(usual, odd, args=ARGS):
    """The kind by worker and those waiting, when worker 2 differs from the other three."""
    with pytest.raises(StepFailure) as failure:
        verdict.judge({0: usual, 1: usual, 2: odd, 3: usual}, args, ADDRESSES)
    return {worker: finding.kind for worker, finding in failure.value.findings.items()}, failure.value.waiting


def stalled(stage, **more):
    return {**LOADED, "stage": stage, "stalled": "", "said": UNKNOWN, "coordinator": "10.0.0.0:8482", **more}


@pytest.mark.parametrize(
    ("odd", "kind"),
    [
        ({"platform": "cpu"}, "cpu-fallback"),
        ({"kind": "TPU v5"}, "shape-math"),
        ({"local": 2}, "shape-math"),
        ({"global": 4}, "shape-math"),
        ({"global": 4, "variables": {"TPU_HOST_BOUNDS": "1,1,1"}}, "soft-slice"),
        ({"global": 32, "variables": {"MEGASCALE_NUM_SLICES": "2"}}, "multislice"),
        ({"sum": 135}, "wrong-sum"),
        ({"sum": None}, "wrong-sum"),
        ({"versions": {**VERSIONS, "libtpu": "0.0.41"}}, "version-skew"),
        ({"versions": {**VERSIONS, "python": "3.12.1"}}, "version-skew"),
        ({"library": "/lib/libtpu.so"}, "version-skew"),
    ],
)
def test_the_one_host_that_differs_is_named(odd, kind):
    assert blame(SEEN, {**SEEN, **odd}) == ({2: kind}, [])


@pytest.mark.parametrize(
    ("others", "behind", "kind"),
    [
        (stalled("joining", said="inter-host-network"), "loading", "partial-launch"),
        (stalled("joining"), "dialing", "inter-host-network"),
        (stalled("adding", said="partial-launch"), "opening", "partial-launch"),
        (SEEN, "adding", "partial-launch"),
    ],
)
def test_in_a_hang_the_host_that_came_least_far_is_blamed(others, behind, kind):
    assert blame(others, stalled(behind)) == ({2: kind}, [0, 1, 3])


@pytest.mark.parametrize(
    ("seen", "kind"),
    [
        (stalled("loading"), "timeout"),
        (stalled("opening", said="bad-release"), "bad-release"),
        (stalled("opening", variables={"TPU_HOST_BOUNDS": "1,1,2"}), "soft-slice"),
        (stalled("opening", variables={"MEGASCALE_NUM_SLICES": "3"}), "multislice"),
    ],
)
def test_when_all_hang_alike_their_words_and_variables_decide(seen, kind):
    assert blame(seen, seen) == (dict.fromkeys(range(4), kind), [])


def test_a_host_with_another_version_explains_a_hang_even_with_no_pins():
    odd = stalled("joining", versions={**VERSIONS, "jax": "0.8.0"})
    assert blame(stalled("dialing"), odd, {**ARGS, "versions": {}}) == ({2: "version-skew"}, [])


@pytest.mark.parametrize(
    ("facts", "kind"),
    [
        ({}, "cpu-fallback"),
        ({"chips": 0, "deviceNodes": 0}, "cpu-fallback"),
        ({"holders": [{"pid": 7, "user": "ada", "command": "train"}], "closedLock": "the lock"}, "tpu-busy"),
        ({"deviceNodes": 0}, "wrong-image"),
        ({"deviceNodes": 3}, "wrong-image"),
        ({"chips": 3, "deviceNodes": 3}, "missing-chip"),
        ({"closedLock": "the lock"}, "stale-lock"),
        ({"closedNode": "a node"}, "device-open"),
    ],
)
def test_facts_outrank_a_fall_back_to_cpu(facts, kind):
    assert verdict.weigh(FELL_BACK, {**FACTS, **facts}, ARGS).kind == kind


def test_words_that_the_facts_refute_are_not_believed():
    found = verdict.weigh(read_log("Failed to get global TPU topology", ""), FACTS, ARGS)
    assert (found.kind, found.detail.splitlines()[0]) == (UNKNOWN, "4 chips, 4 device nodes, no holder, 8 GiB free")


@pytest.mark.parametrize(
    "log",
    [
        "Could not dlopen library 'libcudnn.so.7'; dlerror: libcudnn.so.7: cannot open shared object file",
        "Could not load dynamic library 'libnvinfer.so.7'\nCould not load dynamic library 'libcudnn.so.7'",
        "ImportError: libcudnn.so.7: cannot open shared object file: No such file or directory",
    ],
)
def test_the_missing_cuda_library_is_named(log):
    args = {"expect": {"platform": "gpu"}}
    found = verdict.weigh(FELL_BACK, {**FACTS, "gpus": 3}, args, log)
    assert (found.kind, found.evidence) == ("cuda-mismatch", f"libcudnn.so.7 could not be loaded; {FELL_BACK.evidence}")
    assert verdict.weigh(FELL_BACK, FACTS, args, log).kind == "no-gpu"


def test_with_no_pin_another_libtpu_is_only_a_warning():
    report = verdict.judge({0: {**SEEN, "library": "/lib/libtpu.so"}}, {**ARGS, "versions": {}}, ADDRESSES)
    assert report["warnings"] == ["TPU_LIBRARY_PATH=/lib/libtpu.so was loaded in place of the environment's libtpu."]


def test_noise_is_never_the_cause():
    assert read_log("Could not open the log file '/tmp/tpu_logs/x': Permission denied\nboom", "").kind == UNKNOWN


def test_a_fault_that_a_pods_request_adds_is_matched_too(monkeypatch):
    monkeypatch.setitem(bundle.catalog["faults"], "pod-stuck", {"patterns": ["ErrImagePull"]})
    assert read_log("waiting\nmain: ErrImagePull, again\n", "")[:2] == ("pod-stuck", "main: ErrImagePull, again")


def test_hosts_with_the_same_finding_share_a_line():
    findings = {worker: Finding("tpu-busy", f"pid {worker} holds them") for worker in range(64) if worker != 3}
    lines = describe(StepFailure(findings, [3]), "The check", ADDRESSES[:64]).splitlines()
    assert lines[:2] == [
        "The check failed on 63 of 64 hosts.",
        "workers 0-2, 4-63: tpu-busy: pid 0 holds them [on worker 0]",
    ]
    assert lines[-1] == "worker 3: only waiting"


def test_a_failure_is_reported_with_its_first_fault_and_no_secret():
    output.hide(["t0ken-of-mine"])
    findings = {0: Finding(UNKNOWN, "it exited"), 2: Finding("wrong-chip", "t0ken-of-mine\x1b[2J\ndiffers")}
    commands = {"pulumi up --replace '**::NAME-0'": ["replace a-0", "replace a-1"]}
    report = as_report(StepFailure(findings), "The check", ADDRESSES[:4], commands)
    assert (report["kind"], report["hosts"], report["evidence"]) == ("wrong-chip", [2], "[secret] differs")
    assert "`replace a-1`" in report["fix"]
    assert report["diagnosis"].startswith(
        "The check failed on 2 of 4 hosts.\nworker 2 (10.0.0.2): wrong-chip: [secret]"
    )


def test_the_longest_failure_stays_under_the_command_providers_limit():
    wide = "\U0001f600" * 5000
    findings = {worker: Finding(UNKNOWN, wide + "x" * worker, f"{wide}\n" * 12) for worker in range(256)}
    report = as_report(StepFailure(findings), "The check", ADDRESSES, {})
    assert len(json.dumps(report)) < 2**15
    assert report["diagnosis"].startswith("The check failed on 256 of 256 hosts.")


def test_when_nothing_matches_each_hosts_last_lines_are_shown():
    findings = {
        worker: read_log(f"start\n{last}", "it exited") for worker, last in enumerate(["Oops", "Segfault", "Oops"])
    }
    text = describe(StepFailure(findings), "The check", ADDRESSES[:3])
    assert "worker 1 (10.0.0.1): unknown: it exited\n  | start\n  | Segfault\n  No known fault matches." in text
    assert "workers 0, 2: unknown: it exited\n  | start\n  | Oops" in text


def test_the_worst_case_of_256_hosts_fits_on_a_screen():
    findings = {worker: read_log("noise\n" * 99 + "x" * worker, "it exited") for worker in range(0, 256, 2)}
    lines = describe(StepFailure(findings, range(1, 256, 2)), "The check", ADDRESSES).splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 160
    assert name_workers(range(1, 256, 2)).endswith("21, 23 and 116 more")
