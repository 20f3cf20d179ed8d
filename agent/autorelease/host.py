"""What one host says and does when worker 0 asks. Whatever it cannot find out is an error, and never "idle"."""

from __future__ import annotations

import os
import time
from typing import Any

from agent import layout, shell
from agent.autorelease import lock, unit
from agent.devices import facts
from agent.jobs import health, owners, services, systemd
from agent.steps.types import ServiceHealth
from agent.transport.worker import Host

ASK_SECONDS = 15
LONGEST_START_SECONDS = 3600


def look(host: Host, wants_idle: bool) -> dict[str, Any]:
    """`services` has the states of those that are not in the background, by their tokens. `runs` has their runs."""
    specs, healths = layout.records("services"), health.of_host(host)
    # Another user's services are in a home folder that we may not read.
    others = set(service_units()) - {spec["unit"] for spec in specs.values()}
    states = {other: "running" if systemd.is_active(other) else "unknown" for other in others}
    stuck, looping, runs = [], [], {}
    for name, spec in specs.items():
        if not spec.get("background"):
            token = mark["token"] if (mark := owners.read(spec["unit"])) else name
            states[token], runs[token] = healths[name]["state"], spec.get("run", token)
            history = health.read_history(services.folder_of(name))
            if is_stuck(spec, healths[name], history):
                stuck.append(token)
                # It has failed only while it is between runs, as a run under way may yet succeed.
                looping += [token] if states[token] == "crashing" and history["due"] else []
    # While a job runs the slice stays anyway, so its host is spared the search.
    holders = [] if "running" in states.values() else facts.holders(facts.device_nodes())
    helpers = [name for name in facts.services_holding(holders).values() if specs.get(name, {}).get("background")]
    return {
        "services": states,
        "runs": runs,
        "stuck": stuck,
        "looping": looping,
        "chipsHeld": len(holders) > len(helpers),
        "inUse": lock.is_held(),
        "hasLogin": wants_idle and has_login(),
        "deployed": unit.deployed_mark().exists(),
        "stopSeconds": max((spec["stopSeconds"] for spec in specs.values()), default=0),
    }


def is_stuck(spec: dict[str, Any], now: ServiceHealth, history: health.History) -> bool:
    """A job that crashes without end, or never starts, does no work. It must not keep an idle slice for ever."""
    if now["state"] == "starting":
        return time.time() > now["since"] + LONGEST_START_SECONDS
    is_endless = now["state"] == "crashing" and spec.get("maxRestarts") is None
    return is_endless and health.is_at_longest_delay(history)


def has_login() -> bool:
    """A step is a login too. A session that is `closing` has ended, and only left a process behind, as tmux does."""
    lines = ask("loginctl", "list-sessions", "--no-legend").splitlines()
    sessions = [line.split()[0] for line in lines if line.strip()]
    if not sessions:
        return False
    return any(state != "closing" for state in ask("loginctl", "show-session", "-pState", "--value", *sessions).split())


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


def service_units() -> list[str]:
    return sorted(path.name for path in systemd.path_of("").glob("pulumi-tpu-*.service"))


def mount_units() -> list[str]:
    """A mount inside another has the longer name, and must be stopped first."""
    units = {record["unit"] for record in layout.records("mounts").values()}
    return sorted(units | {path.name for path in owners.path_of("").glob("*.mount")}, key=len, reverse=True)


def ask(*command: str, seconds: float | None = ASK_SECONDS) -> str:
    code, printed = shell.run(command, seconds=seconds)
    if code != 0:
        raise OSError(f"{' '.join(command[:4])} exited with status {code}: {printed.strip()[-200:]}")
    return printed
