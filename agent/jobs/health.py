"""How a service is doing. Its first host keeps the history of its crashes, and so decides about restarts."""

from __future__ import annotations

import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterable, Literal, Mapping

from agent import layout
from agent.jobs import systemd
from agent.jobs.gang import Ending
from agent.steps.types import Crash, ServiceHealth, Vitals
from agent.supervision import pulse
from agent.supervision.clock import time_up
from agent.supervision.kept import NOTE, TIME_FORMAT
from agent.supervision.signs import HASTY_SECONDS, MOST_HASTY_RUNS, Cause
from agent.transport.worker import Host

FIRST_DELAY_SECONDS = 5
LONGEST_DELAY_SECONDS = 300
# A run that lasts this long ends a streak of crashes.
STABLE_SECONDS = 600
SHORTEST_RECOVERY_SECONDS = 30
WORST_FIRST = ["failed", "crashing", "stopped", "starting", "queued", "running", "done"]
OF_FIRST_HOST = ("timeLimitSeconds", "vitals", "examined")
NO_CRASHES = {"restarts": 0, "streak": 0, "due": False}
# Of the files in a service's folder. A spec with none is of format 1, whose supervisor keeps no history.
FORMAT = 3
QUEUED = "waiting for its turn"
# After so many crashes in a row on one host, that host is examined.
SUSPICIOUS_CRASHES = 3
ABORTED = 134

State = Literal["queued", "starting", "running", "crashing", "failed", "done", "stopped"]
History = Mapping[str, Any]
"""`restarts`, the `streak` of short runs, the last `crash` and how long that run `lived`, if a restart is `due`, how
many `hasty` runs in a row have asked for one, how many crashes in a row were on the `sameHost`, and what was found when
that was `examined`."""


def read_state(folder: Path) -> dict[str, Any]:
    return dict(layout.read_record(folder / "state.json") or {"phase": "new"})


def write_state(folder: Path, phase: str) -> None:
    layout.write_record(folder / "state.json", {"phase": phase, "since": time.time(), "format": FORMAT})


def read_history(folder: Path) -> History:
    return dict(layout.read_record(folder / "history.json") or NO_CRASHES)


def write_history(folder: Path, history: History) -> None:
    layout.write_record(folder / "history.json", history)


def read_ran(folder: Path) -> float:
    """The seconds of all its runs, on these hosts and earlier ones. A deploy that clears the history leaves them."""
    return float(layout.read_record(folder / "ran.json") or 0)


def write_ran(folder: Path, seconds: float) -> None:
    layout.write_record(folder / "ran.json", seconds)


def write_vitals(folder: Path, vitals: Vitals) -> None:
    layout.write_record(folder / "vitals.json", vitals)


def is_stopped_on_request(folder: Path) -> bool:
    return (folder / "stopped").exists()


def after_hang(history: History, odd: int | None, lived: float) -> History:
    crash: Crash = {"at": int(time.time()), "status": ABORTED, "reason": "hung"}
    return after_crash({**history, "hasty": 0}, crash if odd is None else {**crash, "worker": odd}, lived)


def needs_examining(history: History) -> bool:
    return history["due"] and history.get("sameHost", 0) >= SUSPICIOUS_CRASHES and history.get("examined") is None


def after_run(history: History, ending: Ending, lived: float) -> History:
    hasty = history.get("hasty", 0) + 1 if ending.cause == Cause.TOLD and lived < HASTY_SECONDS else 0
    if ending.cause in (Cause.CRASHED, Cause.OUT_OF_MEMORY) or hasty > MOST_HASTY_RUNS:
        crash: Crash = {"at": int(time.time()), "worker": ending.worker, "status": ending.status}
        return after_crash({**history, "hasty": hasty}, crash, lived)
    # The next run does not follow a crash, and so has none to outlive.
    streak = 0 if lived >= STABLE_SECONDS else history["streak"]
    return {**history, "hasty": hasty, "streak": streak, "lived": STABLE_SECONDS}


def after_crash(history: History, crash: Crash, lived: float) -> History:
    streak = 1 if lived >= STABLE_SECONDS else history["streak"] + 1
    is_same = "worker" in crash and history.get("crash", {}).get("worker") == crash["worker"]
    host = {"sameHost": history.get("sameHost", 1) + 1} if is_same else {"sameHost": 1, "examined": None}
    return {**history, **host, "streak": streak, "crash": crash, "lived": lived, "due": True}


def after_start(history: History) -> History:
    return {**history, "restarts": history["restarts"] + history["due"], "due": False}


def is_spent(history: History, most: int | None) -> bool:
    return history["due"] and most is not None and history["restarts"] >= most


def delay_of(history: History) -> int:
    """The seconds from a crash to the next start."""
    return int(min(FIRST_DELAY_SECONDS * 2 ** (history["streak"] - 1), LONGEST_DELAY_SECONDS)) if history["due"] else 0


