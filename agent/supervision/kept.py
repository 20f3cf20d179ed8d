"""The copy of a log that outlives its host or its pod. google/kept-logs.ts reads it."""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

NOTE = "[pulumi-tpu "
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
COPY_SECONDS = 5
# Cloud Storage FUSE uploads a whole file at each append, so the copy is in small files.
COPY_FILE_BYTES = 4 * 2**20
MOST_WAITING_BYTES = 32 * 2**20


def note_of(text: str) -> bytes:
    """A line of the runner's own among the program's."""
    return f"{NOTE}{time.strftime(TIME_FORMAT)}] {text}\n".encode()


class KeptCopy:
    """Copies a log to a mount from a thread of its own, so that a slow or broken mount holds up no job."""

    def __init__(self, folder: Path, worker: int) -> None:
        self.folder, self.worker = folder, worker
        self.path: Path | None = None
        self.waiting: deque[bytes] = deque()
        self.waiting_bytes = 0
        self.closing = threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)

    def add(self, data: bytes) -> None:
        if self.waiting_bytes < MOST_WAITING_BYTES:
            self.waiting.append(data)
            self.waiting_bytes += len(data)

    def open(self) -> None:
        """Until the mount is there, nothing may be written in its place."""
        self.thread.start()

    def close(self, seconds: float) -> None:
        self.closing.set()
        if self.thread.is_alive():
            self.thread.join(seconds)

    def _run(self) -> None:
        last = False
        while not last:
            last = self.closing.wait(COPY_SECONDS)
            with suppress(OSError):
                self._flush()

    def _flush(self) -> None:
        count = len(self.waiting)
        if count == 0:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path = self.path or self.folder / time.strftime(f"worker-{self.worker}-%Y%m%dT%H%M%SZ.log", time.gmtime())
        with open(self.path, "ab") as file:
            self.waiting_bytes = 0
            file.writelines(self.waiting.popleft() for _ in range(count))
            if file.tell() >= COPY_FILE_BYTES:
                self.path = None
