"""What tells a job that is alive from one that is of use, and what keeps a host's disk from filling."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from tpu_info import device, metrics
from tpu_info.proto import tpu_metric_service_pb2 as messages
from tpu_info.proto import tpu_metric_service_pb2_grpc as service

from agent import bundle, layout, program, shell
from agent.devices import usage
from agent.jobs import health
from agent.jobs.gang import Ending
from agent.runtime import releases, tidy
from agent.supervision import pulse, stacks
from agent.supervision.signs import Cause

sys.path.append(str(Path(__file__).parents[2] / "sandbox/chip"))
import simulated_metrics


def after(pauses, monkeypatch):
    own, now = pulse.Pulse(), 1000
    for pause in [0, *pauses]:
        now += pause
        monkeypatch.setattr(time, "time", lambda now=now: now)
        own.read(b"line\n")
    return own.vitals(0, Path("/nowhere")), now


@pytest.mark.parametrize(
    ("pauses", "silence", "is_unusual"),
    [
        ([2, 2, 2], 100, False),
        ([2, 2, 2], 130, True),
        ([900, 2, 2], 130, True),
        ([900, 2, 300, 2], 600, False),
        ([900, 2, 300, 2], 1000, True),
    ],
)
def test_a_silence_is_judged_by_the_pauses_that_the_job_repeats(monkeypatch, pauses, silence, is_unusual):
    vitals, now = after(pauses, monkeypatch)
    assert pulse.judged(vitals, now + silence).get("isSilent", False) == is_unusual


def test_a_job_has_the_output_of_its_last_host_and_the_fullest_disk(monkeypatch, tmp_path):
    def vitals(worker, gibibytes):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=97 * 2**30, free=gibibytes * 2**30))
        return {**pulse.Pulse().vitals(worker, tmp_path), "lastOutputAt": 10 - worker}

    assert pulse.together({0: vitals(0, 50)}) == {"lastOutputAt": 10}
    hosts = {worker: vitals(worker, free) for worker, free in enumerate([50, 2, 8])}
    assert pulse.together(hosts) == {"lastOutputAt": 10, "lowDisk": {"worker": 1, "freeBytes": 2**31}}


@pytest.mark.parametrize(
    ("marks", "odd"), [([7, 7, 9, 7], 2), ([7, 7, 7], None), ([7, 9], None), ([7, 7, 9, 9], None), ([7, 7, 8, 9], None)]
)
def test_only_a_host_that_stands_alone_is_named(marks, odd):
    assert stacks.odd_one(dict(enumerate(marks))) == odd


def test_the_stacks_after_an_abort_do_not_hide_its_cause():
    dump = "Fatal Python error: Aborted\n\nCurrent thread 0x1:\n" + '  File "a.py", line 1 in f\n' * 50
    assert "no shards" in program.blame("job-crash", "it exited", f"F0101 Check failed: no shards\n{dump}").detail


def test_a_host_is_examined_once_after_three_crashes_in_a_row_there():
    history, due = health.NO_CRASHES, []
    for worker in (1, 1, 2, 2, 2, 2, 1, 1, 1):
        history = health.after_run(health.after_start(history), Ending(Cause.CRASHED, worker, 1), 3600)
        due.append(health.needs_examining(history))
        history = {**history, "examined": {}} if due[-1] else history
    assert [at for at, is_due in enumerate(due) if is_due] == [4, 8]


def test_googles_own_client_reads_the_stand_in_as_we_do(monkeypatch):
    port = simulated_metrics.serve("127.0.0.1", 4, 8, 0).getsockname()[1]
    monkeypatch.setitem(bundle.catalog["usage"], "port", port)
    ours = usage.read("127.0.0.1")
    theirs = metrics.get_chip_usage(device.TpuChip.V7X, f"127.0.0.1:{port}")
    assert [one.device_id for one in theirs] == list(range(8))
    assert [one.total_memory for one in theirs] == ours["totalBytes"] == [2**34] * 8
    assert all(0 < one.memory_usage < 2**34 for one in theirs)
    assert len(ours["dutyPercent"]) == 4


def test_we_read_a_real_grpc_server_with_googles_messages(monkeypatch):
    class Libtpu(service.RuntimeMetricServiceServicer):
        def GetRuntimeMetric(self, request, _context):
            answer = messages.MetricResponse(metric={"name": request.metric_name, "description": "x" * 300})
            for at in (1, 0):
                gauge = {"as_double": 99.6 * at} if "percent" in request.metric_name else {"as_int": 2**35 * at}
                answer.metric.metrics.add(attribute={"value": {"int_attr": at}}, timestamp={"seconds": 1}, gauge=gauge)
            return answer

    server = grpc.server(ThreadPoolExecutor(1))
    service.add_RuntimeMetricServiceServicer_to_server(Libtpu(), server)
    monkeypatch.setitem(bundle.catalog["usage"], "port", server.add_insecure_port("127.0.0.1:0"))
    server.start()
    found = usage.read("127.0.0.1")
    server.stop(None).wait()
    assert found == {"dutyPercent": [0, 100], "usedBytes": [0, 2**35], "totalBytes": [0, 2**35]}
    assert usage.read("127.0.0.1") is None


def deploy(runtime, name):
    environment = layout.home() / "envs" / name
    environment.mkdir(parents=True, exist_ok=True)
    releases.stage(runtime, environment, {}, {})
    tidy.activate_and_tidy(None, {"runtime": runtime, "proof": None, "login": "never"})


def test_only_the_last_two_releases_stay_and_what_something_still_uses():
    deploy("other", "shared")
    environments = layout.home() / "envs"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"VIRTUAL_ENV": str(environments / "entered")}):
        for name in ("shared", "entered", "old", "previous", "current", "current"):
            deploy("default", name)
    assert sorted(os.listdir(environments)) == ["current", "entered", "previous", "shared"]


@pytest.fixture
def commands(monkeypatch):
    asked = []
    monkeypatch.setattr(shell, "run", lambda command: asked.append(command[-1]) or shell.Result(0, ""))
    return asked


def test_an_image_goes_once_nothing_names_it_unless_a_deploy_has_just_pulled_it(commands):
    layout.write(layout.home() / "services/job/spec.json", '{"job": {"image": "named"}}')
    for image in ("named", "old", "new"):
        layout.write(layout.home() / "images" / image, f'"{image}"')
        os.utime(layout.home() / "images" / image, None if image == "new" else (0, 0))
    tidy.images()
    assert (commands, sorted(os.listdir(layout.home() / "images"))) == (["old"], ["named", "new"])


def test_libtpus_oldest_logs_go(commands, tmp_path):
    for age in range(4):
        layout.write(path := tmp_path / f"tmp/tpu_logs/{age}", "")
        os.truncate(path, 100 * 2**20)
        os.utime(path, (0, time.time() - 3600 * age))
    tidy.libtpu_logs()
    assert [Path(path).name for path in commands] == ["2", "3"]
