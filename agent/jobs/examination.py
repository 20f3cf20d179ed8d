"""Tells a faulty machine from a faulty program, when a job keeps crashing on one host. The checks are the doctor's."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from agent import bundle
from agent.devices import facts, host_check, verdict
from agent.failure import Finding, HostFailure, StepFailure
from agent.jobs import guard, launch
from agent.jobs.gang import Gang
from agent.runtime import container
from agent.transport.worker import Host

PROBE_SECONDS = 120

Verdict = Mapping[str, Any]
"""The `worker` and the `finding` of a fault. With none, `proven` says whether a sum across the slice has come right."""


def examine(folder: Path, spec: Mapping[str, Any], gang: Gang) -> Verdict:
    """Every host of the service calls this at once, between two runs."""
    bundle.restore(folder / "supervisor.pyz")
    host, runtime = Host(**spec["host"]), spec["job"].get("runtime")
    first: Verdict = gang.agree(look(host, spec), judge_facts) or {}
    if not first.get("mayProbe"):
        return first
    manifest = container.manifest_of(launch.activation(runtime))
    args = {**manifest, "expect": spec["expect"], "runtime": runtime, "readOnly": True, "timeoutSeconds": PROBE_SECONDS}
    try:
        seen = host_check.probe(host, args)
    except HostFailure as failure:
        seen = {"finding": failure.finding}
    return gang.agree(seen, lambda probes: judge_probes(probes, args, host)) or {}


def look(host: Host, spec: Mapping[str, Any]) -> dict[str, Any]:
    """A probe needs the whole slice, and must not take the chips from anything."""
    known, others = facts.read(), set(guard.jobs_at_work(host, False)) - {spec["name"]}
    full = Finding("disk", report) if (report := facts.if_full(known)) else None
    is_whole = len(spec["workers"]) == len(host.addresses) and spec["job"].get("runtime")
    busy = None if others else verdict.holders({0: known}).get(0)
    finding = verdict.judge_hardware(known, spec["expect"]) or full or (busy if is_whole else None)
    return {"finding": finding, "mayProbe": bool(is_whole and not others)}


def first_fault(hosts: Mapping[int, Any]) -> Verdict | None:
    return next(({"worker": at, "finding": one["finding"]} for at, one in hosts.items() if one.get("finding")), None)


def judge_facts(hosts: Mapping[int, Any]) -> Verdict:
    return first_fault(hosts) or {"mayProbe": all(one["mayProbe"] for one in hosts.values())}


def judge_probes(probes: Mapping[int, Any], args: Mapping[str, Any], host: Host) -> Verdict:
    try:
        return first_fault(probes) or {"proven": verdict.judge(probes, args, host.addresses)["proven"]}
    except StepFailure as failure:
        worker, finding = min(failure.findings.items())
        return {"worker": worker, "finding": finding}