def is_at_longest_delay(history: History) -> bool:
    return delay_of({**history, "due": True}) == LONGEST_DELAY_SECONDS


def judge(state: Mapping[str, Any], history: History, most: int | None, now: float) -> State:
    """A program that crashed soon after its start is crashing until a run has clearly outlived that one."""
    phase = state["phase"]
    if phase == "failed" or is_spent(history, most):
        return "failed"
    if phase in ("finished", "stopped"):
        return "done" if phase == "finished" else "stopped"
    if phase == QUEUED:
        return "queued"
    if history["due"] or phase.startswith("crashed"):
        return "crashing"
    if phase not in ("running", "done here"):
        return "starting"
    lived = history.get("lived", STABLE_SECONDS)
    recovery = 0 if lived >= STABLE_SECONDS else min(max(2 * lived, SHORTEST_RECOVERY_SECONDS), STABLE_SECONDS)
    return "crashing" if phase == "running" and now < state["since"] + recovery else "running"


def read(folder: Path) -> ServiceHealth:
    spec, state, now = json.loads((folder / "spec.json").read_text()), read_state(folder), time.time()
    history = read_history(folder) if spec.get("format") else history_in_log(folder, spec["host"]["worker"])
    health: ServiceHealth = {
        "state": judge(state, history, spec.get("maxRestarts"), now),
        "restarts": history["restarts"],
        "since": int(state.get("since", now)),
    }
    if health["state"] != "done" and time_up(read_ran(folder), spec):
        health["timeLimitSeconds"] = spec["timeLimitSeconds"]
    if health["state"] == "stopped" and is_stopped_on_request(folder):
        health["onRequest"] = True
    if state["phase"] in ("running", "done here") and (vitals := layout.read_record(folder / "vitals.json")):
        health["vitals"] = pulse.judged(vitals, now)
    if health["state"] in ("crashing", "failed") and history.get("examined"):
        health["examined"] = history["examined"]
    if spec.get("run"):
        health["run"] = spec["run"]
    return {**health, "crash": history["crash"]} if "crash" in history else health


def history_in_log(folder: Path, worker: int) -> History:
    """Format version 1's supervisor keeps none, so it is worked out from its notes."""
    history: History = NO_CRASHES
    started = installed = int((folder / "spec.json").stat().st_mtime)
    note = re.compile(re.escape(NOTE) + r"([\d-]{10} [\d:]{8})\] (running|crashed: .*)")
    with suppress(FileNotFoundError), open(folder / "log", encoding="utf-8", errors="replace") as lines:
        for when, words in (match.groups() for match in map(note.match, lines) if match):
            at = int(time.mktime(time.strptime(when, TIME_FORMAT)))
            if at >= installed and words == "running":
                history, started = after_start(history), at
            elif at >= installed:
                status = int(words.split()[-1]) if words.startswith("crashed: it exited") else 127
                history = after_crash(
                    after_start(history), {"at": at, "worker": worker, "status": status}, at - started
                )
    return history


def of_host(host: Host, _: None = None) -> dict[str, ServiceHealth]:
    """Each of this host's services, by name."""
    found = {}
    for name, spec in layout.records("services").items():
        found[name] = health = read(layout.home() / "services" / name)
        if health["state"] not in ("done", "failed") and (layout.home() / "services" / name / "held").exists():
            # A deploy has stopped it for a mount, and starts it again.
            health["state"] = "starting"
        elif health["state"] not in ("done", "failed") and not systemd.is_active(spec["unit"]):
            # Between two runs systemd calls the unit activating, which is not active.
            between_runs = health["state"] != "running" and time.time() < health["since"] + 2 * FIRST_DELAY_SECONDS
            health["state"] = health["state"] if between_runs else "stopped"
    return found


def of_slice(hosts: Iterable[Mapping[str, ServiceHealth]]) -> dict[str, ServiceHealth]:
    """A service is as well as its worst host."""
    found: dict[str, list[ServiceHealth]] = {}
    for services in hosts:
        for name, health in services.items():
            found.setdefault(name, []).append(health)
    return {name: worst_of(healths) for name, healths in found.items()}


def worst_of(healths: list[ServiceHealth]) -> ServiceHealth:
    worst = min(healths, key=lambda health: WORST_FIRST.index(health["state"])).copy()
    worst["restarts"] = max(health["restarts"] for health in healths)
    # Only the first host knows these.
    known: Any = {key: value for one in healths for key, value in one.items() if key in OF_FIRST_HOST}
    worst.update(known)
    if crashes := [health["crash"] for health in healths if "crash" in health]:
        worst["crash"] = max(crashes, key=lambda crash: crash["at"])
    return worst
