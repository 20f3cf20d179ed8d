"""What systemd runs on every host of a slice with autoRelease. What it prints goes to the journal."""

from __future__ import annotations

import json
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping, Sequence

from agent import google, layout
from agent.autorelease import host, lock, peers, rules
from agent.failure import HostFailure
from agent.transport.worker import Host

LOOK_SECONDS = 10
ANSWER_SECONDS = 60
# Beyond the jobs' own time, for their mounts.
FLUSH_SECONDS = 600
# If the slice still lives so long after Google was first asked, its jobs start again, and get as long.
DELETE_SECONDS = 1800
RETRY_SECONDS = 10


def run(folder: Path) -> None:
    spec = json.loads((folder / "spec.json").read_text())
    own = Host(**spec["host"])
    answers = {"look": lambda: host.look(own, "idleSeconds" in spec["rules"]), "stop": host.stop, "resume": host.resume}
    server = peers.serve(own.addresses[own.worker], spec["token"], answers)
    if own.worker == 0:
        threading.Thread(target=Leader(spec).run, daemon=True).start()
    server.serve_forever()


class Leader:
    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self.busy_at = time.monotonic()
        self.said = ""

    def run(self) -> None:
        while True:
            time.sleep(min(LOOK_SECONDS, max(1, self.spec["rules"].get("idleSeconds", 4 * LOOK_SECONDS) / 4)))
            try:
                self.consider()
            except Exception as error:
                self.say(f"the slice stays, as {error}")

    def consider(self) -> None:
        if not self.judge()[0]:
            return
        with lock.path().open() as users:
            is_ours = layout.try_lock(users)
            # No job is stopped for a slice that could not then be deleted.
            for target in self.spec["targets"]:
                google.prove(target)
            reason, looks = self.judge(has_lock=is_ours)
            if not reason or not (is_ours or reason == "time"):
                return
            self.release(reason, looks)
        time.sleep(DELETE_SECONDS)

    def judge(self, has_lock: bool = False) -> tuple[str | None, Sequence[rules.Look]]:
        """A host that does not answer counts as busy, too."""
        busy_at, self.busy_at = self.busy_at, time.monotonic()
        looks = self.ask("look", ANSWER_SECONDS)
        looks[0]["inUse"] &= not has_lock
        is_busy = rules.is_at_work(looks) or any(look["hasLogin"] for look in looks)
        self.busy_at = time.monotonic() if is_busy else busy_at
        if self.spec["rules"]["whenDone"] and rules.have_ended(looks) and (obstacle := rules.obstacle(looks)):
            self.say(f"the slice stays, as {obstacle}")
        return rules.reason(self.spec, looks, time.monotonic() - self.busy_at, time.time()), looks

    def release(self, reason: str, looks: Sequence[rules.Look]) -> None:
        """Returns only if the slice is still there, with its jobs running again."""
        self.say(f"the slice gives itself back: {reason}")
        ended, runs = rules.endings(looks), {token: run for look in looks for token, run in look["runs"].items()}
        # A deploy asks about a job by its run, and `status` by its token.
        self.record({"reason": reason, "services": {**ended, **{runs[token]: ended[token] for token in ended}}})
        try:
            self.ask("stop", max(look["stopSeconds"] for look in looks) + FLUSH_SECONDS)
            self.delete()
        except peers.Unanswered as error:
            self.say(f"the slice stays, as {error}")
        with suppress(peers.Unanswered):
            self.ask("resume", ANSWER_SECONDS)
        with suppress(HostFailure):
            self.record({"reason": None})

    def delete(self) -> None:
        """Its own slice is the last. Google's operation can still fail, so it asks for as long as it is alive."""
        (own, *others), deadline = self.spec["targets"], time.monotonic() + DELETE_SECONDS
        while time.monotonic() < deadline:
            try:
                while others:
                    google.delete(others[-1])
                    others.pop()
                google.delete(own)
            except HostFailure as error:
                self.say(f"the slice is not deleted yet, as {error}")
            time.sleep(RETRY_SECONDS)

    def record(self, payload: Mapping[str, Any]) -> None:
        for target in self.spec["targets"]:
            google.record(target, payload)

    def ask(self, question: str, seconds: float) -> list[Any]:
        return peers.ask_all(self.spec["host"]["addresses"], self.spec["token"], question, seconds)

    def say(self, text: str) -> None:
        if text != self.said:
            print(text, flush=True)
        self.said = text
