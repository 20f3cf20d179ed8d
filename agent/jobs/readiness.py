"""Whether a service has started well: what each host sees of it, and the verdict on them all."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from agent import layout, output
from agent.devices import facts
from agent.diagnosis import last_lines
from agent.failure import UNKNOWN, HostFailure
from agent.jobs import health, log, services, systemd
from agent.program import blame
from agent.supervision.clock import time_up
from agent.supervision.kept import NOTE
from agent.supervision.start import StartCheck
from agent.transport.worker import Host

if TYPE_CHECKING:
    from agent.steps.types import ReadinessArgs, ServiceArgs

# A supervisor that has said nothing by then cannot run at all.
FIRST_WORD_SECONDS = 60
# What a supervisor before format 3 does not know, and the user's names for it.
NEWER_SETTINGS = {"timeLimitSeconds": "timeLimitSeconds", "progress": "progress", "turn": "takeTurns"}
ASIDE = ("queued", "crashing", "failed")


class LogSearch:
    """Whether the program has printed some text in its latest run."""

    def __init__(self, folder: Path, text: str) -> None:
        self.follower = log.Follower(folder)
        # The log has been masked, so a secret in the text is found as its mask.
        self.texts = {text.encode(), output.redact(text).encode()}
        self.found, self.unfinished = False, b""

    def look(self) -> bool:
        while piece := self.follower.read():
            lines = (self.unfinished[-log.READ_BYTES :] + piece).split(b"\n")
            for line in lines:
                if line.startswith(NOTE.encode()):
                    self.found = self.found and not line.endswith(b"] running")
                else:
                    self.found = self.found or any(text in line for text in self.texts)
            self.unfinished = lines[-1]
        return self.found


class ServiceWatch:
    """One host's view of a service, from the moment that a deploy has asked it to run."""

    def __init__(self, host: Host, args: ServiceArgs) -> None:
        self.host, self.args, self.name = host, args, args["name"]
        self.folder, self.unit = services.folder_of(self.name), services.unit_of(self.name)
        readiness, holds_chips = args.get("readiness"), self.holds_chips if args["job"].get("runtime") else None
        self.check = StartCheck(readiness, host.worker, host.addresses[host.worker], holds_chips, args["seconds"])
        self.search = LogSearch(self.folder, readiness["log"]) if readiness and "log" in readiness else None
        self.began = time.monotonic()
        # A program that has been crashing may be in a run that began before this deploy had brought its fix.
        self.may_crash = (self.folder / "crash").exists() and health.read_state(self.folder)["phase"] == "running"

    def start(self) -> None:
        """A service that has been crashing starts at once, with all its restarts before it."""
        if health.read(self.folder)["state"] in ("crashing", "failed") and not self.is_left_alone():
            health.write_history(self.folder, health.NO_CRASHES)
        for file in ("crash", "held"):
            (self.folder / file).unlink(missing_ok=True)
        systemd.control("start", self.unit)

    def is_left_alone(self) -> bool:
        """A deploy neither fails for nor starts again a job that the user has stopped, or one of a series."""
        return "turn" in self.args or health.is_stopped_on_request(self.folder)

    def look(self) -> dict[str, Any]:
        """`lacks` is why it is not ready here, if it is not. `aside` is why the deploy need not wait for that."""
        phase = (state := health.read_state(self.folder))["phase"]
        unknown = [key for key in NEWER_SETTINGS if key in self.args and phase == "running" and "format" not in state]
        if unknown:
            raise HostFailure("old-supervisor", f"{NEWER_SETTINGS[unknown[0]]} would not hold")
        if not self.is_left_alone():
            self.require_life(phase)
        elif health.is_stopped_on_request(self.folder):
            return {"aside": "stopped"}
        elif self.host.worker == self.args["workers"][0] and (now := health.read(self.folder)["state"]) in ASIDE:
            return {"aside": now}
        if phase == "new" and time.monotonic() > self.began + FIRST_WORD_SECONDS:
            raise HostFailure(UNKNOWN, "systemd could not start it", systemd.journal(self.unit))
        done, running = phase in ("done here", "finished"), phase == "running"
        if not running:
            self.check.held_since = None
        lacks = "" if done else self.check.lacks(time.time() - state["since"]) if running else f"it is {phase}"
        logged = bool(self.check.is_checked and self.search and (done or running) and self.search.look())
        return {"done": done, "lacks": lacks, "logged": logged, "format": state.get("format", 0)}

    def require_life(self, phase: str) -> None:
        if (self.folder / "crash").exists():
            if not self.may_crash:
                ending, printed = self.ending(), log.Log(self.folder).last_run(crashed=True)
                if ending.startswith("it has hung"):
                    raise HostFailure("hung", ending, last_lines(printed))
                raise HostFailure(*blame("service-crash", ending, printed))
            self.may_crash = False
            (self.folder / "crash").unlink()
        if phase not in ("done here", "finished") and (late := time_up(health.read_ran(self.folder), self.args)):
            raise HostFailure(*late)
        if phase == "failed":
            health.write_history(self.folder, health.NO_CRASHES)
            health.write_state(self.folder, "new")
            systemd.control("restart", self.unit)
            self.began = time.monotonic()

    def holds_chips(self) -> bool:
        return self.name in facts.services_holding(facts.holders(facts.device_nodes())).values()

    def ending(self) -> str:
        """After a colon comes the system's own error, which may quote the command."""
        words, colon, error = ((self.folder / "crash").read_text() or "it has crashed").partition(":")
        return words + colon + output.redact(error)


_watches: dict[str, ServiceWatch] = {}


def start(host: Host, args: ServiceArgs) -> None:
    """Starts the service unless it is running."""
    _watches[args["name"]] = ServiceWatch(host, args)
    _watches[args["name"]].start()


def look(host: Host, name: str) -> dict[str, Any]:
    return _watches[name].look()


def last_output(host: Host, name: str) -> str:
    return last_lines(log.Log(layout.home() / "services" / name).last_run())


def not_ready(seen: Mapping[int, Mapping[str, Any]], readiness: ReadinessArgs | None) -> dict[int, str]:
    """Why, by worker. A line in any one log will do, as often only one process prints, and it may be on any host."""
    lacking = {worker: host["lacks"] for worker, host in seen.items() if host["lacks"]}
    if lacking or not readiness or "log" not in readiness or any(host["logged"] for host in seen.values()):
        return lacking
    checked: Sequence[int] = readiness.get("workers") or list(seen)
    reason = f'it has not printed "{output.redact(readiness["log"])}"'
    return {} if all(host["done"] for host in seen.values()) else dict.fromkeys(checked, reason)
