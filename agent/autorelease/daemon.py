"""The loop on every host of a slice that can give itself back. What it prints goes to the journal."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import Any, Callable, Iterable, Mapping

from agent import google, layout
from agent.autorelease import lock, peers, rules, witness
from agent.failure import HostFailure

UNIT = "pulumi-tpu.auto-release.service"
"""No service's name has a dot."""
LOOK_SECONDS = 10
ANSWER_SECONDS = 60
# Beyond the jobs' own time, for their mounts.
FLUSH_SECONDS = 600
# If the slice still lives so long after Google was first asked, its jobs start again, and get as long.
DELETE_SECONDS = 1800
# A joined slice that cannot be deleted holds up the others for no longer. It then finds them lost, and goes by itself.
OTHERS_SECONDS = 300
RETRY_SECONDS = 10
# For these the slice goes even if a host cannot be asked, or the reason cannot be logged.
URGENT = ("time", "lost", "untaken")

Looks = Mapping[int, rules.Look]
"""By worker, for those that have answered."""


def run(read_spec: Callable[[], Any], answers: Mapping[str, Callable[[], object]]) -> None:
    """Ends when there is no spec any more."""
    if not (spec := read_spec()):
        return
    host = spec["host"]
    server = peers.serve(host["addresses"][host["worker"]], spec["token"], {**answers, "ping": lambda: True})
    threading.Thread(target=server.serve_forever, daemon=True).start()
    keeper = Keeper(spec)
    while spec:
        keeper.take_turn(spec)
        time.sleep(min(LOOK_SECONDS, max(1, spec["rules"].get("idleSeconds", 4 * LOOK_SECONDS) / 4)))
        spec = read_spec()


