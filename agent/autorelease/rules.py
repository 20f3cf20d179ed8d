"""Whether it is time for the slice to go. It only compares what it is given."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from agent.steps.types import AutoReleaseArgs

Look = Mapping[str, Any]
"""What host.look says of one host."""

ENDED = ("done", "failed")
AT_WORK = ("starting", "running", "crashing")
# For the mounts, and for Google's clock not being ours.
MARGIN_SECONDS = 60


def endings(looks: Sequence[Look]) -> dict[str, str]:
    """The services that have ended on all their hosts. One has failed if it has on any, or keeps crashing."""
    looping = {service for look in looks for service in look["looping"]}
    states: dict[str, set[str]] = {}
    for look in looks:
        for service, state in look["services"].items():
            states.setdefault(service, set()).add("failed" if service in looping else state)
    return {name: "failed" if "failed" in seen else "done" for name, seen in states.items() if seen <= {*ENDED}}


def have_ended(looks: Sequence[Look]) -> bool:
    ended = endings(looks)
    return bool(ended) and all(service in ended for look in looks for service in look["services"])


def is_at_work(looks: Sequence[Look]) -> bool:
    stuck = {service for look in looks for service in look["stuck"]}
    states = [state for look in looks for service, state in look["services"].items() if service not in stuck]
    return any(state in AT_WORK for state in states) or any(look["inUse"] or look["chipsHeld"] for look in looks)


def obstacle(looks: Sequence[Look]) -> str | None:
    """What keeps a slice whose jobs have ended."""
    if any(look["inUse"] for look in looks):
        return "a deploy, a `run` or a `cp` is running"
    if any(look["chipsHeld"] for look in looks):
        return "a process holds the chips"
    return None if looks[0]["deployed"] else "the last deploy has not succeeded"


def end_of(args: Mapping[str, Any], stop_seconds: int) -> float:
    """When `afterSeconds` stops the jobs. Google's own limit gives no notice, so they must have stopped by then."""
    notice = stop_seconds + MARGIN_SECONDS
    ends = [one["endsAt"] - (notice if one.get("endsByGoogle") else 0) for one in args["targets"] if "endsAt" in one]
    return float(min(ends, default="inf"))


def reason(args: AutoReleaseArgs, looks: Sequence[Look], idle_seconds: float, now: float) -> str | None:
    rules = args["rules"]
    if rules["whenDone"] and have_ended(looks) and not obstacle(looks):
        return "failed" if "failed" in endings(looks).values() else "done"
    if now >= end_of(args, max(look["stopSeconds"] for look in looks)):
        return "time"
    return "idle" if "idleSeconds" in rules and idle_seconds >= rules["idleSeconds"] else None
