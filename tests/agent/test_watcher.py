"""The start-up script of a watcher, with Google and the programs that it starts taken out."""

import hashlib
import json

import pytest

from agent.failure import HostFailure
from agent.watcher import runner
from agent.watcher.machine import Failed

SETTINGS = {"name": "w", "stack": "dev", "objectsUrl": "objects", "uploadUrl": "upload"}


def test_a_snapshot_that_the_state_does_not_vouch_for_is_not_used(monkeypatch):
    orders = {"object": "snapshots/a", "sha256": hashlib.sha256(b"deployed").hexdigest()}
    monkeypatch.setattr(runner.google, "send", lambda *_: b"deployed")
    assert runner.fetch(SETTINGS, orders) == b"deployed"
    monkeypatch.setattr(runner.google, "send", lambda *_: b"changed")
    with pytest.raises(Failed, match="somebody has changed it"):
        runner.fetch(SETTINGS, orders)


def play(monkeypatch, errors):
    """Has each start fail with the next error, and gives the signs, the alerts and the seconds that it took."""
    signs, alerts, now = [], [], [0.0]
    errors = iter(errors)

    def serve(own):
        own.begin(SETTINGS)
        own.secrets = {"PULUMI_CONFIG_PASSPHRASE": "passphrase-canary"}
        for error in errors:
            raise error

    monkeypatch.setattr(runner, "serve", serve)
    monkeypatch.setattr(runner.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(runner.time, "sleep", lambda seconds: now.__setitem__(0, now[0] + seconds))
    monkeypatch.setattr(runner.google, "send", lambda *call: signs.append(json.loads(call[3])))
    monkeypatch.setattr(runner.google, "log", lambda _, said, labels: "alert" in labels and alerts.append(said))
    runner.main()
    return signs, alerts, now[0]


def test_a_new_snapshot_is_no_failure(monkeypatch):
    assert play(monkeypatch, [Failed("", runner.START_AGAIN)] * 3)[:2] == ([], [])


def test_a_failure_is_final_the_second_time_unless_a_role_may_still_come(monkeypatch):
    denied = HostFailure("release-role", "it needs roles/storage.objectUser")
    signs, _, _ = play(monkeypatch, [Failed("npm has failed"), Failed("npm has failed"), denied])
    assert [sign["isFinal"] for sign in signs] == [False, True, False]


def test_one_that_never_starts_says_so_once_with_no_secret_and_goes_off_after_a_day(monkeypatch):
    signs, alerts, seconds = play(monkeypatch, [Failed("wrong: passphrase-canary")] * 10_000)
    assert [alert["message"].count("cannot start") for alert in alerts] == [1]
    assert "canary" not in json.dumps([signs, alerts])
    assert 86_400 <= seconds < 87_000
