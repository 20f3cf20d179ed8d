"""From logs to findings, and from findings to what the user reads."""

from __future__ import annotations

import json
import re
from typing import Any, Iterable, Mapping, Sequence

from agent import bundle, output
from agent.failure import UNKNOWN, Finding, StepFailure

LAST_LINES = 12
FEW_LINES = 3
MOST_GROUPS = 4
MOST_SPANS = 12
LONGEST_LINE = 300
# Well below the 64 KiB at which the command provider hangs.
LONGEST_REPORT = 32_000
COLOURS = r"\x1b\[[\d;?]{0,40}[a-zA-Z]"

Commands = Mapping[str, Sequence[str]]
"""For a command that the catalogue gives in general, what to type for each slice of these hosts."""


def last_lines(log: str) -> str:
    """The end of a log, fit to be shown."""
    return "\n".join(output.redact(line)[:LONGEST_LINE] for line in log.strip().splitlines()[-LAST_LINES:])


def read_log(log: str, otherwise: str) -> Finding:
    """The likeliest fault whose words are in the log. It is the one that `explain` puts first of the agent's kinds."""
    text = re.sub(r"\r\n?", "\n", re.sub(COLOURS, "", log))
    noise = [range(*found.span()) for words in bundle.catalog["noise"] for found in re.finditer(words, text)]

    def matches(patterns: Sequence[str]) -> list[re.Match[str]]:
        every = (found for words in patterns for found in re.finditer(words, text, re.IGNORECASE))
        return [found for found in every if not any(found.start() in span for span in noise)]

    for kind, fault in bundle.catalog["faults"].items():
        found = [] if fault.get("harmless") else matches(fault["patterns"])
        if found and not matches(fault.get("unless", ())):
            start, end = min(match.span() for match in found)
            # The line is masked whole and then cut, as half of a secret would not be recognised.
            before = text[:start].rpartition("\n")[2] if text[start] != "\n" else ""
            skipped = max(0, len(output.redact(before)) - LONGEST_LINE // 2)
            line = output.redact(before + text[start:end] + text[end:].partition("\n")[0])[skipped:]
            return Finding(kind, line.strip()[:LONGEST_LINE], last_lines(log))
    return Finding(UNKNOWN, otherwise, last_lines(log))


def name_workers(workers: Iterable[int]) -> str:
    """`worker 2`, or `workers 0-2, 4-63`."""
    ordered = sorted(workers)
    runs: list[list[int]] = []
    for worker in ordered:
        if runs and runs[-1][-1] == worker - 1:
            runs[-1].append(worker)
        else:
            runs.append([worker])
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:MOST_SPANS])
    more = sum(map(len, runs[MOST_SPANS:]))
    return f"worker{'s' if len(ordered) > 1 else ''} {spans}" + (f" and {more} more" if more else "")


def group(findings: Mapping[int, Finding]) -> list[list[int]]:
    """Hosts whose findings differ only in numbers and names. Known faults come first, and then the rarest."""
    groups: dict[tuple[str, str], list[int]] = {}
    for worker, finding in sorted(findings.items()):
        # Of a fault with no name, the last line says most.
        words = finding.evidence + (finding.detail.rpartition("\n")[2] if finding.kind == UNKNOWN else "")
        groups.setdefault((finding.kind, re.sub(r"(?<!\S)\S*\d\S*", "", words)), []).append(worker)
    return sorted(groups.values(), key=lambda workers: (findings[workers[0]].kind == UNKNOWN, len(workers)))


def advice_on(kind: str, worker: int, hosts: int, commands: Commands) -> dict[str, str]:
    """The `cause` and the `fix` of a fault of the catalogue, with the commands for that worker's slice."""
    fault = bundle.catalog["faults"].get(kind)
    if not fault:
        return {}
    fix = fault["fix"]
    for general, own in commands.items():
        fix = fix.replace(general, own[worker * len(own) // hosts])
    return {"cause": fault["cause"], "fix": fix}


def describe(failure: StepFailure, title: str, addresses: Sequence[str], commands: Commands | None = None) -> str:
    """Hosts that are alike share a paragraph, so that any slice fits on a screen."""
    groups = group(failure.findings)
    share = f" on {len(failure.findings)} of {len(addresses)} host{'s' * (len(addresses) > 1)}"
    lines = [f"{title} failed{'' if failure.is_for_all else share}."]
    for workers in groups[:MOST_GROUPS]:
        finding = failure.findings[workers[0]]
        who = name_workers(workers) + (f" ({addresses[workers[0]]})" if len(workers) == 1 else "")
        alike = all(failure.findings[worker].evidence == finding.evidence for worker in workers)
        evidence = " ".join(finding.evidence.splitlines())
        lines.append(f"{who}: {finding.kind}: {evidence}" + ("" if alike else f" [on worker {workers[0]}]"))
        detail = finding.detail.splitlines()
        shown = detail if workers is groups[0] else detail[-FEW_LINES:] if finding.kind == UNKNOWN else []
        lines += [f"  | {line}" for line in shown]
        known = advice_on(finding.kind, workers[0], len(addresses), commands or {})
        advice = [f"  {key.title()}: {words}" for key, words in known.items()] or ["  No known fault matches."]
        lines += [] if advice[0] in lines else advice
    if others := [worker for workers in groups[MOST_GROUPS:] for worker in workers]:
        kinds = ", ".join(dict.fromkeys(failure.findings[worker].kind for worker in others))
        lines.append(f"{name_workers(others)}: failed in other ways ({kinds}); `pulumi-tpu doctor --json` has each")
    if failure.waiting:
        lines.append(f"{name_workers(failure.waiting)}: only waiting")
    return output.harmless("\n".join([*lines, *failure.notes]))


def as_report(failure: StepFailure, title: str, addresses: Sequence[str], commands: Commands) -> dict[str, Any]:
    """The FailureReport of remote/steps.ts. Its lines are cut shorter until all of it fits on one line of JSON."""
    workers = group(failure.findings)[0]
    kind, evidence, _ = failure.findings[workers[0]]
    texts = {"evidence": " ".join(evidence.splitlines()), "diagnosis": describe(failure, title, addresses, commands)}
    texts.update(advice_on(kind, workers[0], len(addresses), commands))
    width = output.LONGEST_LINE
    while True:
        report = {"kind": kind, "hosts": workers, **{key: output.shown(text, width) for key, text in texts.items()}}
        if len(json.dumps(report)) <= LONGEST_REPORT or width == 0:
            return report
        width //= 2
