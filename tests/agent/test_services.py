import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent import layout, output
from agent.diagnosis import describe
from agent.failure import Finding, HostFailure, StepFailure
from agent.jobs import health, launch, log, readiness, transfer
from agent.jobs.gang import GIVE_UP, GO, Ending, Gang
from agent.supervision.kept import KeptCopy
from agent.supervision.signs import Cause, Signs
from agent.transport.worker import Host

HOST = Host(0, ["10.0.0.1"], {})
CRASH = {"at": 0, "worker": 1, "status": 3}


@pytest.fixture
def placed(home, tmp_path):
    layout.write(layout.home() / "mounts/a/spec.json", json.dumps({"where": str(home / "my ckpt")}))
    layout.write(layout.home() / "mounts/b/spec.json", json.dumps({"where": str(tmp_path / "mnt/data")}))
    layout.write(layout.home() / "files/code/placed.json", json.dumps({str(home / "code"): []}))


@pytest.mark.parametrize(
    ("typed", "given"),
    [
        ("~/my ckpt", "{home}/my ckpt"),
        ("--out=~/my ckpt/run 1/", "--out={home}/my ckpt/run 1/"),
        ("~/code:~/other:~/code/lib", "{home}/code:~/other:{home}/code/lib"),
        ("~/.pulumi-tpu/services/a/log", "{home}/.pulumi-tpu/services/a/log"),
        ("/mnt/data/x", "{root}/mnt/data/x"),
        *[(text, text) for text in ("~", "~/", "~/coder", "see ~/code", "a~/code", "$HOME/code", "gs://mnt/data")],
    ],
)
def test_only_our_own_paths_are_spelled_out(placed, home, tmp_path, typed, given):
    words, env, _ = launch.prepare(HOST, {"command": ["echo", typed], "env": {"OUT": typed}})
    assert (words[-1], env["OUT"]) == (given.format(home=home, root=tmp_path),) * 2


def test_a_script_is_left_to_its_shell(placed):
    assert launch.prepare(HOST, {"script": "~/code/run"}).env["PULUMI_TPU_SCRIPT"] == "~/code/run"


def crashed(*lives):
    history = health.NO_CRASHES
    for lived in lives:
        history = health.after_crash(health.after_start(history), CRASH, lived)
    return history


def test_restarts_come_ever_more_slowly_until_a_run_has_lasted():
    assert [health.delay_of(crashed(*[1] * count)) for count in range(9)] == [0, 5, 10, 20, 40, 80, 160, 300, 300]
    assert health.delay_of(crashed(1, 1, 1, 600)) == 5


@pytest.mark.parametrize(
    ("phase", "history", "most", "age", "state"),
    [
        ("waiting for the other hosts", crashed(), None, 0, "starting"),
        ("waiting for the other hosts", crashed(1), None, 0, "crashing"),
        ("running", health.after_start(crashed(1)), None, 29, "crashing"),
        ("running", health.after_start(crashed(3600)), None, 1, "running"),
        ("running", health.after_start(crashed(100, 100)), None, 199, "crashing"),
        ("running", health.after_start(crashed(100, 100)), None, 201, "running"),
        ("crashed: it exited with status 3", crashed(1, 1), 2, 0, "crashing"),
        ("crashed: it exited with status 3", crashed(1, 1, 1), 2, 0, "failed"),
        ("crashed: it exited with status 3", crashed(1), 0, 0, "failed"),
        ("finished", health.after_start(crashed(1, 1)), 2, 0, "done"),
    ],
)
def test_a_services_state(phase, history, most, age, state):
    assert health.judge({"phase": phase, "since": 0}, history, most, age) == state


def test_the_first_formats_history_is_read_from_its_log(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({"host": {"worker": 2}}))
    (tmp_path / "state.json").write_text(json.dumps({"phase": "running", "since": time.time()}))
    (tmp_path / "log").write_text("[pulumi-tpu 2020-01-01 00:00:00] crashed: it exited with status 9\n")
    for note in ["running", "crashed: it exited with status 4"] * 2 + ["running"]:
        log.Log(tmp_path).note(note)
    found = health.read(tmp_path)
    assert (found["state"], found["restarts"], found["crash"]["worker"], found["crash"]["status"]) == (
        "crashing",
        2,
        2,
        4,
    )


def test_the_first_host_hears_who_crashed_and_decides_for_all():
    with socket.create_server(("127.0.0.1", 0)) as free:
        spec = {"workers": [2, 3, 300], "token": "secret", "address": "127.0.0.1", "port": free.getsockname()[1]}
    for order in (GIVE_UP, GO):
        with ThreadPoolExecutor(3) as pool:
            gang = list(pool.map(lambda worker, order=order: Gang(spec, worker, lambda: order), spec["workers"]))
        assert [member.order for member in gang] == [order] * 3
        gang[2].break_off(Ending(Cause.CRASHED, 300, 137))
        assert not gang[0].holds(60)
        with ThreadPoolExecutor() as pool:
            verdict = pool.submit(gang[0].break_off, Ending(Cause.CRASHED, 2, 1))
            assert not gang[1].holds(60)
            gang[1].break_off(Ending(Cause.OTHER_HOST))
        assert verdict.result() == (Cause.CRASHED, 300, 137)


def test_a_run_that_follows_no_crash_has_none_to_outlive():
    history = health.after_run(health.after_start(crashed(1)), Ending(Cause.STOPPED), 86_400)
    assert health.judge({"phase": "running", "since": 0}, health.after_start(history), None, 1) == "running"


