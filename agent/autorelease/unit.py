"""One host's part in setting autoRelease up, and in turning it off."""

from __future__ import annotations

import getpass
import json
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from agent import bundle, google, layout
from agent.autorelease import lock, peers
from agent.autorelease.daemon import UNIT
from agent.jobs import systemd
from agent.steps.types import AutoReleaseArgs
from agent.transport.worker import Host

START = """import pathlib, sys
from agent.autorelease.host import run
run(pathlib.Path(sys.argv[0]).parent)
"""
START_SECONDS = 20


def folder() -> Path:
    return layout.home() / "auto-release"


def deployed_mark() -> Path:
    """It is there on worker 0 from the end of a deploy that has succeeded until the next begins."""
    return folder() / "deployed"


def prove(host: Host, args: AutoReleaseArgs) -> None:
    for target in args["targets"]:
        google.prove(target)


def install(host: Host, spec: dict[str, Any]) -> None:
    """It takes the place of the daemon that the first boot has started, which has the same unit."""
    make_lock()
    layout.write(folder() / "spec.json", json.dumps({**spec, "host": host._asdict()}))
    bundle.write_program(folder() / "daemon.pyz", START)
    systemd.install(UNIT, unit_text())
    systemd.control("restart", UNIT)


def unit_text() -> str:
    service = {
        "User": getpass.getuser(),
        # A proxy for Google's APIs may be set there.
        "EnvironmentFile": "-/etc/environment",
        "ExecStart": " ".join(map(systemd.word, [sys.executable, "-I", folder() / "daemon.pyz"])),
        "Restart": "on-failure",
        "RestartSec": 5,
        "TimeoutStopSec": 5,
        # The leading host has a connection to every host at once.
        "LimitNOFILE": 65_536,
    }
    unit = {"Description": "pulumi-tpu autoRelease", "After": "network-online.target", "StartLimitIntervalSec": 0}
    return systemd.render({"Unit": unit, "Service": service, **systemd.WANTED})


def unanswered(host: Host, token: str) -> list[tuple[int, str]]:
    """The workers that worker 0 cannot ask as its daemon will, and why."""
    deadline = time.monotonic() + START_SECONDS
    while True:
        _, silent = peers.ask_each(dict(enumerate(host.addresses)), token, "look", START_SECONDS)
        if not silent or time.monotonic() > deadline:
            return list(silent.items())
        time.sleep(0.2)


def make_lock() -> None:
    """It is never replaced or removed, as a deploy may be holding it."""
    if not lock.path().exists():
        systemd.put(lock.path(), b"")


def remove(host: Host, _: None = None) -> None:
    systemd.remove(UNIT)
    shutil.rmtree(folder(), ignore_errors=True)
