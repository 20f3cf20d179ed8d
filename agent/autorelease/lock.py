"""Keeps a release from a slice that is in use. Deploys, `run` and `cp` share a lock, and a release needs it alone."""

from __future__ import annotations

import fcntl
import time
from pathlib import Path
from typing import IO

from agent import layout
from agent.failure import Finding, StepFailure

# A release that is only being considered has the lock for a few seconds.
PATIENCE_SECONDS = 30

_shared: list[IO[str]] = []


def path() -> Path:
    """Not in the home folder, as another stack may deploy here as another user."""
    return layout.system("/var/lib/pulumi-tpu/deploys.lock")


def is_held() -> bool:
    with path().open() as file:
        return not layout.try_lock(file)


def share() -> None:
    """For as long as this process lives. A slice that has never had autoRelease has no lock."""
    if not path().exists():
        return
    _shared.append(path().open())
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not layout.try_lock(_shared[-1], fcntl.LOCK_SH):
        if time.monotonic() > deadline:
            raise StepFailure({0: Finding("releasing", "the slice is giving itself back")})
        time.sleep(0.2)
