import os
import subprocess
import sys
from pathlib import Path

import pytest

from agent import bundle, layout
from agent.devices import facts, host_check
from agent.failure import HostFailure
from agent.runtime import hugepages, releases
from agent.steps import check
from agent.transport.worker import Host

ARGS = {
    "framework": "jax",
    "python": sys.executable,
    "expect": {"platform": "tpu", "local": 4, "global": 4, "chips": 4},
    "coordinatorPort": 9,
    "timeoutSeconds": 120,
}
ALONE = Host(0, ["127.0.0.1"], {})
SECOND = Host(1, ["127.0.0.1", "127.0.0.2"], {})
HEALTHY = "tell(platform='tpu', local=4, **{'global': 4}, sum=10, stage='done')"


@pytest.fixture(autouse=True)
def chips():
    """Four TPU7x chips with a PCI function for each core, and one of Google's network cards."""
    functions = [(f"0000:00:0{slot}.{core}", "0x0076") for slot in range(4) for core in range(2)]
    for address, device in [*functions, ("0000:00:09.0", "0x0042")]:
        layout.write(layout.system(f"/sys/bus/pci/devices/{address}/vendor"), "0x1ae0\n")
        layout.write(layout.system(f"/sys/bus/pci/devices/{address}/device"), f"{device}\n")
    for node in [*range(8), "vfio"]:
        layout.write(layout.system(f"/dev/vfio/{node}"), "")
    layout.system("/tmp").mkdir()


@pytest.fixture
def probe(monkeypatch):
    """Runs the real runner on a probe of a few lines."""
    runner = Path(host_check.__file__).parents[1].joinpath("probes", "runner.py").read_text()

    def run(body, host=ALONE, **args):
        source = f"import os, time\ndef run(request, tell):\n    {body}"
        monkeypatch.setattr(bundle, "sources", {"agent.probes.runner": runner, "agent.probes.jax_probe": source})
        return host_check.probe(host, {**ARGS, **args})

    return run


def failure_of(action):
    with pytest.raises(HostFailure) as failure:
        action()
    return failure.value.finding


def test_chips_are_counted_by_slot_and_nodes_by_number():
    assert [facts.read()[key] for key in ("chips", "deviceNodes", "holders")] == [4, 8, []]


def test_a_holder_of_the_lock_file_keeps_it():
    lock = layout.system(facts.LOCK_FILE)
    layout.write(lock, "", 0o444)
    with open(lock) as file, subprocess.Popen(
        ["cat", "/dev/stdin"], stdin=subprocess.PIPE, pass_fds=[file.fileno()]
    ) as job:
        file.close()
        assert [holder["pid"] for holder in check.look(ALONE, {})["facts"]["holders"]] == [job.pid]
        assert lock.exists()
    check.look(ALONE, {"readOnly": True})
    assert lock.exists()
    check.look(ALONE, {})
    assert not lock.exists()


def test_the_probe_leaves_no_lock_file_behind(probe):
    lock = layout.system(facts.LOCK_FILE)
    assert probe(f"open('{lock}', 'w'); {HEALTHY}")["sum"] == 10
    assert not lock.exists()


def test_what_a_probe_told_outlasts_any_amount_of_noise(probe):
    assert probe(f"print('x' * 2**20); {HEALTHY}; print('y' * 2**20)")["versions"]["python"].startswith("3.")


def test_a_probe_that_hangs_is_ended_and_says_how_far_it_came(probe):
    seen = probe("tell(stage='opening', pid=os.getpid()); time.sleep(600)", timeoutSeconds=3)
    assert (seen["stage"], "stalled" in seen) == ("opening", True)
    with pytest.raises(ProcessLookupError):
        os.kill(seen["pid"], 0)


def test_a_complaint_about_other_hosts_does_not_end_the_wait_for_them(probe):
    complaint = "raise RuntimeError('DEADLINE_EXCEEDED: /tensorflow.CoordinationService/RegisterTask')"
    assert probe(complaint, SECOND)["said"] == "inter-host-network"


@pytest.mark.parametrize(
    ("body", "args", "kind"),
    [
        ("import jax", {}, "python-env"),
        (HEALTHY, {"python": "/no/such/python"}, "python-env"),
        ("raise RuntimeError('Failed to connect to [::]:8353')", {}, "container"),
        ("os.abort()", {"versions": {"jax": "0.10.2"}}, "version-skew"),
        ("__import__('atexit').register(time.sleep, 600); raise OSError('No space left on device')", {}, "disk"),
        (
            "print('no server name supplied in dns URI', flush=True); time.sleep(600)",
            {"timeoutSeconds": 3},
            "bad-release",
        ),
        ("os._exit(0)", {}, "unknown"),
    ],
)
def test_a_hosts_own_fault_is_raised(probe, body, args, kind):
    assert failure_of(lambda: probe(body, SECOND, **args)).kind == kind


def test_only_doctor_looks_at_a_runtime_that_was_never_put_in_force():
    releases.stage("default", layout.home() / "envs/one", {}, {"framework": "torch_xla"})
    assert check.look(ALONE, {})["manifest"] == {}
    assert check.look(ALONE, {"readOnly": True})["manifest"] == {"framework": "torch_xla"}
    assert failure_of(lambda: check.look(ALONE, {"runtime": "torch"})).evidence.endswith('"torch"; it has default')


def test_a_foreign_log_folder_and_a_library_path_in_a_startup_file_are_warnings(home):
    layout.system(facts.LOG_DIR).mkdir(0o555)
    (home / ".bashrc").write_text("# TPU_LIBRARY_PATH=old\n")
    (home / ".profile").write_text("export TPU_LIBRARY_PATH=/lib/libtpu.so\n")
    logs, library = check.warnings_on({worker: check.look(ALONE, {}) for worker in (0, 1)})
    assert logs.startswith("workers 0-1: log-dir: /tmp/tpu_logs belongs to ")
    assert library.startswith("workers 0-1: version-skew: ~/.profile sets TPU_LIBRARY_PATH")


def test_hugepages_are_turned_on_for_good_or_else_warned_of(tmp_path, monkeypatch):
    def warnings_after(sudo):
        layout.write(tmp_path / "bin/sudo", f"#!/bin/sh\n{sudo}\n", 0o755)
        hugepages.turn_on()
        return check.warnings_on({0: check.look(ALONE, {})})

    setting = layout.system(facts.HUGEPAGES)
    layout.write(setting, "always [madvise] never\n")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    assert warnings_after("exit 1")[0].startswith("worker 0: hugepages: ")
    assert warnings_after('shift; exec "$@"') == []
    setting.write_text("")
    rules = layout.system(hugepages.AT_BOOT).read_text().replace(facts.HUGEPAGES, str(setting))
    subprocess.run(["systemd-tmpfiles", "--create", "-"], input=rules, text=True, check=True)
    assert setting.read_text() == "always"


@pytest.mark.parametrize(("versions", "kind"), [({"libtpu": "0.0.42"}, "cluster-detection"), ({}, "cpu-fallback")])
def test_a_failed_detection_of_the_cluster_is_named_by_its_cause_and_not_its_words(probe, versions, kind):
    body = f"tell(stage='detecting', versions={versions}); raise OSError('NewConnectionError: metadata')"
    assert failure_of(lambda: probe(body, SECOND)).kind == kind
