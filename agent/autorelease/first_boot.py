"""The start-up script of a slice that a deploy may never reach. It starts the daemon, and then the user's script.

google/slices/first-boot.ts writes the metadata that it reads.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent import bundle, layout, metadata
from agent.autorelease import daemon, lock, machine, witness
from agent.devices import holders

OWN = "instance/attributes/"
LIMITS = OWN + "pulumi-tpu-limits"
SIGNATURE = "# Written by pulumi-tpu."
START = "from agent.autorelease.first_boot import run\nrun()\n"
UNIT_TEXT = f"""{SIGNATURE} A deploy may replace it.

[Unit]
Description=pulumi-tpu limits from the first boot
StartLimitIntervalSec=0

[Service]
User=root
EnvironmentFile=-/etc/environment
ExecStart="%s" "%s"
Restart=on-failure
RestartSec=5
TimeoutStopSec=5
LimitNOFILE=65536
"""


def folder() -> Path:
    return lock.path().parent


def main() -> None:
    try:
        start_daemon()
    finally:
        for script in users_scripts():
            run_script(script)


def start_daemon() -> None:
    """The unit is not enabled, so only this script starts it. One that a deploy has written is left alone."""
    program, unit = folder() / "first-boot.pyz", layout.system(machine.UNITS) / daemon.UNIT
    text = UNIT_TEXT % (sys.executable, program)
    if not program.exists():
        folder().mkdir(parents=True, exist_ok=True)
        lock.path().touch()
        # The program's own time is that of the first boot.
        bundle.write_program(program, START)
    unit.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), unit.open("x") as file:
        file.write(text)
    if unit.read_text() == text:
        machine.ask("systemctl", "daemon-reload", seconds=None)
        machine.ask("systemctl", "start", daemon.UNIT, seconds=None)


def users_scripts() -> list[bytes]:
    """What Google would have run in this script's place: the slice's own, or if it has none, the project's."""
    # A deploy that takes the slice moves the user's script back to its usual key, which may have happened by now.
    own = metadata.read(OWN + "pulumi-tpu-startup-script") or metadata.read(OWN + "startup-script")
    if own and not own.startswith(f"#!/bin/sh\n{SIGNATURE}"):
        return [own.encode()]
    if metadata.read(OWN + "startup-script-url"):
        return []
    url, script = (metadata.read(f"project/attributes/startup-script{end}") for end in ("-url", ""))
    return [*([download(url.strip())] if url else []), *([script.encode()] if script else [])]


def download(url: str) -> bytes:
    request = urllib.request.Request(url.replace("gs://", "https://storage.googleapis.com/", 1))
    token = request.host.endswith("storage.googleapis.com") and metadata.read("instance/service-accounts/default/token")
    if token and request.type == "https":
        request.add_header("Authorization", f"Bearer {json.loads(token)['access_token']}")
    with urllib.request.urlopen(request, timeout=60) as answer:
        return bytes(answer.read())


def run_script(script: bytes) -> None:
    """As Google's runner does it, so that a script needs no first line that names its shell."""
    with tempfile.TemporaryDirectory() as place:
        path = Path(place) / "startup-script"
        path.write_bytes(script.lstrip())
        path.chmod(0o700)
        subprocess.run(["/bin/bash", "-c", '"$0"', path], check=False)


def run() -> None:
    booted_at = (folder() / "first-boot.pyz").stat().st_mtime
    host = {"worker": int(metadata.read(OWN + "agent-worker-number") or 0), "addresses": metadata.workers()}

    def read_spec() -> Any:
        limits = metadata.read(LIMITS)
        return limits and {**spec_of(json.loads(limits), booted_at), "host": host}

    def power_off() -> None:
        if (read_spec() or {}).get("untaken"):
            machine.ask("poweroff")

    daemon.run(read_spec, {"look": look, "power-off": power_off})


def spec_of(limits: Any, booted_at: float) -> dict[str, Any]:
    """A deploy that is waiting for the slice has `bootSeconds` to reach it, so it is never idle before."""
    target, rules = dict(limits["target"]), {"whenDone": False, **limits.get("rules", {})}
    if "afterSeconds" in rules:
        target["endsAt"] = booted_at + rules["afterSeconds"]
    idles = [max(rules["idleSeconds"], limits["bootSeconds"])] if "idleSeconds" in rules else []
    if "spare" in limits and booted_at >= limits["spare"]["from"]:
        idles.append(limits["spare"]["seconds"])
    if idles:
        rules["idleSeconds"] = min(idles)
    untaken = not limits.get("isTaken")
    powers_off = untaken and witness.is_group(target)
    return {"rules": rules, "targets": [target], "token": target["claim"], "untaken": untaken, "powersOff": powers_off}


def look() -> dict[str, Any]:
    """The user's own start-up script may have put the chips to work, and any service counts as running."""
    nothing = {"runs": {}, "stuck": [], "looping": [], "onTrial": False, "hadJobs": False, "deployed": False}
    return {
        **nothing,
        "services": dict.fromkeys(machine.service_units(), "running"),
        "chipsHeld": bool(holders.pids_holding(holders.device_nodes())),
        "inUse": lock.is_held(),
        "hasLogin": machine.has_login(),
        "stopSeconds": 0,
    }
