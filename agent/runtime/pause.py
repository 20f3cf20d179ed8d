"""Holds a runtime's services back while its next release is proven."""

from __future__ import annotations

import fcntl
from typing import IO, Any

from agent import layout
from agent.failure import HostFailure
from agent.jobs import owners, systemd
from agent.runtime import releases
from agent.steps.types import CheckArgs, Stage
from agent.transport import worker
from agent.transport.relay import Relay
from agent.transport.worker import Host

_held: list[IO[str]] = []


def services(relay: Relay, args: CheckArgs) -> None:
    """They start again when the step ends, however it ends, in whichever release is then in force."""
    if args.get("stage"):
        relay.call("reading the services", refuse_others, args["stage"])
        with relay.off_the_clock():
            relay.call("stopping services", hold, args["stage"]["runtime"])


def affected(runtime: str) -> dict[str, Any]:
    specs = {} if releases.is_in_force(runtime) else layout.records("services")
    return {name: spec for name, spec in specs.items() if spec["job"].get("runtime") == runtime}


def refuse_others(host: Host, stage: Stage) -> None:
    """Two stacks on one slice may give their runtimes the same name."""
    for spec in affected(stage["runtime"]).values() if stage.get("stack") else ():
        mark = owners.read(spec["unit"])
        if mark and mark["stack"] != stage["stack"]:
            raise HostFailure("owner", f'the {mark["title"]} runs in a runtime named "{stage["runtime"]}"')


def hold(host: Host, runtime: str) -> None:
    ours = affected(runtime)
    for name, spec in ours.items():
        # The supervisor waits for this lock, which goes with this process.
        folder = layout.home() / "services" / name
        (folder / "held").unlink(missing_ok=True)
        _held.append((folder / "pause").open("a"))
        fcntl.flock(_held[-1], fcntl.LOCK_EX)
        if host.worker == spec["workers"][0]:
            worker.progress(f'pausing the service "{name}" while the new runtime is proven')
    if ours:
        systemd.control("try-restart", *(spec["unit"] for spec in ours.values()))
