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
# How long what is left of a slice waits for a recovery to begin. remote/auto-release.ts has these three too.
LOST_SECONDS = 1800
# How long `whenDone` keeps an idle slice whose jobs can never end.
ABANDONED_SECONDS = 3600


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


def is_running(looks: Sequence[Look]) -> bool:
    """Whether anything runs right now. A job that waits for a lost host does not."""
    return any("running" in look["services"].values() or look["inUse"] or look["chipsHeld"] for look in looks)


def is_abandoned(looks: Sequence[Look]) -> bool:
    """Whether `whenDone` waits in vain: a deploy has failed, a destroy has taken the jobs, or one never starts."""
    has_lost_jobs = any(look["hadJobs"] for look in looks) and not any(look["services"] for look in looks)
    return not looks[0]["deployed"] or has_lost_jobs or any(look["stuck"] for look in looks)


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


def longest_stop(looks: Sequence[Look]) -> int:
    return int(max((look["stopSeconds"] for look in looks), default=0))


def is_overdue(args: AutoReleaseArgs, looks: Sequence[Look], now: float) -> bool:
    return now >= end_of(args, longest_stop(looks))


def reason(args: AutoReleaseArgs, looks: Sequence[Look], idle_seconds: float) -> str | None:
    """By the rules that need every host's answer."""
    rules = args["rules"]
    if rules["whenDone"] and have_ended(looks) and not obstacle(looks):
        return "failed" if "failed" in endings(looks).values() else "done"
    # A job that keeps crashing counts as idle, but a run of it that is under way may yet succeed.
    if any(look["onTrial"] for look in looks):
        return None
    if "idleSeconds" in rules and idle_seconds >= rules["idleSeconds"]:
        return "idle"
    return "abandoned" if rules["whenDone"] and idle_seconds >= ABANDONED_SECONDS and is_abandoned(looks) else None
