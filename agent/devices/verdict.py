"""Judges what the probes saw. Nothing here touches a host."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Mapping, Sequence

from agent import bundle, output
from agent.devices import speed
from agent.diagnosis import last_lines
from agent.failure import UNKNOWN, Finding, StepFailure
from agent.steps.types import DeviceReport, HostReport

# A probe's stages in order, the fault of a host that is left behind in each, and what it was doing.
STAGES = {
    "loading": ("partial-launch", "was still loading"),
    "detecting": ("cluster-detection", "was still asking the metadata server about the slice"),
    "dialing": ("inter-host-network", "could not reach the coordinator at {coordinator}"),
    "joining": ("partial-launch", "was still joining the other hosts"),
    "opening": ("partial-launch", "was still opening the chips"),
    "adding": ("partial-launch", "had not finished the sum"),
    "measuring": ("slow-chip", "had not finished measuring its chips"),
    "done": ("", ""),
}
BOUNDS = "^TPU_.*(BOUNDS|VISIBLE)"
MISSED_LIBRARY = r"(?:Could not (?:dlopen|load dynamic) library '|\b(?=\S+: cannot open shared object))(lib[\w.+-]+)"
WITHOUT_PROOF = 'To deploy without the proof, set verify.whenBusy to "skip".'


def unproven(reason: str) -> DeviceReport:
    return {"proven": False, "reason": reason, "hosts": []}


def holders(facts: Mapping[int, Any]) -> dict[int, Finding]:
    """A finding for each host whose chips are held."""
    return {
        worker: Finding("tpu-busy", "pid {pid} of user {user} holds the chips ({command})".format(**host["holders"][0]))
        for worker, host in facts.items()
        if host["holders"]
    }


def is_complaint(finding: Finding) -> bool:
    """Whether this is what a healthy host says when another one lets it down."""
    return bool(bundle.catalog["faults"].get(finding.kind, {}).get("secondhand"))


def judge_software(seen: Mapping[str, Any], args: Mapping[str, Any]) -> Finding | None:
    """What is wrong with a host's packages. They are known before the framework loads, so they explain its crash."""
    pins = args.get("versions", {}) if "versions" in seen else {}
    for name, pinned in pins.items():
        found = seen["versions"].get(name)
        if (found or "").split("+")[0] != pinned.split("+")[0]:
            has = f"{name} {found}" if found else f"no {name}"
            return Finding("version-skew", f"it has {has}, not the pinned {pinned}")
    if "libtpu" in pins and seen.get("library"):
        return Finding(
            "version-skew",
            f"TPU_LIBRARY_PATH={output.redact(seen['library'])} beats the pinned libtpu {pins['libtpu']}",
        )
    return None


def judge_devices(seen: Mapping[str, Any], args: Mapping[str, Any]) -> Finding | None:
    """What is wrong with one host's devices, whatever the others saw."""
    expect, framework = args["expect"], args["framework"]
    if "platform" not in seen:
        return None
    if seen["platform"] != expect["platform"]:
        wanted = expect["platform"].upper()
        unusable = seen.get("listed", []).count(f"XLA_{wanted}")
        how = f"it lists {unusable} XLA_{wanted} but no {wanted}" if unusable else f"it found no {wanted}"
        cause = among(seen, "JAX_PLATFORM|PJRT|CUDA")
        if wanted == "TPU" and "libtpu" not in seen["versions"]:
            cause += ", and its environment has no libtpu"
        return Finding("cpu-fallback", f"{framework} fell back to {seen['platform'].upper()}: {how}{cause}")
    if expect.get("kinds") and seen.get("kind", expect["kinds"][0]) not in expect["kinds"]:
        return Finding("shape-math", f"its devices are {seen['kind']}, not {expect['kinds'][0]}")
    if seen["local"] != expect["local"]:
        return miscount(seen, f"{framework} sees {seen['local']} local devices, not {expect['local']}")
    return None


def among(seen: Mapping[str, Any], names: str) -> str:
    """`, with NAME=value` for the probe's variables that match."""
    found = [
        f"{name}={output.redact(value)}" for name, value in seen.get("variables", {}).items() if re.search(names, name)
    ]
    return f", with {' '.join(found)}" if found else ""


