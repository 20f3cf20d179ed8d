"""Runs a framework's probe on one host, as the login user and in the environment that is to be proven."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Mapping

from agent import bundle, layout, shell
from agent.devices import facts, verdict
from agent.diagnosis import last_lines, read_log
from agent.failure import UNKNOWN, HostFailure
from agent.runtime import container
from agent.transport.worker import Host

MARK = "pulumi-tpu-report "


def activation(args: Mapping[str, Any]) -> Path | None:
    if args.get("python"):
        return None
    if args.get("stage"):
        return layout.runtime(args["stage"]["runtime"]) / "staged/activate"
    runtime = layout.runtime(args.get("runtime") or "default")
    in_force = runtime / "current/activate" if args.get("runtime") else layout.home() / "login"
    # After a first deploy that failed its check, what `doctor` is asked about is still only staged.
    scripts = [in_force, *([runtime / "staged/activate"] if args.get("readOnly") else [])]
    found = next((script for script in scripts if script.exists()), None)
    if args.get("runtime") and not found:
        others = ", ".join(sorted(path.name for path in runtime.parent.glob("*"))) or "none"
        raise HostFailure("python-env", f'it has no runtime "{args["runtime"]}"; it has {others}')
    return found


def probe(host: Host, args: Mapping[str, Any]) -> dict[str, Any]:
    """Gives what the probe saw, or how far it came. A host's own fault is raised, to end the others' wait."""
    lock = layout.system(facts.LOCK_FILE)
    was_locked = lock.exists()
    seen, code, log = run_probe(host, args)
    if not was_locked and lock.exists():
        # Ours would keep other users off the chips.
        remove_lock()

    finding = verdict.judge_software(seen, args) or verdict.judge_devices(seen, args)
    if not finding and seen.get("stage") == "done":
        return seen
    if not finding and seen.get("stage") == "detecting" and code is not None:
        finding = verdict.undetected(seen, log)
    ending = "the probe's time ran out" if code is None else f"the probe exited with status {code}"
    finding = verdict.weigh(finding or read_log(log, ending), facts.read(), args, log)
    complains = len(host.addresses) > 1 and verdict.is_complaint(finding)
    # libtpu also reports missing metadata where it goes on without, so in a hang those words blame nobody.
    if complains or (code is None and finding.kind in (UNKNOWN, "metadata")):
        # A Python that never started has told nothing.
        return {"stage": "loading", **seen, "stalled": last_lines(log), "said": finding.kind}
    raise HostFailure(*finding)


def run_probe(host: Host, args: Mapping[str, Any]) -> tuple[dict[str, Any], int | None, str]:
    """All that the probe told, its exit status or None if its time ran out, and the rest of its output."""
    framework, catalog = args["framework"], bundle.catalog["probes"]
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ
    request = {
        "mark": MARK,
        "expect": args["expect"],
        "coordinator": host.addresses[0],
        "port": args["coordinatorPort"],
        "detectsSince": catalog["detectsSince"],
        "processes": len(host.addresses),
        "process": host.worker,
        "timeoutSeconds": args["timeoutSeconds"],
        "packages": catalog["packages"][framework],
        # In a pod the bounds are GKE's own, and no sign of a soft slice.
        "variables": [name for name in catalog["variables"] if not (in_pod and name.endswith("_BOUNDS"))],
    }
    if args.get("speed"):
        request["speed"] = bundle.sources["agent.probes.speed_probe"]
    script = activation(args)
    enter = ["sh", "-c", '. "$0" && exec "$@"', str(script)] if script else []
    # A log folder of ours would be closed to other users.
    quiet = {"TPU_LOG_DIR": "disabled", **({"PYTHONDONTWRITEBYTECODE": "1"} if args.get("readOnly") else {})}
    place = ["env", *(f"{name}={value}" for name, value in {**quiet, **host.env}.items())]
    place += container.entering(script, {**quiet, **host.env})
    sources = [bundle.sources[f"agent.probes.{name}"] for name in ("runner", f"{framework}_probe")]
    command = [*enter, *place, os.path.expanduser(args.get("python") or "python3"), "-c", *sources, json.dumps(request)]

    seen: dict[str, Any] = {}

    def hear(line: bytes) -> None:
        if line.startswith(MARK.encode()):
            seen.update(json.loads(line[len(MARK) :]))

    code, log = shell.run(command, seconds=args["timeoutSeconds"], on_line=hear)
    if script and seen.get("library") and "TPU_LIBRARY_PATH=" in script.read_text():
        # The runtime itself names that libtpu, so it is meant.
        seen["library"] = None
    rest = "\n".join(line for line in log.splitlines() if line.strip() and not line.startswith(MARK))
    return seen, None if code == shell.TIMED_OUT else code, rest


def remove_lock() -> None:
    """Removes libtpu's lock file, unless a process has it or the chips open."""
    lock = layout.system(facts.LOCK_FILE)
    if not facts.holders([*facts.device_nodes(), lock]) and shell.run(["rm", "-f", str(lock)]).code != 0:
        shell.run(["sudo", "-n", "rm", "-f", str(lock)])