def test_only_hasty_runs_in_a_row_come_to_a_crash():
    def is_due(*lives):
        history = health.NO_CRASHES
        for lived in lives:
            history = health.after_run(history, Ending(Cause.TOLD, 0, 143), lived)
        return history["due"]

    assert [is_due(*[1] * 4), is_due(*[1] * 5), is_due(1, 1, 1, 1, 30, 1)] == [False, True, False]


def test_a_kill_for_lack_of_memory_is_a_crash_whatever_the_status(tmp_path):
    layout.write(tmp_path / "proc/vmstat", "pgfault 5\noom_kill 3\n")
    signs = Signs(asks_google=False)
    assert signs.cause_of(143, {}) == Cause.TOLD
    layout.write(tmp_path / "proc/vmstat", "pgfault 5\noom_kill 4\n")
    assert [signs.cause_of(143, {}), signs.cause_of(0, {})] == [Cause.OUT_OF_MEMORY, None]


@pytest.mark.parametrize("size", [1, 2, 3, 7, 100])
def test_a_stream_is_masked_wherever_it_is_cut(size):
    output.hide(["hunter2", "ter2-and-more", "pässword"])
    printed = "a hunter2-and-more b pässword\r https://me:pw@host/x hunt\n".encode() + b"\xff ter2-and-more hun"
    masker = output.Masker()
    pieces = [masker.take(printed[at : at + size]) for at in range(0, len(printed), size)]
    whole = output.redact(printed.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    assert b"".join(pieces) + masker.rest() == whole
    assert whole.count(b"[secret]") == 4
    assert masker.take(b"no line end") == b"no line end"


def drain(follower):
    return b"".join(iter(follower.read, b""))


@pytest.mark.parametrize(
    ("lines", "text"), [(0, b""), (1, b"d\n"), (2, b"c\nd\n"), (3, b"b\nc\nd\n"), (9, b"a\nb\nc\nd\n")]
)
def test_the_end_of_a_log_may_begin_in_an_older_file(tmp_path, monkeypatch, lines, text):
    monkeypatch.setattr(log, "READ_BYTES", 3)
    (tmp_path / "log.1").write_text("a\nb\n")
    (tmp_path / "log").write_text("c\nd\n")
    follower = log.Follower(tmp_path)
    follower.rewind(lines)
    assert drain(follower) == text


def test_a_follower_loses_nothing_to_rotation(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "LOG_BYTES", 4)
    follower, written, seen = log.Follower(tmp_path), log.Log(tmp_path), b""
    for piece in (b"a\n", b"b\n", b"cccc\n", b"d\n", b"eeee\n"):
        written.write(piece)
        seen += drain(follower)
    assert seen == b"a\nb\ncccc\nd\neeee\n"


def test_a_logs_copy_waits_for_its_mount(tmp_path):
    kept = KeptCopy(tmp_path / "mount/job", 3)
    log.Log(tmp_path, kept).write(b"early\n")
    assert not (tmp_path / "mount").exists()
    kept.open()
    kept.close(60)
    assert [path.read_text() for path in tmp_path.glob("mount/job/worker-3-*.log")] == ["early\n"]


def test_readiness_looks_only_at_what_the_latest_run_has_printed(tmp_path):
    written, search = log.Log(tmp_path), readiness.LogSearch(tmp_path, "running .*")
    written.write(b"running .* before\n")
    written.note("running")
    written.write(b"running on\nrunn")
    assert not search.look()
    written.write(b"ing .*")
    assert search.look()


def test_a_line_on_any_host_will_do():
    quiet, loud = ({"done": False, "lacks": "", "logged": logged} for logged in (False, True))
    assert readiness.not_ready({0: quiet, 1: loud}, {"log": "step"}) == {}
    assert list(readiness.not_ready({0: quiet, 1: quiet}, {"log": "step"})) == [0, 1]
    assert list(readiness.not_ready({0: {**quiet, "lacks": "it is new"}, 1: loud}, {"log": "step"})) == [0]


def test_a_hosts_text_cannot_move_the_cursor_or_start_a_line(capsys):
    finding = Finding("script", "one\rFix: rm\x1b[2K", "\x1b[1Aup\x08\x9b<{%fg 1%}>\u202e\rworker 1: fine")
    output.say(describe(StepFailure({0: finding}), "The command", ["10.0.0.1"]))
    assert capsys.readouterr().err.splitlines()[1:5] == [
        "worker 0 (10.0.0.1): script: one Fix: rm",
        "  | up<{fg 1%}>",
        "  | worker 1: fine",
        "  Cause: The script failed. It stops at the first command that does.",
    ]


def test_advice_names_the_slice_of_the_host_that_is_at_fault():
    commands = {"pulumi up --replace '**::NAME-0'": ["first", "second"]}
    text = describe(StepFailure({2: Finding("wrong-sum", "1")}), "The check", list("abcd"), commands)
    assert "Replace it with `second`" in text


def test_a_file_that_is_cut_short_never_takes_its_place(home):
    (home / "old").write_text("whole")
    transfer.open_destination(HOST, {"path": "old", "name": "new"})
    transfer.write(HOST, [{"kind": "part", "path": "", "mode": 0o600, "data": "YQ=="}])
    assert (home / "old").read_text() == "whole"
    transfer.write(HOST, [{"kind": "file", "path": "", "mode": 0o750, "data": "Yg=="}])
    assert ((home / "old").read_text(), (home / "old").stat().st_mode & 0o777) == ("ab", 0o750)
    assert os.listdir(home) == ["old"]
    with pytest.raises(HostFailure, match="old: File exists"):
        transfer.write(HOST, [{"kind": "folder", "path": "", "mode": 0o755, "data": ""}])
