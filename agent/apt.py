"""Installing one of the system's packages on a host whose automatic upgrades may be running."""

from __future__ import annotations

import time

from agent import shell
from agent.diagnosis import read_log
from agent.failure import HostFailure
from agent.transport import worker

APT_GET = ["sudo", "-n", "DEBIAN_FRONTEND=noninteractive", "LC_ALL=C", "apt-get", "-qy"]
LOCK_SECONDS = 900


def install(package: str) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    # Another repository of an old image may be broken, which is no reason to stop.
    when_free(["update"], deadline)
    code, log = when_free(["install", package], deadline)
    if code != 0:
        raise HostFailure(*read_log(log, f"apt-get install {package} exited with status {code}"))


def when_free(arguments: list[str], deadline: float) -> shell.Result:
    """apt's own DPkg::Lock::Timeout does not cover the lock that `update` takes."""
    told = False
    while True:
        result = shell.run([*APT_GET, *arguments])
        if result.code == 0 or (finding := read_log(result.printed, "")).kind != "apt":
            return result
        if time.monotonic() > deadline:
            raise HostFailure(*finding)
        if not told:
            worker.progress(f"waiting for apt, which another process has locked, for {LOCK_SECONDS} s at most")
        told = True
        time.sleep(1)
