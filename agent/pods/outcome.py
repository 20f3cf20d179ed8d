"""How a pod tells what it found: by its termination message, the only words of a pod that Pulumi shows."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from agent import bundle, output
from agent.devices import verdict
from agent.diagnosis import describe
from agent.failure import Finding, StepFailure

if TYPE_CHECKING:
    from agent.steps.types import DeviceReport

MESSAGE_FILE = "/dev/termination-log"
MOST_BYTES = 4096
MARK = "pulumi-tpu-outcome "


class CheckFailure(Exception):
    """Its message is all that the user reads."""


def leave_message(text: str, is_read: bool = False) -> None:
    """Kubernetes would cut a long one at the front. If the deploy reads the log, the headline is enough."""
    output.say(text)
    lines = output.without_tokens(text).splitlines()
    if is_read:
        log_outcome({"verdict": "\n".join(lines)})
        lines = lines[:1]
    while len("\n".join(lines).encode()) > MOST_BYTES and any(line.startswith("  |") for line in lines):
        lines.remove(next(line for line in lines if line.startswith("  |")))
    write("\n".join(lines).encode()[:MOST_BYTES].decode(errors="ignore"))


def leave_outcome(outcome: dict[str, Any]) -> None:
    if "finding" in outcome:
        kind, evidence, detail = outcome["finding"]
        evidence, detail = output.without_tokens(evidence), output.redact(detail)
        while len(json.dumps([kind, evidence, detail])) > MOST_BYTES - 100:
            evidence, detail = evidence[:300], detail[200:]
        outcome = {"finding": [kind, evidence, detail]}
    write(log_outcome(outcome))


def log_outcome(outcome: dict[str, Any]) -> str:
    line = MARK + json.dumps(outcome)
    print("\n" + line, flush=True)
    return line


def write(message: str) -> None:
    # An image's user may not be allowed to, and then Kubernetes takes the log's end.
    with suppress(OSError), open(MESSAGE_FILE, "w", encoding="utf-8") as file:
        file.write(message)


def read_outcome(text: str) -> Any:
    """The last outcome in a message or a log, if there is one."""
    lines = [line[len(MARK) :] for line in text.splitlines() if line.startswith(MARK)]
    return json.loads(lines[-1]) if lines else None


def explain(headline: str, finding: Finding) -> str:
    fault = bundle.catalog["faults"].get(finding.kind)
    detail = output.redact(finding.detail).splitlines()
    lines = [headline, f"{finding.kind}: {finding.evidence}", *(f"  | {line}" for line in detail)]
    return "\n".join([*lines, *([f"  Cause: {fault['cause']}", f"  Fix: {fault['fix']}"] if fault else [])])


def judge(title: str, pods: Sequence[str], outcomes: Mapping[int, Any], args: Mapping[str, Any]) -> DeviceReport:
    """The report of one slice, from the outcomes by worker. A worker with none was only waiting for the others."""
    findings = {worker: Finding(*outcome["finding"]) for worker, outcome in outcomes.items() if "finding" in outcome}
    try:
        if findings:
            raise StepFailure(findings, [worker for worker in range(len(pods)) if worker not in outcomes])
        return verdict.judge({worker: outcomes[worker]["seen"] for worker in range(len(pods))}, args, pods)
    except StepFailure as failure:
        text = describe(failure, title, [f"pod {pod}" for pod in pods])
        blamed = [pods[worker] for worker in sorted(failure.findings)]
        unnamed = [pod for pod in blamed if pod not in text]
        more = f" and {len(unnamed) - 8} more" if len(unnamed) > 8 else ""
        raise CheckFailure(text + (f"\nPods: {', '.join(unnamed[:8])}{more}" if unnamed else "")) from None


def when_busy(request: Mapping[str, Any], evidence: str) -> DeviceReport:
    if request["whenBusy"] == "fail":
        text = explain(f"{request['title']} could not have the chips.", Finding("tpu-busy", evidence))
        raise CheckFailure(f"{text}\n{verdict.WITHOUT_PROOF}")
    return verdict.unproven(f"The chips are busy: {evidence}")
