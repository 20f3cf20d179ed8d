"""Which processes have the chips open. It needs little of the agent, as it also goes into a slice's start-up script."""

from __future__ import annotations

import glob
import subprocess
from contextlib import suppress
from pathlib import Path

from agent import layout


def device_nodes() -> list[Path]:
    return sorted([*layout.system("/dev").glob("accel[0-9]*"), *layout.system("/dev/vfio").glob("[0-9]*")])


def pids_holding(paths: list[Path]) -> list[int]:
    """Other users' processes are seen only through sudo."""
    links = [word for path in paths for word in ("-o", "-lname", glob.escape(str(path)))][1:]
    find = ["sh", "-c", 'find /proc/[0-9]*/fd -maxdepth 1 "$@" 2>/dev/null; exit 0', "sh", *links]
    for command in (["sudo", "-n", *find], find) if paths else ():
        with suppress(OSError, subprocess.CalledProcessError):
            lines = subprocess.check_output(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL).splitlines()
            return sorted({int(line.split(b"/")[2]) for line in lines if line.startswith(b"/proc/")})
    return []
