"""Judges each device's figures against those of the others in its slice. Nothing here touches a host."""

from __future__ import annotations

from collections import Counter
from statistics import median_high
from typing import Any, Mapping, NamedTuple

from agent import bundle
from agent.failure import Finding, StepFailure
from agent.steps.types import ChipSpeed, SpeedReport

# A device is slow if even its best round stays under this share of the slice's usual round.
SLOW = 0.75
RATES = {"teraflops": ("multiplies at", "TFLOP/s"), "memory": ("moves memory at", "GB/s")}


class Device(NamedTuple):
    worker: int
    chip: int
    """Its chip's place among those of its host. A chip may have two devices."""
    title: str
    rounds: Mapping[str, list[Any]]


def devices_of(probes: Mapping[int, Any]) -> list[Device]:
    found = []
    for worker, seen in probes.items():
        measured = seen["speed"]["devices"]
        places = [tuple(coords) for coords in seen.get("coords", [[at] for at in range(len(measured))])]
        for place, rounds in zip(places, measured):
            chip = list(dict.fromkeys(places)).index(place)
            where = f" at {','.join(map(str, place))}" if "coords" in seen else ""
            found.append(Device(worker, chip, f"chip {chip}{where}", rounds))
    return found


def judge(probes: Mapping[int, Any]) -> SpeedReport:
    """The figures of a slice whose chips are alike. Any other raises StepFailure."""
    devices, first = devices_of(probes), next(iter(probes.values()))
    faults = [("wrong-chip", wrong(devices, first["speed"]["exact"])), ("slow-chip", slow(devices))]
    findings: dict[int, Finding] = {}
    for worker in probes:
        own = [(kind, evidence) for kind, found in faults for at, evidence in found if at == worker]
        if own:
            findings[worker] = Finding(own[0][0], "; ".join(dict.fromkeys(evidence for _, evidence in own)))
    if findings:
        raise StepFailure(findings)

    report: SpeedReport = {"chips": chips_of(devices)}
    if "allReduce" in first["speed"]:
        report["allReduceGbPerSecond"] = short(min(seen["speed"]["allReduce"] for seen in probes.values()))
    if peak := bundle.catalog["peaks"].get(first.get("kind")):
        report["peak"] = peak
    return report


def wrong(devices: list[Device], exact: str) -> list[tuple[int, str]]:
    """Unlike a time, a result has no noise, so one wrong round is enough. What no chip gets is held against none."""
    results = Counter(result for device in devices for result in device.rounds["results"])
    usual = exact if exact in results else results.most_common(1)[0][0]
    found = []
    for worker, _, title, rounds in devices:
        if times := sum(result != usual for result in rounds["results"]):
            found.append((worker, f"{title} got a matrix product wrong in {times} of {len(rounds['results'])} runs"))
    return found


def slow(devices: list[Device]) -> list[tuple[int, str]]:
    found = []
    usual = {rate: median_high(figure for device in devices for figure in device.rounds[rate]) for rate in RATES}
    for worker, _, title, rounds in devices:
        shortfalls = [
            f"{does} {short(max(rounds[rate])):g} {unit} (the others {short(usual[rate]):g})"
            for rate, (does, unit) in RATES.items()
            if max(rounds[rate]) < SLOW * usual[rate]
        ]
        if shortfalls:
            found.append((worker, f"{title} {' and '.join(shortfalls)}, at best in {len(rounds['memory'])} runs"))
    return found


def chips_of(devices: list[Device]) -> list[ChipSpeed]:
    totals: dict[tuple[int, int], list[float]] = {}
    for worker, chip, _, rounds in devices:
        sums = totals.get((worker, chip), [0, 0])
        totals[worker, chip] = [before + max(rounds[rate]) for before, rate in zip(sums, RATES)]
    return [
        {"worker": worker, "chip": chip, "teraflops": short(teraflops), "memoryGbPerSecond": short(memory)}
        for (worker, chip), (teraflops, memory) in totals.items()
    ]


def describe(report: SpeedReport) -> str:
    def span(key: str, unit: str) -> str:
        figures: Any = report
        rates = [chip[key] for chip in figures["chips"]]
        peak = f" (published peak {figures['peak'][key]:g})" if "peak" in report else ""
        return f"{' to '.join(dict.fromkeys(f'{rate:g}' for rate in (min(rates), max(rates))))} {unit}{peak}"

    links = f"; all-reduce {report['allReduceGbPerSecond']:g} GB/s" if "allReduceGbPerSecond" in report else ""
    return f"each chip: {span('teraflops', 'TFLOP/s')}, memory {span('memoryGbPerSecond', 'GB/s')}{links}"


def short(figure: float) -> float:
    return float(f"{figure:.3g}")