def undetected(seen: Mapping[str, Any], log: str) -> Finding:
    """JAX raised before it knew its coordinator. Without libtpu, it looks for no TPU cluster."""
    detail = last_lines(log)
    said = detail.rpartition("\n")[2].rstrip(".")
    evidence = f"jax.distributed.initialize() failed ({said}){among(seen, 'SKIP_MDS|COORDINATOR')}"
    if "libtpu" not in seen["versions"] and not seen.get("library"):
        return Finding("cpu-fallback", f"{evidence}, and its environment has no libtpu", detail)
    return Finding("cluster-detection", evidence, detail)


def miscount(seen: Mapping[str, Any], evidence: str) -> Finding:
    bounds = among(seen, BOUNDS)
    return Finding("soft-slice" if bounds else "shape-math", evidence + bounds + among(seen, "CUDA"))


def judge_hardware(facts: Mapping[str, Any], expect: Mapping[str, Any]) -> Finding | None:
    """What a host's facts say by themselves about its chips."""
    chips, wanted = facts["chips"], expect.get("chips") or 0
    if 0 < chips < wanted:
        return Finding("missing-chip", f"it has {chips} of {wanted} chips on its PCI bus")
    if wanted and facts["deviceNodes"] < chips:
        return Finding("wrong-image", f"it has {chips} chips but {facts['deviceNodes'] or 'no'} device nodes for them")
    if wanted and facts["closedNode"]:
        return Finding("device-open", facts["closedNode"])
    return None


def weigh(finding: Finding, facts: Mapping[str, Any], args: Mapping[str, Any], log: str = "") -> Finding:
    """One message has many causes, so the host's facts outrank it."""
    expect = args["expect"]
    if expect["platform"] == "gpu":
        finding = weigh_gpu(finding, facts, log)
    elif facts["holders"]:
        return holders({0: facts})[0]
    elif expect.get("chips") and facts["chips"] == 0:
        kind = "cpu-fallback" if finding.kind in ("wrong-image", "tf-build", "cluster-detection") else finding.kind
        finding = Finding(kind, f"{finding.evidence}, and the host has no TPU on its PCI bus", finding.detail)
    elif hardware := judge_hardware(facts, expect):
        return hardware._replace(evidence=f"{hardware.evidence}; {finding.evidence}")
    elif facts["closedLock"] and finding.kind not in ("version-skew", "python-env"):
        return Finding("stale-lock", f"{facts['closedLock']}, and no process holds it")
    elif finding.kind in ("wrong-image", "cuda-mismatch", "no-gpu") and facts["deviceNodes"]:
        # The TPU's driver is there, so these words mean something else.
        finding = finding._replace(kind=UNKNOWN)
    if finding.kind == UNKNOWN:
        return finding._replace(detail=f"{summary(facts)}\n{finding.detail}")
    return finding


def weigh_gpu(finding: Finding, facts: Mapping[str, Any], log: str) -> Finding:
    if finding.kind not in ("cpu-fallback", "cuda-mismatch"):
        return finding
    if facts["gpus"] == 0:
        return Finding("no-gpu", f"{finding.evidence}, and the machine has no /dev/nvidia0")
    # TensorRT is optional, and TensorFlow misses it on healthy machines too.
    missed = [name for name in dict.fromkeys(re.findall(MISSED_LIBRARY, log)) if "nvinfer" not in name]
    if missed:
        return Finding("cuda-mismatch", f"{', '.join(missed)} could not be loaded; {finding.evidence}")
    return Finding("cuda-mismatch", finding.evidence, last_lines(log))


def summary(facts: Mapping[str, Any]) -> str:
    chips = f"{facts['chips']} chips, {facts['deviceNodes']} device nodes, no holder"
    devices = f"{facts['gpus']} GPUs" if facts["gpus"] else chips
    return f"{devices}, {facts['freeBytes'] / 2**30:.0f} GiB free"


