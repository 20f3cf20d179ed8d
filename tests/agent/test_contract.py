"""The contract for a program: each row runs on the runner of a SliceService and on that of a TpuJob.

The rows for their arguments are in tests/unit/contract.test.ts.
"""

import signal
import socket
import sys
import time

import pytest
from runners import ADDRESS, SliceService, TpuJob

from agent import layout
from agent.failure import HostFailure
from agent.jobs import health, services

JAX_LINE = "echo 'W0101 preemption_notifier.cc:89] SIGTERM caught at 2027-01-01'"
EACH_SECOND = {"log": "step", "everySeconds": 1}
FOREVER = "while :; do sleep 0.1; done"


@pytest.fixture(params=[SliceService, TpuJob])
def run(request, tmp_path):
    started = []

    def start(command, **settings):
        given = {"script" if isinstance(command, str) else "command": command}
        started.append(request.param(tmp_path, given, **settings))
        return started[-1]

    yield start
    for runner in started:
        runner.process.terminate()
        runner.process.wait()


def until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("command", "settings", "ending"),
    [
        ("true", {}, "done"),
        ("sleep 600 &", {}, "done"),
        (["test", "$HOME", "=", "$HOME"], {}, "done"),
        ('test "$PULUMI_TPU_WORKER" = 0 && test -n "$PULUMI_TPU_HOSTS" && test "$PYTHONUNBUFFERED" = 1', {}, "done"),
        ("false | true; exit 0", {}, "crashed"),
        (["no-such-program"], {}, "crashed"),
        ("exit 75", {}, "crashed"),
        ("exit 143", {}, "again"),
        ("kill $$", {}, "again"),
        ("exit 75", {"restartExitCodes": [75]}, "again"),
        ("exit 143", {"restartExitCodes": [75]}, "crashed"),
        (JAX_LINE, {}, "again"),
        (f"{JAX_LINE}; exit 1", {"restartExitCodes": []}, "again"),
        ("echo RESOURCE_EXHAUSTED; exit 143", {}, "crashed"),
        ("exit 143", {"hasty_runs": 3}, "again"),
        ("exit 143", {"hasty_runs": 4}, "crashed"),
        (JAX_LINE, {"hasty_runs": 4}, "crashed"),
        ("true", {"timeLimitSeconds": 600}, "done"),
        ("false", {"timeLimitSeconds": 600}, "crashed"),
        (FOREVER, {"timeLimitSeconds": 1}, "out of time"),
        (f"trap '' TERM; {FOREVER}", {"timeLimitSeconds": 1, "stopSeconds": 1}, "out of time"),
        (f"printf st; sleep 0.2; echo ep; {FOREVER}", {"progress": EACH_SECOND}, "hung"),
        ("echo step; while :; do echo alive; sleep 0.1; done", {"progress": EACH_SECOND}, "hung"),
        (FOREVER, {"progress": {**EACH_SECOND, "firstSeconds": 1}}, "hung"),
        ("echo compiling; sleep 4; echo step", {"progress": EACH_SECOND}, "done"),
        ("for _ in $(seq 20); do echo step; sleep 0.2; done", {"progress": EACH_SECOND}, "done"),
    ],
)
def test_how_a_run_ends(run, command, settings, ending):
    assert run(command, **settings).ending() == ending


def test_a_program_that_saves_on_sigterm_gets_the_time_and_is_not_done(run, tmp_path):
    save = f"trap 'sleep 1; touch {tmp_path}/saved; exit 0' TERM"
    runner = run(f"trap 'exit 0' TERM; ({save}; echo at work; exec >/dev/null 2>&1; {FOREVER}) & wait")
    until(lambda: "at work" in runner.log.read_text())
    runner.process.send_signal(signal.SIGTERM)
    assert runner.ending() == "again"
    assert (tmp_path / "saved").exists()


def test_a_program_saves_at_its_time_limit_and_is_not_done(run, tmp_path):
    runner = run(f"trap 'touch {tmp_path}/saved; exit 0' TERM; {FOREVER}", timeLimitSeconds=2)
    assert runner.ending() == "out of time"
    assert (tmp_path / "saved").exists()


def test_a_hung_program_leaves_its_stack_in_the_log(run):
    script = "import time\ndef wait_for_data(): time.sleep(600)\nprint('step')\nwait_for_data()"
    runner = run(f'{sys.executable} -c "{script}"; true', progress=EACH_SECOND)
    assert runner.ending() == "hung"
    assert "line 2 in wait_for_data" in runner.log.read_text()


def test_a_service_counts_its_earlier_runs_and_does_not_start_once_its_time_is_up(tmp_path):
    services.folder_of("job").mkdir(parents=True)
    health.write_ran(services.folder_of("job"), 599)
    script = {"script": f"echo ran >> {tmp_path}/runs; {FOREVER}"}
    assert SliceService(tmp_path, script, timeLimitSeconds=600).ending() == "out of time"
    again = SliceService(tmp_path, script, timeLimitSeconds=600)
    again.process.wait(60)
    assert (health.read(again.folder)["state"], (tmp_path / "runs").read_text()) == ("failed", "ran\n")
    with pytest.raises(HostFailure, match="has run for its timeLimitSeconds of 600"):
        again.is_ready()


def test_a_time_limit_is_refused_while_a_supervisor_runs_that_keeps_no_time(tmp_path):
    runner = SliceService(tmp_path, {"script": "true"}, timeLimitSeconds=600)
    runner.ending()
    layout.write_record(runner.folder / "state.json", {"phase": "running", "since": time.time()})
    with pytest.raises(HostFailure, match="timeLimitSeconds would not hold"):
        runner.is_ready()


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        ("printf 'a hunt'; sleep 0.2; echo er2-token b; exit 1", "a [secret] b"),
        ("echo https://me:password@host/x >&2; exit 1", "https://[secret]@host/x"),
        ("printf 'at the end hunter2-token'; exit 1", "at the end [secret]"),
        (["/no/hunter2-token"], "/no/[secret]"),
    ],
)
def test_secrets_are_masked_before_anything_is_stored(run, command, stored):
    runner = run(command, secrets=["hunter2-token"])
    assert runner.ending() == "crashed"
    assert stored in runner.log.read_text()
    assert "hunter2" not in runner.log.read_text()


@pytest.mark.parametrize(
    ("readiness", "once_let_go"),
    [
        ({"log": "step 1"}, "printf step; sleep 0.1; echo ' 1'"),
        ({"log": "got hunter2"}, "echo got hunter2"),
        ({"log": "step 1", "seconds": 1}, "echo step 1"),
        ({"path": "/"}, f"{sys.executable} -m http.server --bind {ADDRESS} PORT"),
    ],
)
def test_a_program_is_ready_once_its_readiness_holds(run, tmp_path, readiness, once_let_go):
    with socket.create_server((ADDRESS, 0)) as free:
        port = free.getsockname()[1]
    held = f"echo held; until test -e {tmp_path}/go; do sleep 0.1; done"
    readiness = {**readiness, "port": port} if "path" in readiness else readiness
    runner = run(
        f"{held}; {once_let_go.replace('PORT', str(port))}; {FOREVER}", readiness=readiness, secrets=["hunter2"]
    )
    until(lambda: "held" in runner.log.read_text())
    assert not runner.is_ready()
    (tmp_path / "go").touch()
    until(runner.is_ready)
