"""Keeps old runtimes, images and libtpu's logs from filling a host's disk. A failure here fails nothing."""

from __future__ import annotations

import json
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent import layout, shell
from agent.devices import facts
from agent.runtime import container, releases, uv
from agent.transport.worker import Host

MOST_LOG_BYTES = 256 * 2**20
# What is younger may be about to be used, by a deploy or by a running libtpu.
YOUNG_SECONDS = 600


def activate_and_tidy(host: Host, args: dict[str, Any]) -> None:
    """The release that is taken out of force stays, so that going back installs nothing."""
    runtime = layout.runtime(args["runtime"])
    before = (runtime / "current").resolve()
    releases.activate(host, args)
    now = (runtime / "current").resolve()
    if now != before:
        with suppress(OSError):
            for release in set(runtime.resolve().glob("releases/*")) - {before, now}:
                drop(release)
        images()


def environment_of(release: Path) -> str | None:
    found = re.search(r"^export VIRTUAL_ENV=.*/envs/(\w+)", (release / "activate").read_text(errors="replace"), re.M)
    return found and found[1]


def drop(release: Path) -> None:
    name = environment_of(release)
    if name and is_in_use(name):
        return
    shutil.rmtree(release)
    # An install holds this until it has staged its release.
    with layout.mutex(f"env-{name}"):
        if name and name not in map(environment_of, layout.runtime("").glob("*/releases/*")):
            pins = pins_in(layout.home() / "envs" / name)
            shutil.rmtree(layout.home() / "envs" / name)
            uncache(pins.difference(*map(pins_in, (layout.home() / "envs").iterdir())))


def pins_in(environment: Path) -> set[str]:
    lock = environment / "lock.txt"
    return set(re.findall(r"^[\w.-]+==\S+", lock.read_text() if lock.exists() else "", re.M))


def uncache(pins: set[str]) -> None:
    """An environment's files are links into uv's cache, which thus keeps their room. One elsewhere may be shared."""
    cache = Path.home() / ".cache/uv"
    if pins and cache.exists():
        names = sorted(pin.partition("==")[0] for pin in pins)
        shell.run([str(uv.fetch(None)), "cache", "clean", "--cache-dir", str(cache), *names], seconds=60)


def is_in_use(environment: str) -> bool:
    """By a shell or a program that entered it before it was replaced."""
    wanted = bytes(layout.home() / "envs" / environment)
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if wanted in (path / "environ").read_bytes() + (path / "cmdline").read_bytes():
                return True
    return False


def images() -> None:
    """Removes those that a deploy has pulled and that nothing names now. Docker keeps one that a container has."""
    manifests = [container.manifest_of(path) for path in layout.runtime("").glob("*/releases/*/activate")]
    named = {one.get("image") for one in [*manifests, *(spec["job"] for spec in layout.records("services").values())]}
    for mark in (layout.home() / "images").glob("*"):
        with suppress(OSError):
            image = json.loads(mark.read_text())
            is_unused = image not in named and time.time() > mark.stat().st_mtime + YOUNG_SECONDS
            if is_unused and shell.run([*container.DOCKER, "image", "rm", image]).code == 0:
                mark.unlink()


def libtpu_logs() -> None:
    """libtpu writes new files at each start, and removes none."""
    with suppress(OSError):
        files = [(path, path.lstat()) for path in layout.system(facts.LOG_DIR).iterdir()]
        kept = 0
        for path, status in sorted(files, key=lambda file: -file[1].st_mtime):
            kept += status.st_size
            if kept > MOST_LOG_BYTES and time.time() > status.st_mtime + YOUNG_SECONDS:
                # Those of a container are root's.
                shell.run(["sudo", "-n", "rm", "-f", "--", str(path)])
