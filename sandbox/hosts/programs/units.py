"""What systemd does with a service or a mount, on a simulated host. All of it stays under the host's root."""

from __future__ import annotations

import configparser
import fcntl
import os
import re
import secrets
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(os.environ["PULUMI_TPU_ROOT"])
UNITS = ROOT / "etc/systemd/system"
RUN = ROOT / "run/systemd"
# A service inherits nothing from whoever starts it. These make up the simulated machine itself.
MACHINE = re.compile(r"PULUMI_TPU_ROOT|PYTHONPATH|TMPDIR|GCE_METADATA_\w+|PATH")


class Failed(Exception):
    pass


def settings(unit: str, section: str) -> dict[str, str]:
    """As of the last daemon-reload."""
    parser = configparser.RawConfigParser(strict=False, delimiters="=")
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    if not parser.read(RUN / "loaded" / unit):
        raise Failed(f"Unit {unit} not found.")
    return {key: value.replace("%%", "%") for key, value in parser[section].items()}


def marked(variable: str) -> list[int]:
    """The processes that have `NAME=value` in their environment, in place of a control group."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if variable.encode() in path.read_bytes().split(b"\0"):
                found.append(int(path.parent.name))
    return found


def kill(pids: list[int], number: int = signal.SIGKILL) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def keeper_of(unit: str) -> int | None:
    """The process that keeps a service, which holds a lock for as long as it lives."""
    with open(RUN / unit, "a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            file.seek(0)
            return int(file.read())
    return None


def start_service(unit: str) -> None:
    with open(RUN / f"{unit}.starting", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not keeper_of(unit):
            start_keeper(unit)


def start_keeper(unit: str) -> None:
    service = settings(unit, "Service")
    env = {name: value for name, value in os.environ.items() if MACHINE.fullmatch(name)}
    env.update({"HOME": str(ROOT / "home" / service["User"]), "USER": service["User"]})
    keeper = [sys.executable, "-S", "-I", __file__, unit]
    quiet = subprocess.DEVNULL
    with open(RUN / f"{unit}.journal", "a") as journal:
        started = subprocess.Popen(
            keeper, env=env, cwd=ROOT, stdin=quiet, stdout=subprocess.PIPE, stderr=journal, start_new_session=True
        )
    assert started.stdout
    started.stdout.read()


def stop_service(unit: str) -> None:
    kill([pid for pid in [keeper_of(unit)] if pid], signal.SIGTERM)
    while keeper_of(unit):
        time.sleep(0.05)


def keep(unit: str) -> None:
    """Runs a service as KillMode=mixed and Restart=on-failure would."""
    service = settings(unit, "Service")
    command = [word.replace("$$", "$") for word in shlex.split(service["ExecStart"])]
    stops: list[float] = []
    signal.signal(signal.SIGTERM, lambda *_: stops.append(time.monotonic() + float(service["TimeoutStopSec"])))
    with open(RUN / unit, "w") as lock:
        print(os.getpid(), file=lock, flush=True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.dup2(2, 1)
        # A host whose disk has been wiped has gone.
        while not stops and RUN.exists():
            run = secrets.token_hex(16)
            main = subprocess.Popen(command, env={**os.environ, "INVOCATION_ID": run})
            while main.poll() is None and not stops:
                time.sleep(0.1)
            main.terminate()
            while main.poll() is None and time.monotonic() < stops[0]:
                time.sleep(0.05)
            kill(marked(f"INVOCATION_ID={run}"))
            if main.wait() in (0, -signal.SIGTERM) or service.get("Restart") != "on-failure":
                return
            again = time.monotonic() + float(service["RestartSec"])
            while time.monotonic() < again and not stops:
                time.sleep(0.1)


def mount_point(unit: str) -> Path:
    where = Path(settings(unit, "Mount")["Where"])
    if ROOT.resolve() not in where.parents:
        raise Failed(f"{where} is outside the simulated host.")
    return where


def contents(unit: str) -> Path:
    """The folder that stands for a bucket or a disk's file system. It outlives the host."""
    mount, cloud = settings(unit, "Mount"), ROOT.parent.parent
    if mount["Type"] == "gcsfuse":
        if not (cloud / "buckets" / mount["What"]).is_dir():
            raise Failed(f"Error: mountWithArgs: bucket {mount['What']} does not exist")
        folder = re.findall(r"only_dir=([^,]*)", mount["Options"])
        return cloud.joinpath("buckets", mount["What"], *folder)
    for device in (ROOT / "dev/disk/by-id").glob("google-*"):
        found = subprocess.run(["blkid", "-p", "-o", "value", "-s", "UUID", device], capture_output=True, text=True)
        if mount["What"] == f"/dev/disk/by-uuid/{found.stdout.strip()}":
            return device.resolve().parent / found.stdout.strip()
    raise Failed(f"A dependency job for {unit} failed: timed out waiting for {mount['What']}.")


def start_mount(unit: str) -> None:
    where, folder = mount_point(unit), contents(unit)
    if not where.is_symlink():
        folder.mkdir(parents=True, exist_ok=True)
        where.mkdir(parents=True, exist_ok=True)
        where.rmdir()
        where.symlink_to(folder)
    mount = settings(unit, "Mount")
    limit = re.findall(r"rename_dir_limit=(\d+)", mount["Options"]) or ["0"]
    # sandbox/chip/simulated_bucket.py reads this.
    (RUN / unit).write_text(f"{limit[0]} {folder.resolve()}" if mount["Type"] == "gcsfuse" else "")


def stop_mount(unit: str) -> None:
    where = mount_point(unit)
    if where.is_symlink():
        for pid in marked(f"PULUMI_TPU_ROOT={ROOT}"):
            with suppress(OSError):
                if (os.readlink(f"/proc/{pid}/cwd") + "/").startswith(f"{where.resolve()}/"):
                    raise Failed(f"umount: {where}: target is busy.")
        where.unlink()
        where.mkdir()
    (RUN / unit).unlink(missing_ok=True)


def unplug_mount(unit: str) -> None:
    """systemd binds a mount to its device, and stops it when that goes."""
    try:
        contents(unit)
    except Failed:
        mount_point(unit).unlink()
        mount_point(unit).mkdir()
        (RUN / unit).unlink()


if __name__ == "__main__":
    keep(sys.argv[1])
