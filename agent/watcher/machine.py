"""Where a watcher keeps its files, and how it runs a program."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path
from typing import Callable, Mapping, Sequence

HOME = Path("/var/lib/pulumi-tpu-watcher")
INSTALL_SECONDS = 1200
SHOWN_CHARACTERS = 1500


class Failed(Exception):
    def __init__(self, text: str, status: int = 1) -> None:
        super().__init__(text)
        self.status = status


def run(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str] | None = None,
    seconds: int | None = INSTALL_SECONDS,
    is_shown: bool = False,
) -> str:
    """Gives what it prints, unless that is shown on the console."""
    ended = subprocess.run(
        command,
        cwd=folder,
        env=env,
        timeout=seconds,
        errors="replace",
        stdin=subprocess.DEVNULL,
        stdout=None if is_shown else subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    if ended.returncode != 0:
        said = ended.stderr.strip()[-SHOWN_CHARACTERS:]
        raise Failed(f"`{Path(command[0]).name}` ended with status {ended.returncode}: {said}", ended.returncode)
    return ended.stdout or ""


def kept(name: str, make: Callable[[Path], object]) -> Path:
    """A folder that is made once, and again if the power went meanwhile."""
    folder = HOME / name
    if not (folder / ".whole").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        run(["sync", "--file-system", "."], folder)
        (folder / ".whole").touch()
    return folder
