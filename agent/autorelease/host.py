"""What one host says and does when the leading one asks, once a deploy has set autoRelease up."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent import layout, shell
from agent.autorelease import daemon, lock, machine, unit
from agent.autorelease.machine import ask, service_units
from agent.devices import facts
from agent.jobs import health, owners, services, systemd
from agent.steps.types import ReleaseRules, ServiceHealth
from agent.transport.worker import Host

LONGEST_START_SECONDS = 3600


def run(folder: Path) -> None:
    spec = json.loads((folder / "spec.json").read_text())
    daemon.run(
        lambda: spec, {"look": lambda: look(Host(**spec["host"]), spec["rules"]), "stop": stop, "resume": resume}
    )


def look(host: Host, rules: ReleaseRules) -> dict[str, Any]:
    """`services` has the states of those that are not in the background, by their tokens. `runs` has their runs."""
    specs, healths = layout.records("services"), health.of_host(host)
    # Another user's services are in a home folder that we may not read.
    others = set(service_units()) - {spec["unit"] for spec in specs.values()}
    states = {other: "running" if systemd.is_active(other) else "unknown" for other in others}
    runs: dict[str, str] = {}
    troubles: dict[str, str | None] = {}
    for name, spec in specs.items():
        if not spec.get("background"):
            token = mark["token"] if (mark := owners.read(spec["unit"])) else name
            states[token], runs[token] = healths[name]["state"], spec.get("run", token)
            troubles[token] = trouble_of(healths[name], health.read_history(services.folder_of(name)))
    # While a job runs the slice stays anyway, so its host is spared the search.
    is_busy = "running" in states.values() or "on trial" in troubles.values()
    holders = [] if is_busy else facts.holders(facts.device_nodes())
    helpers = [name for name in facts.services_holding(holders).values() if specs.get(name, {}).get("background")]
    return {
        "services": states,
        "runs": runs,
        "stuck": [token for token, trouble in troubles.items() if trouble],
        "looping": [token for token, trouble in troubles.items() if trouble == "looping"],
        "onTrial": "on trial" in troubles.values(),
        "hadJobs": has_had_jobs(bool(runs)),
        "chipsHeld": len(holders) > len(helpers),
        "inUse": lock.is_held(),
        "hasLogin": may_have_login(rules),
        "deployed": unit.deployed_mark().exists(),
        "stopSeconds": max((spec["stopSeconds"] for spec in specs.values()), default=0),
    }


def trouble_of(now: ServiceHealth, history: health.History) -> str | None:
    """A job that never starts does no work. Nor does one that crashes at every start, until a run of it has lasted."""
    state, age = now["state"], time.time() - now["since"]
    if state == "starting":
        return "never starts" if age > LONGEST_START_SECONDS else None
    if state not in ("crashing", "running") or not health.is_at_longest_delay(history):
        return None
    if history["due"]:
        return "looping"
    return "on trial" if age < health.STABLE_SECONDS else None


def has_had_jobs(has_jobs: bool) -> bool:
    mark = unit.folder() / "had-jobs"
    with suppress(OSError):
        if has_jobs and not mark.exists():
            mark.touch()
    return has_jobs or mark.exists()


def may_have_login(rules: ReleaseRules) -> bool:
    """A slice whose jobs are done goes whoever is logged in, so a failure here must not hold `whenDone` up."""
    try:
        return (rules["whenDone"] or "idleSeconds" in rules) and machine.has_login()
    except OSError:
        if "idleSeconds" in rules:
            raise
        return True


def stop() -> None:
    """Each job gets its stopSeconds. A mount that something else still uses cannot be stopped, and is only flushed."""
    if service_units():
        ask(*systemd.SUDO, "systemctl", "stop", *service_units(), seconds=None)
    codes = [shell.run([*systemd.SUDO, "systemctl", "stop", name]).code for name in mount_units()]
    if any(codes):
        os.sync()


def resume() -> None:
    """A job that has ended stays so."""
    for name in [*mount_units(), *service_units()]:
        shell.run([*systemd.SUDO, "systemctl", "start", name])


def mount_units() -> list[str]:
    """A mount inside another has the longer name, and must be stopped first."""
    units = {record["unit"] for record in layout.records("mounts").values()}
    return sorted(units | {path.name for path in owners.path_of("").glob("*.mount")}, key=len, reverse=True)
