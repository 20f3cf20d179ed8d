import os
import sys
import threading

import pytest

from agent import google, layout, metadata
from agent.autorelease import daemon, first_boot, host, lock, machine, peers, rules, unit, witness
from agent.failure import HostFailure, StepFailure
from agent.jobs import health, services, systemd
from agent.transport.worker import Host

NOW = 10_000


def look(more=None, stop_seconds=30, **services):
    quiet = {"stuck": [], "looping": [], "chipsHeld": False, "inUse": False, "hasLogin": False, "deployed": True}
    quiet.update(onTrial=False, hadJobs=bool(services))
    runs = {name: name for name in services}
    return {"services": services, "runs": runs, "stopSeconds": stop_seconds, **quiet, **(more or {})}


@pytest.mark.parametrize(
    ("given", "target", "looks", "idle", "reason"),
    [
        ({"whenDone": True}, {}, [look(a="done"), look(a="done", b="done")], 0, "done"),
        ({"whenDone": True}, {}, [look(a="failed", b="done"), look(a="failed")], 0, "failed"),
        ({"whenDone": True}, {}, [look(), look()], 1e9, None),
        *[
            ({"whenDone": True}, {}, [look(a="done"), look(a="done", b=state)], 0, None)
            for state in ("starting", "running", "crashing", "stopped", "unknown")
        ],
        ({"whenDone": True}, {}, [look(a="done"), look(a="running")], 0, None),
        ({"whenDone": True}, {}, [look({"looping": ["a"]}, a="crashing"), look(a="starting")], 0, "failed"),
        ({"whenDone": True}, {}, [look({"looping": ["a"]}, a="crashing", b="running")], 0, None),
        ({"whenDone": True}, {}, [look({"stuck": ["a"]}, a="starting")], 0, None),
        ({"idleSeconds": 60}, {}, [look(a="done")], 59, None),
        ({"idleSeconds": 60}, {}, [look(a="stopped")], 60, "idle"),
        *[
            ({"whenDone": True}, {}, [look(more, a="done")], 0, None)
            for more in ({"inUse": True}, {"chipsHeld": True}, {"deployed": False})
        ],
        *[
            ({"whenDone": True}, {}, [left], idle, reason)
            for left in (look({"deployed": False}), look({"hadJobs": True}), look({"stuck": ["a"]}, a="starting"))
            for idle, reason in ((3599, None), (3600, "abandoned"))
        ],
        ({"whenDone": True}, {}, [look(a="stopped")], 1e9, None),
        ({"idleSeconds": 60}, {}, [look({"onTrial": True}, a="running")], 60, None),
        ({}, {"endsAt": NOW + 1}, [look()], 0, None),
        ({}, {"endsAt": NOW}, [look({"inUse": True, "deployed": False}, a="running")], 0, "time"),
        ({}, {"endsAt": NOW + 160, "endsByGoogle": True}, [look(), look(stop_seconds=100)], 0, "time"),
        ({}, {"endsAt": NOW + 161, "endsByGoogle": True}, [look(), look(stop_seconds=100)], 0, None),
    ],
)
def test_when_it_is_time(given, target, looks, idle, reason):
    args = {"rules": {"whenDone": False, **given}, "targets": [target]}
    assert ("time" if rules.is_overdue(args, looks, NOW) else rules.reason(args, looks, idle)) == reason


@pytest.mark.parametrize(
    ("looks", "at_work"),
    [
        *[([look(a=state)], True) for state in ("starting", "running", "crashing")],
        *[([look(a=state)], False) for state in ("done", "failed", "stopped")],
        ([look(), look({"inUse": True})], True),
        ([look({"stuck": ["a"]}, a="crashing"), look(a="starting")], False),
    ],
)
def test_what_counts_as_work(looks, at_work):
    assert rules.is_at_work(looks) is at_work


@pytest.mark.parametrize(
    ("crashes", "has_started_again", "most", "reason"),
    [(7, False, None, "failed"), (6, False, None, None), (7, True, None, None), (7, False, 20, "failed")],
)
def test_a_job_that_crashes_at_every_start_has_failed(monkeypatch, crashes, has_started_again, most, reason):
    history, folder = health.NO_CRASHES, services.folder_of("train")
    for _ in range(crashes):
        history = health.after_crash(health.after_start(history), {"at": NOW, "worker": 0, "status": 1}, 3)
    spec = {"unit": "train.service", "format": health.FORMAT, "stopSeconds": 30, "maxRestarts": most}
    folder.mkdir(parents=True)
    layout.write_record(folder / "spec.json", spec)
    layout.write(unit.deployed_mark(), "")
    layout.write(lock.path(), "")
    health.write_history(folder, health.after_start(history) if has_started_again else history)
    health.write_state(folder, "running" if has_started_again else "crashed: it exited with status 1")
    monkeypatch.setattr(systemd, "is_active", lambda _: True)
    looks = [host.look(Host(0, ["127.0.0.1"], {}), {"whenDone": False})]
    assert looks[0]["services"] == {"train": "crashing"}
    assert rules.reason({"rules": {"whenDone": True}, "targets": []}, looks, 0) == reason


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("true", False),
        ('[ "$1" = list-sessions ] && echo " 4 1001 me" || echo closing', False),
        ('[ "$1" = list-sessions ] && printf "4 0 me\\nc9 0 me pts/0\\n" || printf "closing\\n\\nactive\\n"', True),
        ("echo Failed to connect to bus; exit 1", OSError),
    ],
)
def test_only_an_open_session_is_a_login(tmp_path, monkeypatch, script, found):
    (tmp_path / "loginctl").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "loginctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    if found is OSError:
        with pytest.raises(OSError, match="Failed to connect"):
            machine.has_login()
    else:
        assert machine.has_login() is found


