"""A service's log: writing it, and reading it as it grows."""

from __future__ import annotations

import os
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO

from agent import shell
from agent.supervision.kept import NOTE, KeptCopy, note_of

LOG_BYTES = 50 * 2**20
OLD_LOGS = 4
FIRST_PHASE = "waiting for mounts and for the device check"
READ_BYTES = 2**20


def files_of(folder: Path) -> list[Path]:
    """The newest first."""
    return [folder / "log", *(folder / f"log.{age + 1}" for age in range(OLD_LOGS))]


class Log:
    """`log`, and before it `log.1` to `log.4`. A full disk loses lines but stops no job."""

    def __init__(self, folder: Path, kept: KeptCopy | None = None) -> None:
        self.paths, self.kept = files_of(folder), kept
        self.mid_line = False

    def write(self, data: bytes) -> None:
        if not data:
            return
        self.mid_line = not data.endswith(b"\n")
        if self.kept:
            self.kept.add(data)
        with suppress(OSError):
            with open(self.paths[0], "ab") as file:
                file.write(data)
                if file.tell() < LOG_BYTES:
                    return
            for newer, older in reversed(list(zip(self.paths, self.paths[1:]))):
                if newer.exists():
                    newer.replace(older)

    def note(self, text: str) -> None:
        self.write(b"\n" * self.mid_line + note_of(text))

    def last_run(self, crashed: bool = False) -> str:
        """The end of what the program printed in its latest run, or in the latest that crashed."""
        with suppress(OSError), open(self.paths[0], "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - shell.KEPT_BYTES))
            runs = file.read().decode(errors="replace").split(f"] {FIRST_PHASE}\n")
            chosen = next((run for run in reversed(runs) if crashed and "] crashed: " in run), runs[-1])
            return "\n".join(line for line in chosen.splitlines() if not line.startswith(NOTE))
        return ""


class Follower:
    """Reads a log as it grows, and goes on to the new file when it is rotated."""

    def __init__(self, folder: Path) -> None:
        self.files = files_of(folder)
        self.ahead: deque[IO[bytes]] = deque()

    def rewind(self, lines: int) -> None:
        """Starts so many lines before the end, which may be in an older file."""
        first = True
        for path in filter(Path.exists, self.files):
            file = open(path, "rb")  # noqa: SIM115 - `read` closes it.
            self.ahead.appendleft(file)
            end = file.seek(0, os.SEEK_END)
            while end > 0:
                start = file.seek(max(0, end - READ_BYTES))
                block = file.read(end - start)
                # The last line's own ending starts no line.
                at, first = len(block) - (first and lines > 0 and block.endswith(b"\n")), False
                while lines > 0 and (at := block.rfind(b"\n", 0, at)) >= 0:
                    lines -= 1
                if lines == 0:
                    file.seek(start + min(at + 1, len(block)))
                    return
                end = start
            file.seek(0)

    def read(self) -> bytes:
        """The next piece, or nothing at the end."""
        last, newer = self.ahead and os.fstat(self.ahead[-1].fileno()), []
        for path in self.files:
            with suppress(FileNotFoundError):
                if last and os.path.samestat(last, path.stat()):
                    break
                newer.append(open(path, "rb"))  # noqa: SIM115 - it is closed below.
        self.ahead.extend(reversed(newer))
        while self.ahead:
            piece = self.ahead[0].read(READ_BYTES)
            if piece or len(self.ahead) == 1:
                return piece
            self.ahead.popleft().close()
        return b""