class Keeper:
    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self.worker: int = spec["host"]["worker"]
        self.busy_at = self.whole_at = time.monotonic()
        self.heartbeat = witness.Heartbeat()
        self.said: set[str] = set()
        self.said_last_turn: set[str] = set()

    def take_turn(self, spec: Any) -> None:
        refusal = None
        self.said_last_turn, self.said = self.said, set()
        try:
            if spec == self.spec and self.leads():
                self.consider()
            # A host that comes to lead has seen nothing of the slice's past. One that nobody has taken has had no work.
            elif spec != self.spec or not spec.get("untaken"):
                self.spec, self.busy_at, self.whole_at = spec, time.monotonic(), time.monotonic()
        except Exception as error:
            self.say(f"the slice stays, as {error}")
            refusal = error.finding.kind if isinstance(error, HostFailure) else None
        # Until a deploy has its keys, a host's few queries a minute are needed for those.
        if not spec.get("untaken"):
            self.heartbeat.send(refusal)

    def leads(self) -> bool:
        """A host leads if none before it lives, and also once those have let `afterSeconds` go by."""
        if time.time() > rules.end_of(self.spec, 0) + DELETE_SECONDS + self.worker * LOOK_SECONDS:
            return True
        before = range(self.worker)
        return not any(self.ask("ping", peers.CONNECT_SECONDS, some)[0] for some in (before[-1:], before[:-1]))

    def consider(self) -> None:
        if not self.judge()[0]:
            return
        with lock.path().open() as users:
            is_ours = layout.try_lock(users)
            reason, looks = self.judge(has_lock=is_ours)
            if not reason or not (is_ours or reason == "time"):
                return
            try:
                # No job is stopped for a slice that could not then be deleted.
                for target in self.spec["targets"]:
                    google.prove_delete(target)
            except HostFailure:
                if reason == "untaken" and self.spec.get("powersOff"):
                    return self.power_off(looks)
                raise
            self.release(reason, looks)
        time.sleep(DELETE_SECONDS)

    def judge(self, has_lock: bool = False) -> tuple[str | None, Looks]:
        """A host that does not answer counts as busy, unless nobody has ever had the slice."""
        # Whatever goes wrong in here starts both counts again.
        busy_at, whole_at = self.busy_at, self.whole_at
        self.busy_at = self.whole_at = time.monotonic()
        looks, silent = self.ask("look", ANSWER_SECONDS)
        if self.worker in looks:
            looks[self.worker]["inUse"] &= not has_lock
        seen, now = list(looks.values()), time.monotonic()
        if rules.is_overdue(self.spec, seen, time.time()):
            return "untaken" if self.spec.get("untaken") else "time", looks
        if silent and not (self.spec.get("untaken") and looks):
            self.say(f"the slice stays, as {peers.Unanswered(silent)}")
            if not rules.is_running(seen) and witness.are_lost(self.spec, list(silent)):
                self.whole_at = whole_at
            return "lost" if now - self.whole_at >= rules.LOST_SECONDS else None, looks
        if not rules.is_at_work(seen) and not any(look["hasLogin"] for look in seen):
            self.busy_at = busy_at
        if self.spec["rules"]["whenDone"] and rules.have_ended(seen) and (obstacle := rules.obstacle(seen)):
            self.say(f"the slice stays, as {obstacle}")
        reason = rules.reason(self.spec, seen, now - self.busy_at)
        return "untaken" if reason and self.spec.get("untaken") else reason, looks

    def release(self, reason: str, looks: Looks) -> None:
        """Returns only if the slice is still there, with its jobs running again."""
        self.say(f"the slice gives itself back: {reason}")
        seen = list(looks.values())
        # A job is done only if it is on all its hosts.
        ended = rules.endings(seen) if len(looks) == len(self.spec["host"]["addresses"]) else {}
        runs = {token: run for look in seen for token, run in look["runs"].items()}
        try:
            # A deploy asks about a job by its run, and `status` by its token.
            self.record({"reason": reason, "services": {**ended, **{runs[token]: ended[token] for token in ended}}})
        except HostFailure:
            if reason not in URGENT:
                raise
        _, unstopped = self.ask("stop", rules.longest_stop(seen) + FLUSH_SECONDS, looks)
        if unstopped and reason not in URGENT:
            self.say(f"the slice stays, as {peers.Unanswered(unstopped)}")
        else:
            self.delete()
        self.ask("resume", ANSWER_SECONDS, looks)
        with suppress(HostFailure):
            self.record({"reason": None})

    def delete(self) -> None:
        """Its own slice is the last. Google's operation can still fail, so it asks for as long as it is alive."""
        own, began = witness.target_of(self.spec, self.worker), time.monotonic()
        others = [target for target in self.spec["targets"] if target is not own and not witness.is_anothers(target)]
        while time.monotonic() < began + DELETE_SECONDS:
            others = [target for target in others if not self.try_delete(target)]
            if not others or time.monotonic() >= began + OTHERS_SECONDS:
                self.try_delete(own)
            time.sleep(RETRY_SECONDS)

    def try_delete(self, target: Any) -> bool:
        try:
            google.delete(target)
        except HostFailure as error:
            self.say(f"the slice is not deleted yet, as {error}")
            return False
        return True

    def power_off(self, looks: Looks) -> None:
        self.say("the hosts power off, as nobody has taken the slice and they may not delete it")
        for workers in (set(looks) - {self.worker}, {self.worker}):
            self.ask("power-off", ANSWER_SECONDS, workers)

    def record(self, payload: Mapping[str, Any]) -> None:
        for target in self.spec["targets"]:
            google.record(target, payload, is_taken=not self.spec.get("untaken"))

    def ask(self, question: str, seconds: float, workers: Iterable[int] | None = None) -> peers.Replies:
        addresses = dict(enumerate(self.spec["host"]["addresses"]))
        asked = addresses if workers is None else {worker: addresses[worker] for worker in workers}
        return peers.ask_each(asked, self.spec["token"], question, seconds)

    def say(self, text: str) -> None:
        """What holds turn after turn is said once, and again if it comes back."""
        if text not in self.said | self.said_last_turn:
            print(text, flush=True)
        self.said.add(text)