def test_a_host_answers_only_its_own_slice_and_passes_its_errors_on():
    address, asked = "127.77.0.1", []
    with peers.serve(address, "ours", {"stop": lambda: asked.append(1), "look": lambda: 1 / 0}) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for token, question, why in [("theirs", "stop", "does not answer"), ("ours", "look", "division by zero")]:
            assert why in peers.ask_each({0: address}, token, question, 5)[1][0]
        assert not asked
        assert peers.ask_each({0: address}, "ours", "stop", 5) == ({0: None}, {})
        assert len(asked) == 1
        server.shutdown()


class Slice:
    """Stands in for the hosts and for Google, and notes what worker 0 asks of them."""

    def __init__(self, monkeypatch, failing=None):
        self.steps, self.failing = [], failing
        lock.path().parent.mkdir(parents=True)
        lock.path().touch()
        monkeypatch.setattr(peers, "ask_each", self.ask)
        monkeypatch.setattr(witness, "is_anothers", lambda _: False)
        monkeypatch.setattr(google, "prove_delete", lambda target: self.step(f"prove {target['name']}"))
        monkeypatch.setattr(google, "record", lambda _, payload, **__: self.step(f"record {payload['reason']}"))
        monkeypatch.setattr(google, "delete", lambda target: self.step(f"delete {target['name']}"))
        monkeypatch.setattr(daemon, "DELETE_SECONDS", 0.05)
        monkeypatch.setattr(daemon, "RETRY_SECONDS", 0.01)
        monkeypatch.setattr(lock, "_shared", [])
        spec = {"rules": {"whenDone": True}, "host": {"worker": 0, "addresses": ["a", "b"]}, "token": ""}
        self.keeper = daemon.Keeper({**spec, "targets": [{"name": "own"}, {"name": "other"}]})

    def ask(self, addresses, _, question, __):
        try:
            self.step(question)
        except HostFailure:
            return {0: look(a="done")}, {1: "down"}
        return {worker: look(a="done") for worker in addresses}, {}

    def step(self, what):
        if what not in self.steps:
            self.steps.append(what)
        if what == self.failing:
            raise HostFailure("release-role", "no")


BEGUN = ["look", "prove own", "prove other", "record done", "stop"]


@pytest.mark.parametrize(
    ("failing", "then"),
    [(None, ["delete other", "delete own"]), ("stop", []), ("delete other", ["delete other"])],
)
def test_a_slice_that_is_still_there_gets_its_jobs_back(monkeypatch, failing, then):
    found = Slice(monkeypatch, failing)
    found.keeper.consider()
    assert found.steps == [*BEGUN, *then, "resume", "record None"]


@pytest.mark.parametrize("failing", ["prove other", "record done"])
def test_no_job_is_stopped_unless_the_slice_can_go_and_say_why(monkeypatch, failing):
    found = Slice(monkeypatch, failing)
    with pytest.raises(HostFailure):
        found.keeper.consider()
    assert found.steps[-1] == failing


def test_the_journal_tells_of_each_silence_of_a_host_once(monkeypatch, capsys):
    found = Slice(monkeypatch)
    found.keeper.spec["rules"]["whenDone"] = False
    monkeypatch.setattr(witness, "are_lost", lambda *_: False)
    monkeypatch.setattr(found.keeper.heartbeat, "send", lambda _: None)
    for found.failing in ("look", "look", None, "look"):
        found.keeper.take_turn(found.keeper.spec)
    assert capsys.readouterr().out.count("the slice stays") == 2


def test_a_deploy_and_a_release_keep_each_other_out(monkeypatch):
    found = Slice(monkeypatch)
    lock.share()
    found.keeper.consider()
    assert "stop" not in found.steps

    lock._shared.pop().close()
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(found.keeper, "release", lambda *_: lock.share())
    with pytest.raises(StepFailure, match="giving itself back"):
        found.keeper.consider()


@pytest.mark.parametrize("failing", [None, "look", "stop", "record time", "delete other"])
def test_a_time_limit_holds_during_a_deploy_and_whatever_else_fails(monkeypatch, failing):
    found = Slice(monkeypatch, failing)
    monkeypatch.setattr(daemon, "OTHERS_SECONDS", 0)
    found.keeper.spec["targets"][0]["endsAt"] = 0
    found.keeper.spec["rules"]["whenDone"] = False
    lock.share()
    found.keeper.consider()
    assert "delete own" in found.steps


OURS = "#!/bin/sh\n# Written by pulumi-tpu. And so on."


@pytest.mark.parametrize(
    ("own", "scripts"),
    [
        ({"pulumi-tpu-startup-script": "mine", "startup-script": OURS}, [b"mine"]),
        ({"startup-script": "moved back"}, [b"moved back"]),
        ({"startup-script": OURS, "startup-script-url": "Google runs this"}, []),
        ({"startup-script": OURS}, [b"from its address", b"the project's"]),
    ],
)
def test_the_first_boot_runs_what_google_would_have(tmp_path, monkeypatch, own, scripts):
    (tmp_path / "script").write_text("from its address")
    project = {"startup-script": "the project's", "startup-script-url": (tmp_path / "script").as_uri()}
    levels = {"instance": own, "project": project}
    monkeypatch.setattr(metadata, "read", lambda path: levels[path.split("/")[0]].get(path.split("/")[-1]))
    assert first_boot.users_scripts() == scripts


@pytest.mark.parametrize("script", ["echo $((6 * 7)) > {}", f"\n#!{sys.executable}\nprint(42, file=open('{{}}', 'w'))"])
def test_a_script_runs_in_bash_or_in_what_it_names(tmp_path, script):
    first_boot.run_script(script.format(tmp_path / "out").encode())
    assert (tmp_path / "out").read_text() == "42\n"