def judge_stalls(probes: Mapping[int, Any], args: Mapping[str, Any]) -> None:
    """In a hang the healthy hosts complain and the broken one is silent. So those that came least far are blamed."""
    stalled = {worker: seen for worker, seen in probes.items() if "stalled" in seen}
    if not stalled:
        return
    stage = min((seen["stage"] for seen in stalled.values()), key=list(STAGES).index)
    behind = {worker: seen for worker, seen in stalled.items() if seen["stage"] == stage}
    kind, doing = STAGES[stage]

    def finding(seen: Mapping[str, Any]) -> Finding:
        evidence = f"{args['framework']} {doing.format(**seen)}"
        if stage in ("detecting", "dialing"):
            return Finding(kind, evidence + among(seen, "JAX_COORDINATOR"), seen["stalled"])
        if len(behind) < len(probes):
            return Finding(kind, evidence, seen["stalled"])
        # No host stands out, which leaves their words and their variables.
        bounds, slices = among(seen, BOUNDS), among(seen, "MEGASCALE")
        guess = "soft-slice" if bounds else "multislice" if slices else "timeout"
        by_variables = guess if stage in ("opening", "adding") else "timeout"
        named = seen["said"] if seen["said"] != UNKNOWN else by_variables
        return Finding(named, f"{evidence} when its time ran out{bounds}{slices}", seen["stalled"])

    raise StepFailure({worker: finding(seen) for worker, seen in behind.items()}, sorted(set(probes) - set(behind)))


def judge(probes: Mapping[int, Any], args: Mapping[str, Any], addresses: Sequence[str]) -> DeviceReport:
    """The report of a proven slice. Anything less raises StepFailure."""
    wanted = args["expect"]["global"]
    usual = dict(Counter(tuple(seen.get("versions", {}).items()) for seen in probes.values()).most_common(1)[0][0])

    def own_fault(seen: Mapping[str, Any]) -> Finding | None:
        return judge_software(seen, args) or judge_devices(seen, args)

    def odd_version(seen: Mapping[str, Any]) -> Finding | None:
        for name in {**usual, **seen["versions"]} if usual and "versions" in seen else ():
            if (found := seen["versions"].get(name)) != usual.get(name):
                evidence = f"it has {name} {found or 'missing'}; the others have {usual.get(name, 'none')}"
                return Finding("version-skew", evidence)
        return None

    def wrong_total(seen: Mapping[str, Any]) -> Finding | None:
        if seen.get("global", wanted) == wanted:
            return None
        evidence = f"{args['framework']} sees {seen['global']} devices in all, not {wanted}"
        slices = among(seen, "MEGASCALE")
        apart = slices or args["expect"].get("slices", 1) > 1
        return Finding("multislice", evidence + slices) if apart else miscount(seen, evidence)

    def wrong_sum(seen: Mapping[str, Any]) -> Finding | None:
        right = seen.get("sum") == wanted * (wanted + 1) // 2
        return (
            None if right else Finding("wrong-sum", f"1 + ... + {wanted} across the devices came to {seen.get('sum')}")
        )

    for test in (own_fault, odd_version, wrong_total, wrong_sum):
        if test is wrong_sum:
            judge_stalls(probes, args)
        findings = {worker: finding for worker, seen in probes.items() if (finding := test(seen))}
        if findings:
            raise StepFailure(findings)
    first = next(iter(probes.values()))
    hosts = [host_report(worker, addresses[worker], seen) for worker, seen in probes.items()]
    measured: Any = {key: first[key] for key in ("platform", "kind", "global", "local", "versions") if key in first}
    report: DeviceReport = {"proven": True, "hosts": hosts}
    report.update(measured)
    if "speed" in first:
        report["speed"] = speed.judge(probes)
    # With no pin to beat, another libtpu may be meant. But then the version in the report is not the one that ran.
    others = {seen["library"] for seen in probes.values() if seen.get("library") and "libtpu" in seen["versions"]}
    warnings = [f"TPU_LIBRARY_PATH={path} was loaded in place of the environment's libtpu." for path in sorted(others)]
    return {**report, "warnings": warnings} if warnings else report


def host_report(worker: int, address: str, seen: Mapping[str, Any]) -> HostReport:
    report: HostReport = {"worker": worker, "host": address, "local": seen["local"], "global": seen["global"]}
    return {**report, "position": ",".join(map(str, min(seen["coords"])))} if "coords" in seen else report
