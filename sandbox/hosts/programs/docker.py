"""Stands in for Docker on a simulated host. A container is a process that outlives its client, as a real one does.

Every image holds Python with JAX and libtpu, and its own command only sleeps. One with "missing" in its name does
not exist. Only a container that is privileged and on the host's network gets the chips.
"""

from __future__ import annotations

import csv
import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import units

STORE = units.ROOT / "var/lib/docker"
PROGRAMS, verb, *arguments = sys.argv[1:]
if verb == "image":
    verb, *arguments = ["rmi", *arguments[1:]] if arguments[0] == "rm" else arguments
flags = [word.partition("=") for word in arguments[: next(at for at, word in enumerate(arguments) if word[0] != "-")]]
subject, *command = arguments[len(flags) :]
tagged = subject.partition("@")[0]
digest = hashlib.sha256(tagged.encode()).hexdigest()
KNOWN_FLAGS = "rm init interactive log-driver name privileged network ipc ulimit mount workdir entrypoint env env-file"


def values(flag: str) -> list[str]:
    return [value for name, _, value in flags if name == f"--{flag}"]


def members(name: str) -> list[int]:
    return list(units.marked(f"SIMULATED_CONTAINER={units.ROOT}/{name}"))


def pull() -> None:
    if "missing" in subject or subject not in (tagged, f"{tagged}@sha256:{digest}"):
        sys.exit(f"Error response from daemon: manifest for {subject} not found: manifest unknown")
    STORE.mkdir(parents=True, exist_ok=True)
    (STORE / digest).touch()


def inspect() -> None:
    if not (STORE / digest).exists():
        sys.exit(f"Error: No such image: {subject}")
    repository = tagged.rsplit(":", 1)[0] if ":" in tagged.split("/")[-1] else tagged
    print(json.dumps([f"{repository}@sha256:{digest}"]))


def run() -> None:
    for flag in {name[2:] for name, _, _ in flags} - set(KNOWN_FLAGS.split()):
        sys.exit(f"docker run --{flag} is not simulated.")
    for mount in csv.reader(values("mount")):
        if not Path(dict(field.split("=", 1) for field in mount)["source"]).exists():
            sys.exit("docker: Error response from daemon: bind source path does not exist.")
    pull()
    [name] = values("name") or [str(os.getpid())]
    if members(name):
        sys.exit(f'docker: Error response from daemon: Conflict. The container name "/{name}" is already in use.')
    env = {key: value for key, value in os.environ.items() if units.MACHINE.fullmatch(key)}
    env.update(PATH=f"{PROGRAMS}:{env['PATH']}", SIMULATED_CONTAINER=f"{units.ROOT}/{name}")
    filed = [line for path in values("env-file") for line in Path(path).read_text().splitlines()]
    for key, given, value in (entry.partition("=") for entry in [*filed, *values("env")]):
        env.update({key: value} if given else {key: os.environ[key]} if key in os.environ else {})
    if not (values("privileged") and values("network") == ["host"]):
        env["JAX_PLATFORMS"] = "cpu"
    folder = (values("workdir") or [str(STORE)])[-1]
    options: Any = {"env": env, "cwd": folder, "stdin": None if values("interactive") else subprocess.DEVNULL}
    sys.exit(subprocess.call(command or ["sleep", "infinity"], start_new_session=True, **options) % 256)


def remove() -> None:
    units.kill(members(subject))


def remove_image() -> None:
    if not (STORE / digest).exists():
        sys.exit(f"Error response from daemon: No such image: {subject}")
    (STORE / digest).unlink()


def send() -> None:
    units.kill(members(subject), signal.Signals["SIG" + (values("signal") or ["KILL"])[0]])


VERBS = {"pull": pull, "inspect": inspect, "run": run, "rm": remove, "rmi": remove_image, "kill": send}
VERBS.get(verb, lambda: sys.exit(f"docker {verb} is not simulated."))()
