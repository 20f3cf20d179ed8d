"""Stands in for systemctl on a simulated host. `boot` and `unplug` are its own words, for what Google does to one."""

from __future__ import annotations

import shutil
import signal
import sys
import time
from contextlib import suppress
from typing import Callable

import units
from units import RUN, UNITS, Failed

WANTED = UNITS / "multi-user.target.wants"


def is_active(unit: str) -> bool:
    return (RUN / unit).exists() if unit.endswith(".mount") else units.keeper_of(unit) is not None


def start(unit: str) -> None:
    (units.start_mount if unit.endswith(".mount") else units.start_service)(unit)


def stop(unit: str) -> None:
    (units.stop_mount if unit.endswith(".mount") else units.stop_service)(unit)


def restart(unit: str) -> None:
    stop(unit)
    start(unit)


def enable(unit: str) -> None:
    WANTED.mkdir(exist_ok=True)
    if units.settings(unit, "Install").get("WantedBy") == "multi-user.target":
        (WANTED / unit).touch()


def reload() -> None:
    (RUN / "loaded").mkdir(exist_ok=True)
    for path in [*UNITS.glob("*.service"), *UNITS.glob("*.mount")]:
        # Another unit may be starting, and must never read half of its file.
        with suppress(FileNotFoundError):
            shutil.copy(path, RUN / f"{path.name}.new")
            (RUN / f"{path.name}.new").replace(RUN / "loaded" / path.name)


def boot() -> None:
    reload()
    for path in UNITS.glob("*.mount"):
        stop(path.name)
    for path in sorted(WANTED.glob("*"), key=lambda path: path.suffix):
        with suppress(Failed):
            start(path.name)


def unplug() -> None:
    for path in RUN.glob("*.mount"):
        units.unplug_mount(path.name)


def power_off() -> None:
    """Services that have no order among them are stopped together."""
    services = [path.name for path in UNITS.glob("*.service")]
    units.kill([pid for pid in map(units.keeper_of, services) if pid], signal.SIGTERM)
    for service in services:
        while is_active(service):
            time.sleep(0.05)


FOR_HOST = {"daemon-reload": reload, "boot": boot, "poweroff": power_off, "unplug": unplug}
FOR_EACH: dict[str, Callable[[str], None]] = {
    "start": start,
    "stop": stop,
    "restart": restart,
    "try-restart": lambda unit: restart(unit) if is_active(unit) else None,
    "enable": enable,
    "disable": lambda unit: (WANTED / unit).unlink(missing_ok=True),
}


def main(verb: str, *names: str) -> int:
    RUN.mkdir(parents=True, exist_ok=True)
    chosen = [name if name.endswith((".service", ".mount")) else f"{name}.service" for name in names]
    if verb == "is-active":
        active = any(map(is_active, chosen))
        print("active" if active else "inactive")
        return 0 if active else 3
    if verb in FOR_HOST:
        FOR_HOST[verb]()
    elif verb in FOR_EACH:
        for unit in chosen:
            FOR_EACH[verb](unit)
    else:
        raise Failed(f"systemctl {verb} is not simulated.")
    return 0


try:
    sys.exit(main(*(word for word in sys.argv[1:] if not word.startswith("-"))))
except Failed as failure:
    sys.exit(str(failure))
