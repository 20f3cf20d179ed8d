"""Proves the devices on all hosts together and, for a staged runtime, then puts it in force."""

from __future__ import annotations

import time
from typing import Any, Mapping, Sequence

from agent import bundle, layout, output
from agent.devices import facts, host_check, speed, verdict
from agent.diagnosis import group, name_workers
from agent.failure import Finding, StepFailure
from agent.jobs import guard
from agent.runtime import container, pause, releases, tidy
from agent.steps.types import CheckArgs, DeviceReport
from agent.transport.relay import Relay
from agent.transport.worker import Host

# Probes are ended this long before the step is, so that each can say how far it came.
REPORTING_SECONDS = 5
RIVAL = "another device check"


def lead(relay: Relay, args: CheckArgs) -> DeviceReport:
    # Two checks of one slice would each find the other holding the chips.
    with relay.alone("chips", RIVAL):
        pause.services(relay, args)
        if args["enabled"]:
            report, take_over = prove(relay, args)
        else:
            report, take_over = verdict.unproven("The check is turned off."), True
        if args.get("stage") and take_over:
            proof = report if report["proven"] else None
            relay.call("activating", tidy.activate_and_tidy, {**args["stage"], "proof": proof})
        return report


def prove(relay: Relay, args: CheckArgs) -> tuple[DeviceReport, bool]:
    """The report, and whether a staged runtime may take over."""
    hosts = relay.call("reading the hosts", look, args)
    busy = busy_among(hosts)
    if not busy:
        return prove_groups(relay, args, hosts, groups_of(relay, args))[0], True
    # Going back to what is already in force and proven must not need the chips that a job is using.
    if all(host["proof"] and host["proof"]["global"] == args["expect"]["global"] for host in hosts.values()):
        return with_speed_note(hosts[0]["proof"], args, "the chips are in use"), True
    return when_busy(busy, args), not any(host["has_current"] for host in hosts.values())


def busy_among(hosts: Mapping[int, Any]) -> dict[int, Finding]:
    """A job that has yet to take the chips would crash if it found the probe on them."""
    words = 'the job "{}" is running, and may take the chips at any moment. If it never does, give it background: true'
    kept = {
        worker: Finding("tpu-busy", words.format(host["jobs"][0])) for worker, host in hosts.items() if host["jobs"]
    }
    return {**kept, **verdict.holders({worker: host["facts"] for worker, host in hosts.items()})}


def when_busy(busy: dict[int, Finding], args: Mapping[str, Any]) -> DeviceReport:
    if args["whenBusy"] == "fail":
        failure = StepFailure(busy)
        failure.notes.append(verdict.WITHOUT_PROOF)
        raise failure
    return verdict.unproven(f"The chips are busy on {name_workers(busy)}: {next(iter(busy.values())).evidence}.")


def groups_of(relay: Relay, args: Mapping[str, Any]) -> list[list[int]]:
    """Machines that are each to see only their own devices start apart, and any others together."""
    workers = list(range(len(relay.hosts)))
    return [[worker] for worker in workers] if args["expect"]["global"] == args["expect"]["local"] else [workers]


def prove_groups(
    relay: Relay, args: Mapping[str, Any], hosts: Mapping[int, Any], groups: Sequence[Sequence[int]]
) -> list[DeviceReport]:
    """Starts the probe on all hosts at once, each with its group. Gives a report for each of `args.groups`, or one."""
    full = {worker: Finding("disk", host["full"]) for worker, host in hosts.items() if host["full"]}
    if full:
        raise StepFailure(full)
    args = with_pins(args, hosts)
    output.say(f"starting {args['framework']} on {name_workers(hosts)}")
    seconds = max(1, relay.deadline - time.monotonic() - REPORTING_SECONDS)
    probes = relay.call("probing", probe_in_group, {**args, "timeoutSeconds": seconds, "groups": groups})

    reports, findings, waiting = [], {}, []
    for members in args.get("groups") or [list(probes)]:
        try:
            reports.append(verdict.judge({worker: probes[worker] for worker in members}, args, relay.addresses))
        except StepFailure as failure:
            findings.update(failure.findings)
            waiting += failure.waiting
    if findings:
        raise StepFailure(findings, waiting)
    first, times = reports[0], f"{len(reports)} groups of " if len(reports) > 1 else ""
    kind = first.get("kind", first["platform"].upper())
    output.say(f"proven: {times}{first['global']} x {kind}, {first['local']} on each host")
    for report in reports:
        if "speed" in report:
            output.say(speed.describe(report["speed"]))
    reports = [with_speed_note(report, args, "only JAX can measure it") for report in reports]
    warnings = warnings_on(hosts)
    return [{**report, "warnings": report.get("warnings", []) + warnings} if warnings else report for report in reports]


def with_speed_note(report: DeviceReport, args: Mapping[str, Any], why: str) -> DeviceReport:
    if not args.get("speed") or "speed" in report:
        return report
    return {**report, "warnings": [*report.get("warnings", []), f"The speed was not measured, as {why}."]}


def with_pins(args: Mapping[str, Any], hosts: Mapping[int, Any]) -> dict[str, Any]:
    """A runtime that is in force is held to the versions that it was installed with."""
    manifest = next((host["manifest"] for host in hosts.values() if host["manifest"]), None)
    if manifest and not args.get("stage") and args.get("framework") in (None, manifest["framework"]):
        return {**args, **manifest}
    return {**args, "framework": args.get("framework") or "jax"}


def warnings_on(hosts: Mapping[int, Any]) -> list[str]:
    """What fails no check, but will trouble a job."""

    def notes(known: Mapping[str, Any]) -> list[Finding]:
        overrides = [
            f"~/{name} sets TPU_LIBRARY_PATH, which beats the pinned libtpu" for name in known["libraryPathSetIn"]
        ]
        logs = [Finding("log-dir", known["closedLogs"])] if known["closedLogs"] else []
        slow = [Finding("hugepages", "transparent hugepages are off")] if known["lacksHugepages"] else []
        return logs + slow + [Finding("version-skew", evidence) for evidence in overrides]

    lines = []
    for kind in ("log-dir", "hugepages", "version-skew"):
        found = {worker: note for worker, host in hosts.items() for note in notes(host["facts"]) if note.kind == kind}
        fix = bundle.catalog["faults"][kind]["fix"]
        lines += [f"{name_workers(workers)}: {kind}: {found[workers[0]].evidence}. {fix}" for workers in group(found)]
    return lines


def look(host: Host, args: Mapping[str, Any]) -> dict[str, Any]:
    name = args["stage"]["runtime"] if args.get("stage") else None
    # A holder's command line is shown, and a service's may have a secret in it.
    output.hide(secret for spec in layout.records("services").values() for secret in spec.get("secrets", []))
    known, script = facts.read(), host_check.activation(args)
    if known["closedLock"] and not known["holders"] and not args.get("readOnly"):
        host_check.remove_lock()
    return {
        "facts": known,
        # Those of the staged runtime have been paused for this proof.
        "jobs": [job for job in guard.jobs_at_work(host, False) if not (name and job in pause.affected(name))],
        "full": facts.if_full(known),
        "manifest": container.manifest_of(script),
        "proof": name and releases.earlier_proof(name),
        "has_current": name and (layout.runtime(name) / "current").exists(),
    }


def probe_in_group(host: Host, args: Mapping[str, Any]) -> dict[str, Any]:
    members = next(members for members in args["groups"] if host.worker in members)
    addresses = [host.addresses[worker] for worker in members]
    return host_check.probe(Host(members.index(host.worker), addresses, host.env), args)
