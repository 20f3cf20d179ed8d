"""What systemd starts for a service. It runs the program once, with the other hosts, and keeps its log.

It exits with 0 when the program has succeeded on every host, has no restarts or time left, or is stopped on request.
After any other end systemd starts it again on every host, unless it was systemd that stopped it.
"""

from __future__ import annotations

import fcntl
import json
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn

from agent import layout, output, program, shell
from agent.devices import facts
from agent.failure import HostFailure
from agent.jobs import examination, health, launch, systemd, turns
from agent.jobs.gang import EXAMINE, GIVE_UP, GO, Ending, Gang
from agent.jobs.log import FIRST_PHASE, Log
from agent.jobs.lookout import Lookout
from agent.jobs.publisher import Publisher
from agent.runtime import releases, tidy
from agent.supervision import stacks
from agent.supervision.clock import Clock, time_up
from agent.supervision.kept import KeptCopy
from agent.supervision.process import Program
from agent.supervision.signs import Cause, Signs
from agent.transport.worker import Host

POLL_SECONDS = 0.1
LOOK_SECONDS = 1
# A host that dies loses this much of the time that it has counted.
NOTE_SECONDS = 5
FINAL_PHASES = ("finished", "failed")
# How long it waits at its end for the log's copy and for Google. Nothing comes later to correct a final phase.
LAST_WORD_SECONDS = 5
FINAL_WORD_SECONDS = 70
FOLLOWED = "stopped, as another host has"


class Stopped(BaseException):
    """systemd has asked for a stop while no program was running."""


def stop_now(*_: object) -> NoReturn:
    raise Stopped


