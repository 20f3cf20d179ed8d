"""The deploy's check, from the command line. It changes nothing on the hosts, and reports a failure as data."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from agent import layout
from agent.devices import facts, verdict
from agent.diagnosis import advice_on, describe
from agent.failure import Finding, StepFailure
from agent.jobs import health
from agent.steps import check
from agent.steps.types import DeviceReport, Examination, PartialCheckArgs
from agent.transport.relay import Relay
from agent.transport.worker import Host


def lead(relay: Relay, given: PartialCheckArgs) -> Examination:
    """With no expectation, only the facts are read."""
    args = {**given, "readOnly": True}
    hosts: dict[int, Any] = {}
    result: Examination = {"findings": [], "waiting": [], "hosts": [], "warnings": []}
    try:
        with relay.alone("chips", check.RIVAL) if (layout.home() / "mutexes/chips").exists() else nullcontext():
            hosts = relay.call("reading the hosts", look, args)
            result["services"] = health.of_slice(host["services"] for host in hosts.values())
            result["leftTo"] = sorted({name for host in hosts.values() for name in host["chip_users"]})
            if args.get("expect") and (devices := examine(relay, args, hosts)):
                result["devices"] = devices
    except StepFailure as failure:
        findings = [as_data(relay, worker, finding) for worker, finding in sorted(failure.findings.items())]
        diagnosis = describe(failure, "The device check", relay.addresses, relay.commands)
        result.update({"findings": findings, "waiting": failure.waiting, "diagnosis": diagnosis})
    known: list[Any] = [{"worker": at, "host": relay.addresses[at], **host["facts"]} for at, host in hosts.items()]
    warnings = result["devices"].get("warnings", []) if "devices" in result else check.warnings_on(hosts)
    return {**result, "hosts": known, "warnings": warnings}


def look(host: Host, args: dict[str, Any]) -> dict[str, Any]:
    """`chip_users` are the services that hold the chips, or may take them at any moment."""
    seen, services = check.look(host, args), health.of_host(host)
    holding = facts.services_holding(seen["facts"]["holders"])
    others = [holder for holder in seen["facts"]["holders"] if holder["pid"] not in holding]
    return {**seen, "services": services, "chip_users": [*holding.values(), *seen["jobs"]], "other_holders": others}


def examine(relay: Relay, args: dict[str, Any], hosts: dict[int, Any]) -> DeviceReport | None:
    """None if the chips are a service's, and nothing is wrong."""
    findings = verdict.holders({worker: {"holders": host["other_holders"]} for worker, host in hosts.items()})
    if not findings and not any(host["chip_users"] for host in hosts.values()):
        return check.prove_groups(relay, args, hosts, check.groups_of(relay, args))[0]
    # The probe would disturb the job, so the facts must do.
    for worker, host in hosts.items():
        full = Finding("disk", host["full"]) if host["full"] else None
        if finding := verdict.judge_hardware(host["facts"], args["expect"]) or full:
            findings[worker] = finding
    if findings:
        raise StepFailure(findings)
    return None


def as_data(relay: Relay, worker: int, finding: Finding) -> Any:
    advice = advice_on(finding.kind, worker, len(relay.hosts), relay.commands)
    return {"worker": worker, **finding._asdict(), **advice}
