"""Resolves a runtime to exact versions, or its image to a digest, once, on worker 0."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Mapping

from agent import bundle, layout, output
from agent.failure import StepFailure
from agent.runtime import registry, team_lock, uv
from agent.steps.types import LockReport, RuntimeSpec
from agent.transport.relay import Relay
from agent.transport.worker import Host


def lead(relay: Relay, runtime: RuntimeSpec) -> LockReport:
    try:
        return lock_of(relay, runtime)
    except StepFailure as failure:
        failure.is_for_all = True
        raise


def lock_of(relay: Relay, runtime: RuntimeSpec) -> LockReport:
    """`previous` is this step's last report, if there was one."""
    if runtime.get("image"):
        output.say(f"pulling {runtime['image']}")
        return {"lock": relay.call("pulling the image", registry.fetch, runtime["image"], [0])[0]}
    if not runtime.get("resolved"):
        output.say(f"resolving {runtime['requirements'][0]} for Python {runtime['python']}")
    lock = relay.call("resolving", resolve, runtime, [0])[0]
    report: LockReport = {"lock": lock, "python": runtime["python"]}
    return {**report, "upgrade": runtime["upgrade"]} if "upgrade" in runtime else report


def resolve(host: Host, runtime: Mapping[str, Any]) -> str:
    """The lock is kept, so that going back to a runtime finds its environment still installed."""
    name = layout.digest({key: value for key, value in runtime.items() if key not in ("env", "previous", "resolved")})
    lock = layout.home() / "locks" / f"{name}.txt"
    with layout.mutex(f"lock-{name}"):
        if not lock.exists():
            own, constraints = team_lock.requirements_of(runtime), runtime.get("team", {}).get("constraints", [])
            pins = runtime.get("resolved") or compile_pins(lock, runtime, own, constraints)
            layout.write(lock, team_lock.with_hashes(pins, [*own, *constraints]))
    return lock.read_text()


def compile_pins(lock: Path, runtime: Mapping[str, Any], own: list[str], constraints: list[str]) -> str:
    wanted, limits, partial = (lock.with_suffix(suffix) for suffix in (".in", ".constraints", ".partial"))
    layout.write(wanted, "".join(f"{requirement}\n" for requirement in [*runtime["requirements"], *own]))
    # uv keeps the versions that it finds in its output file wherever they still fit.
    layout.write(partial, pins := pins_to_keep(runtime))
    options = [*bundle.catalog["uv"]["compile"], "--python-version", runtime["python"]]
    options += [] if pins else ["--upgrade"]
    if constraints:
        layout.write(limits, "\n".join(constraints))
        options += ["--constraints", str(limits)]
    if runtime.get("asOf"):
        options += ["--exclude-newer", runtime["asOf"], *bundle.catalog["uv"]["undated"]]
    uv.run("uv pip compile", [*options, str(wanted), "--output-file", str(partial)], runtime)
    compiled = partial.read_text()
    partial.unlink()
    return compiled


def pins_to_keep(runtime: Mapping[str, Any]) -> str:
    """None if `upgrade` has a new value."""
    previous = runtime.get("previous") or {}
    if runtime.get("upgrade") not in (None, previous.get("upgrade")):
        return ""
    return "".join(f"{pin}\n" for pin in re.findall(r"^[\w.-]+==[^\s;]+", previous.get("lock", ""), re.MULTILINE))