class Supervisor:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.spec = self.read_spec()
        self.host = Host(**self.spec["host"])
        self.leads = self.host.worker == self.spec["workers"][0]
        kept = self.spec["job"].get("logDirectory")
        self.kept = KeptCopy(layout.place(kept) / folder.name, self.host.worker) if kept else None
        self.log = Log(folder, self.kept)
        self.container = f"pulumi-tpu-{folder.name}"
        self.stopping = False
        self.settings = self.spec
        self.noted = 0.0
        self.turn: IO[str] | None = None
        self.signs = Signs(asks_google=bool(self.spec.get("publish")))

    def read_spec(self) -> Any:
        return json.loads((self.folder / "spec.json").read_text())

    def enter(self, phase: str) -> None:
        self.log.note(phase)
        health.write_state(self.folder, phase)

    def run(self) -> int:
        phase = health.read_state(self.folder)["phase"]
        rests = phase in FINAL_PHASES or health.is_stopped_on_request(self.folder)
        if phase not in FINAL_PHASES:
            self.enter("stopped" if rests else FIRST_PHASE)
        # A job that has ended is published too, as these hosts may be new.
        publisher = Publisher(self.folder) if self.leads and self.spec.get("publish") else None
        if not rests:
            phase = self.attempt_unless_stopped()
            rests = phase in FINAL_PHASES
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if publisher:
            publisher.close(FINAL_WORD_SECONDS if rests else LAST_WORD_SECONDS)
        return 0 if rests else program.TERMINATED if phase == "stopped" else 1

    def attempt_unless_stopped(self) -> str:
        try:
            signal.signal(signal.SIGTERM, stop_now)
            phase = self.attempt()
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        except Stopped:
            phase = "stopped"
        self.enter(phase)
        if self.turn:
            self.turn.close()
        if phase.startswith("crashed: "):
            # On a full disk it stays empty, and still tells a deploy that there was a crash.
            with suppress(OSError):
                (self.folder / "crash").write_text(phase.partition(": ")[2])
        if self.kept:
            self.kept.close(LAST_WORD_SECONDS)
        return phase

    def attempt(self) -> str:
        """Runs the program once, and gives the phase that it ends in."""
        self.back_off()
        takes_turns = "turn" in self.spec
        if takes_turns and self.leads and not self.is_spent():
            self.turn = turns.wait(lambda: self.read_spec().get("turn", 0), lambda: self.enter(health.QUEUED))
        self.wait_for_mounts()
        if self.kept:
            self.kept.open()
        self.enter(health.QUEUED if takes_turns and not self.leads else "waiting for the other hosts")
        while (gang := Gang(self.spec, self.host.worker, self.decide)).order == EXAMINE:
            self.examine(gang)
        if gang.order == GIVE_UP:
            reason = "timeLimitSeconds" if self.is_out_of_time() else "maxRestarts"
            self.log.note(f"it has used up {reason}" if self.leads else "it has used up its restarts or its time")
            return "failed"
        if takes_turns and not self.leads:
            self.turn = turns.follow()
        tidy.libtpu_logs()
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "stopping", True))
        try:
            self.learn_settings()
            env = {**(stacks.VARIABLES if "progress" in self.settings else {}), **self.spec["job"].get("env", {})}
            job = launch.prepare(self.host, {**self.spec["job"], "env": env}, self.container)
            health.write_vitals(self.folder, {})
            running = Program(*job, self.log.write, self.signs, self.container)
        except (HostFailure, OSError) as error:
            self.break_off(gang, Ending(Cause.CRASHED, self.host.worker, program.NOT_STARTED), 0)
            return f"crashed: it could not be started: {output.redact(str(error))}"
        self.enter("running")
        threading.Thread(target=self.keep_looking, daemon=True).start()
        return self.see_out(running, gang)

    def see_out(self, running: Program, gang: Gang) -> str:
        clock, lookout = Clock(health.read_ran(self.folder)), Lookout(self.folder, gang, self.signs.pulse)

        def goes_on() -> bool:
            return self.has_time(clock) and lookout.sees_no_hang()

        while running.is_alive() and not self.is_told_to_stop() and goes_on() and gang.holds(POLL_SECONDS):
            pass
        lived = clock.lived()
        if self.leads:
            health.write_ran(self.folder, clock.ran())
        if running.is_alive() or self.is_told_to_stop():
            own = Ending(Cause.STOPPED) if self.is_told_to_stop() else self.cut_short(gang, running)
            deadline = time.monotonic() + self.spec["stopSeconds"]
            running.ask_to_end()
            phase = self.break_off(gang, own, lived, lookout.why)
            running.end_by(deadline)
            return "stopped" if self.stopping else phase

        status = running.collect()
        cause = self.signs.cause_of(status, self.read_spec())
        # At a shutdown the program may get its signal a moment before this process does.
        if self.stopping:
            self.break_off(gang, Ending(Cause.STOPPED), lived)
            return "stopped"
        if cause is not None:
            return self.break_off(gang, Ending(cause, self.host.worker, status), lived)
        signal.signal(signal.SIGTERM, stop_now)
        self.enter("done here")
        # The other hosts may go on for long, and their time counts too.
        if gang.finish(goes_on):
            return "finished"
        return self.break_off(gang, self.cut_short(gang, None), lived, lookout.why)

    def cut_short(self, gang: Gang, running: Program | None) -> Ending:
        """This host's ending, if its own program is not to blame for the end of the run."""
        if not gang.is_hung:
            return Ending(Cause.OUT_OF_TIME if self.is_out_of_time() else Cause.OTHER_HOST)
        if not running:
            return Ending(Cause.HUNG, self.host.worker, stacks.FINISHED)
        self.log.note("the job has hung; this is where Python stands here")
        holding = facts.services_holding(facts.holders(facts.device_nodes()))
        own = [pid for pid, name in holding.items() if name == self.folder.name]
        return Ending(Cause.HUNG, self.host.worker, running.print_stacks(own))

    def has_time(self, clock: Clock) -> bool:
        """The first host keeps the time for all, as none goes on without it."""
        if not self.leads:
            return True
        ran = clock.ran()
        is_up = time_up(ran, self.settings) is not None
        if is_up or ran > self.noted + NOTE_SECONDS:
            health.write_ran(self.folder, ran)
            self.noted = ran
        return not is_up

    def is_out_of_time(self) -> bool:
        return self.leads and time_up(health.read_ran(self.folder), self.read_spec()) is not None

    def break_off(self, gang: Gang, own: Ending, lived: float, hang: str = "") -> str:
        """Ends the run on every host, and gives this one's phase. The first host counts the crash, if it was one."""
        ending = gang.break_off(own)
        if self.leads and ending.cause == Cause.HUNG:
            hung = [one for one in [own, *gang.endings.values()] if one.cause == Cause.HUNG]
            odd = stacks.odd_one({one.worker: one.status for one in hung})
            health.write_history(self.folder, health.after_hang(health.read_history(self.folder), odd, lived))
            return f"crashed: {stacks.describe(hang, odd)}"
        if self.leads:
            history = health.after_run(health.read_history(self.folder), ending, lived)
            health.write_history(self.folder, history)
            if ending.cause == Cause.TOLD and history["due"]:
                return f"crashed: it exits with status {ending.status} as soon as it starts, time after time"
        if ending.cause == Cause.OUT_OF_TIME:
            return "stopped, as its time is up"
        if ending.cause == Cause.LOST:
            return "interrupted, as a host does not answer"
        if ending != own or own.cause in (Cause.OTHER_HOST, Cause.HUNG):
            return FOLLOWED
        if own.cause == Cause.STOPPED:
            return "interrupted, as Google is taking this host back"
        if own.cause == Cause.TOLD:
            return f"interrupted: it was told to end, and exited with status {own.status}"
        return f"crashed: it exited with status {own.status}"

    def is_told_to_stop(self) -> bool:
        return self.stopping or self.signs.is_preempted

    def keep_looking(self) -> None:
        while True:
            self.signs.look()
            with suppress(OSError, HostFailure):
                self.learn_settings()
            time.sleep(LOOK_SECONDS)

    def learn_settings(self) -> None:
        """A deploy may mark more as secret while the job runs, and restarts it in a new release before it says so."""
        self.settings = self.read_spec()
        self.signs.pulse.follow(self.settings.get("progress"))
        runtime = launch.activation(self.spec["job"].get("runtime"))
        output.hide([*self.settings.get("secrets", []), *releases.secrets_of(runtime)])

    def is_spent(self) -> bool:
        """A deploy may have changed the limits since this process began."""
        most = self.read_spec().get("maxRestarts")
        return health.is_spent(health.read_history(self.folder), most) or self.is_out_of_time()

    def back_off(self) -> None:
        """systemd has waited the first delay. The other hosts wait for this one, and a deploy clears the history."""
        delay = 0 if self.is_spent() else health.delay_of(health.read_history(self.folder)) - health.FIRST_DELAY_SECONDS
        if delay > 0:
            self.enter(f"waiting {delay} s more, as it keeps crashing")
        until = time.monotonic() + delay
        while time.monotonic() < until and health.read_history(self.folder)["due"]:
            time.sleep(0.5)

    def decide(self) -> bytes:
        """What all hosts do next. A job that has had its last turn may no longer touch the chips."""
        history, is_spent = health.read_history(self.folder), self.is_spent()
        may_examine = "expect" in self.spec and not self.spec.get("background")
        if health.needs_examining(history) and may_examine and not (is_spent and "turn" in self.spec):
            # An examination that is cut short is not tried again.
            health.write_history(self.folder, {**history, "examined": {}})
            return EXAMINE
        if is_spent:
            return GIVE_UP
        health.write_history(self.folder, health.after_start(history))
        return GO

    def examine(self, gang: Gang) -> None:
        self.log.note("examining the hosts, as it keeps crashing on the same one")
        self.learn_settings()
        found = examination.examine(self.folder, self.spec, gang)
        gang.leave()
        history, examined = health.read_history(self.folder), {}
        if "finding" in found:
            kind, evidence, _ = found["finding"]
            self.log.note(f"worker {found['worker']} fails the device check: {kind}: {evidence}")
            examined = {"worker": found["worker"], "fault": kind}
        elif found.get("proven"):
            self.log.note("every host passes the device check")
            examined = {"worker": history.get("crash", {}).get("worker", 0)}
        if self.leads:
            health.write_history(self.folder, {**history, "examined": examined})

    def wait_for_mounts(self) -> None:
        """A job that started before its mounts would find no checkpoint, and begin again from nothing."""
        while any(self.is_missing(mount["unit"]) for mount in layout.records("mounts").values()):
            time.sleep(2)
        with open(self.folder / "pause", "a") as pause:
            fcntl.flock(pause, fcntl.LOCK_SH)
        # A run that began now could only be cut short in the middle of a save.
        while self.signs.ask("preempted") == "TRUE":
            time.sleep(LOOK_SECONDS)

    @staticmethod
    def is_missing(mount: str) -> bool:
        """systemd tries a mount only once, so this tries it again."""
        return not systemd.is_active(mount) and shell.run([*systemd.SUDO, "systemctl", "start", mount]).code != 0
