"""Stages a lock on every host. Nothing that is in use changes, unless it is damaged."""

from __future__ import annotations

import csv
import re
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from agent import layout, output, shell
from agent.devices import facts
from agent.failure import HostFailure
from agent.runtime import hugepages, registry, releases, team_lock, uv
from agent.steps.types import InstallArgs, InstallReport, RuntimeSpec
from agent.transport import worker
from agent.transport.relay import Relay
from agent.transport.worker import Host

LEAST_FREE_BYTES = 3 * 2**30
SITE_PACKAGES = "{site-packages}"


def lead(relay: Relay, args: InstallArgs) -> InstallReport:
    hosts = len(relay.hosts)
    if args["runtime"].get("image"):
        output.say(f"pulling the image on {hosts} host{'s' * (hosts > 1)}")
        return {"environment": relay.call("pulling the image", stage_image, args)[0]}
    output.say(f"installing {len(args['lock'].splitlines())} packages on {hosts} host{'s' * (hosts > 1)}")
    return {"environment": relay.call("installing", install, args)[0]}


def stage_image(host: Host, args: InstallArgs) -> str:
    """The lock is the image's name with its digest."""
    hugepages.turn_on()
    image, variables = registry.fetch(host, args["lock"]), {**args["runtime"]["env"], **host.env}
    # The image's own search paths mean nothing to a shell on the host.
    exported = {name: value for name, value in variables.items() if name not in shell.SEARCH_PATHS}
    releases.stage(args["name"], None, exported, {**args["manifest"], "image": image, "imageEnv": variables})
    return image


def install(host: Host, args: InstallArgs) -> str:
    hugepages.turn_on()
    runtime = args["runtime"]
    environment = layout.home() / "envs" / layout.digest([runtime["python"], args["lock"]])
    with layout.mutex(f"env-{environment.name}"):
        if not ((environment / "complete").exists() and (environment / "bin/python").exists()):
            build(environment, args["lock"], runtime)
        elif broken := damaged(environment, args["lock"]):
            repair(environment, broken, runtime)
        variables = {**runtime["env"], **host.env}
        if variables.get("TPU_LIBRARY_PATH", "").startswith(SITE_PACKAGES):
            site = next(environment.glob("lib/*/site-packages"))
            variables["TPU_LIBRARY_PATH"] = variables["TPU_LIBRARY_PATH"].replace(SITE_PACKAGES, str(site))
        releases.stage(args["name"], environment, variables, args["manifest"])
    return environment.name


def damaged(environment: Path, lock: str) -> dict[str, str]:
    """By package, the lock's lines that are not installed, or not at their version, or have lost or changed a file."""

    def is_whole(name: str, line: str) -> bool:
        package = installed[name]
        installed_pin = team_lock.pin_of(f"{name}=={package.version}")
        if "==" in line and team_lock.pin_of(line.split(" --hash")[0]) != installed_pin:
            return False
        rows = csv.reader((package.read_text("RECORD") or "").splitlines())
        sizes = {site / row[0]: int(row[2]) for row in rows if row[2:] and row[2]}
        return all(path.exists() and path.stat().st_size == size for path, size in sizes.items())

    site = next(environment.glob("lib/*/site-packages"))
    folders = site.glob("*.dist-info")
    installed = {team_lock.name_of(path.name.split("-")[0]): metadata.PathDistribution(path) for path in folders}
    broken = {}
    for line in lock.splitlines():
        name = team_lock.name_of(re.split(r"[^\w.-]", line)[0])
        if name and not (name in installed and is_whole(name, line)):
            broken[name] = line
    return broken


def repair(environment: Path, broken: dict[str, str], runtime: RuntimeSpec) -> None:
    """The other packages are left alone, for a job that may be using them."""
    worker.progress(f"installing {', '.join(broken)} again, as files are missing or changed")
    layout.write(environment / "repair.txt", "".join(f"{line}\n" for line in broken.values()))
    # Installed files are hard links into uv's cache, which may thus have the same damage.
    options = ["--python", str(environment), "--no-deps", "--reinstall", "--no-cache"]
    uv.run("uv pip install", ["pip", "install", *options, "-r", str(environment / "repair.txt")], runtime)
    (environment / "repair.txt").unlink()


def build(environment: Path, lock: str, runtime: RuntimeSpec) -> None:
    shutil.rmtree(environment, ignore_errors=True)
    free = shutil.disk_usage(layout.home()).free
    if free < LEAST_FREE_BYTES:
        raise HostFailure("disk", facts.disk_report(free))
    with ThreadPoolExecutor() as pool:
        if not shutil.which(f"python{runtime['python']}"):
            pool.submit(download, environment.with_name(f"{environment.name}.download"), lock, runtime)
        uv.run("uv venv", ["venv", "--no-project", "--python", runtime["python"], str(environment)], runtime)
    layout.write(environment / "lock.txt", lock)
    uv.run("uv pip sync", ["pip", "sync", "--python", str(environment), str(environment / "lock.txt")], runtime)
    if not (environment / "bin/pip").exists():
        # Otherwise `pip install` would quietly reach the system's Python.
        pip = (
            f'#!/bin/sh\nVIRTUAL_ENV={shlex.quote(str(environment))} exec {shlex.quote(str(uv.fetch(None)))} pip "$@"\n'
        )
        for name in ("pip", "pip3"):
            layout.write(environment / "bin" / name, pip, 0o755)
    (environment / "complete").touch()


def download(folder: Path, lock: str, runtime: RuntimeSpec) -> None:
    """Fills uv's cache while it fetches a Python. If this fails, the install fetches the rest, or says why not."""
    layout.write(folder / "lock.txt", lock)
    options = ["--python", sys.executable, "--python-version", runtime["python"], "--target", str(folder)]
    options += ["--no-deps", "--no-build", "-r", str(folder / "lock.txt")]
    try:
        uv.run("uv pip install", ["pip", "install", *options], runtime)
    finally:
        shutil.rmtree(folder)
