"""One host's part in keeping a service: its unit, its supervisor and its files."""

from __future__ import annotations

import getpass
import json
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping

from agent import bundle, google, layout, output, program, shell
from agent.autorelease import rules
from agent.failure import HostFailure
from agent.jobs import health, launch, owners, systemd
from agent.runtime import container, tidy
from agent.steps.types import AdoptArgs, ServiceArgs
from agent.transport import worker
from agent.transport.worker import Host

# Above the ports of JAX and libtpu, and below those that the kernel hands out.
PORTS = range(8700, 8800)
# What a deploy can change in a spec with no restart.
LIMITS = ("maxRestarts", "restartExitCodes", "timeLimitSeconds", "progress")
SETTINGS = (*LIMITS, "background", "turn", "expect", "listed", "publish", "log", "run", "secrets")
START = """import os, pathlib, sys
from agent.jobs.supervisor import Supervisor
os._exit(Supervisor(pathlib.Path(sys.argv[0]).parent).run())
"""


def folder_of(name: str) -> Path:
    return layout.home() / "services" / name


def unit_of(name: str) -> str:
    return f"pulumi-tpu-{name}.service"


def unit_text(name: str, stop_seconds: int) -> str:
    """Nothing that the user typed is in it: that is in spec.json, which only the login user can read."""
    mounts = [mount["unit"] for mount in layout.records("mounts").values()]
    return systemd.render(
        {
            "Unit": {
                "Description": f"pulumi-tpu service {name}",
                "Wants": "network-online.target",
                "After": " ".join(["network-online.target", "docker.service", *mounts]),
                "StartLimitIntervalSec": 0,
            },
            "Service": {
                "User": getpass.getuser(),
                # Google's images keep the TPU's variables there, and a login reads it too.
                "EnvironmentFile": "-/etc/environment",
                "ExecStart": " ".join(map(systemd.word, [sys.executable, "-I", folder_of(name) / "supervisor.pyz"])),
                "Restart": "on-failure",
                "RestartSec": health.FIRST_DELAY_SECONDS,
                # The supervisor exits so after SIGTERM. If that did not come from systemd, the job must start again.
                "SuccessExitStatus": program.TERMINATED,
                "RestartForceExitStatus": program.TERMINATED,
                # By default systemd answers the kernel's kill with a stop, which the supervisor would not count.
                "OOMPolicy": "continue",
                # The supervisor passes the signal on, and must live to see the program out.
                "KillMode": "mixed",
                "TimeoutStopSec": stop_seconds + 15,
                "LimitNOFILE": 1_048_576,
                "LimitMEMLOCK": "infinity",
                "TasksMax": "infinity",
            },
            **systemd.WANTED,
        }
    )


def survey(host: Host, args: ServiceArgs) -> dict[str, Any]:
    """What is installed under this name. What could keep the new job from starting is found before the old stops."""
    name, owner, unit = args["name"], args["owner"], unit_of(args["name"])
    installed, mark = systemd.path_of(unit).exists(), owners.read(unit)
    if host.worker in args["workers"]:
        launch.prepare(host, args["job"])
        if "logDirectory" in args["job"]:
            require_mount(args["job"]["logDirectory"])
        require_time_to_run(name, args["stopSeconds"])
    elif not owners.may_take(owner, name, mark, name):
        installed = False
    if installed:
        adopt(host, args)
    spec = layout.records("services").get(name) if installed else None
    found = {"digest": spec["digest"] if spec else "unknown" if installed else None}
    if spec and folder_named(spec["job"]) == folder_named(args["job"]):
        found["directory"] = spec["job"].get("directory")
    return found


def require_mount(directory: str) -> None:
    path = layout.place(directory).resolve()
    mounts = [Path(mount["where"]).resolve() for mount in layout.records("mounts").values()]
    if not any(where in (path, *path.parents) and os.access(where, os.W_OK) for where in mounts):
        raise HostFailure("job-setup", f"logDirectory {output.redact(directory)} is not on a mount that can be written")


def require_time_to_run(name: str, stop_seconds: int) -> None:
    """Jobs are stopped their `stopSeconds` before Google's own limit, so a longer one could end the slice at once."""
    limits = layout.read_record(layout.home() / "auto-release/spec.json")
    before = layout.records("services").get(name, {}).get("stopSeconds", 0)
    if limits and stop_seconds > before and rules.end_of(limits, stop_seconds) <= time.time() < rules.end_of(limits, 0):
        raise HostFailure(
            "release-at-once", f"stopSeconds {stop_seconds} is more than the time that the slice has left"
        )


def why_unlogged(host: Host, log: Mapping[str, Any]) -> str | None:
    """Why this host cannot write a job's success to Cloud Logging, if it cannot."""
    try:
        google.log(log, {}, dry_run=True)
    except HostFailure as failure:
        return failure.finding.evidence
    return None


def folder_named(job: Mapping[str, Any]) -> object:
    """With an image, no directory means the image's own and not the home folder."""
    return layout.place(job["directory"]) if job.get("directory") else bool(job.get("image")) or Path.home()


def reserve_port(host: Host, name: str) -> int:
    """A port is open only while its hosts meet, so a file keeps it from a service that is deployed at the same time."""
    with layout.mutex("ports"):
        reserved = {path.parent.name: layout.read_record(path) for path in folder_of("").glob("*/port")}
        installed = {other: spec["port"] for other, spec in layout.records("services").items()}
        taken = {port for other, port in {**installed, **reserved}.items() if other != name}
        for port in (port for port in PORTS if port not in taken and can_listen(host, port)):
            folder_of(name).mkdir(parents=True, exist_ok=True, mode=0o700)
            layout.write(folder_of(name) / "port", str(port))
            return port
    raise HostFailure("job-setup", f"no port from {PORTS[0]} to {PORTS[-1]} is free for the service's hosts to meet on")


def can_listen(host: Host, port: int) -> bool:
    with suppress(OSError), socket.create_server((host.addresses[host.worker], port)):
        return True
    return False


def adopt(host: Host, args: AdoptArgs | ServiceArgs) -> None:
    name, unit = args["name"], unit_of(args["name"])
    if systemd.path_of(unit).exists():
        owners.require(args["owner"], name, owners.read(unit), name, "is already there under this name")
        owners.write(unit, owners.mark_of(args["owner"], name))


def remove(host: Host, args: Mapping[str, Any]) -> None:
    if owners.is_own(args.get("owner", {}), owners.read(unit_of(args["name"]))):
        forget(args["name"])


def make_way(host: Host, args: dict[str, Any]) -> None:
    """Stops the old job, and the stack's jobs that the program no longer has. Pulumi would remove those only later."""
    remove(host, args)
    for other, spec in layout.records("services").items():
        if not owners.may_take(args["owner"], args["name"], owners.read(spec["unit"]), other):
            continue
        if spec["digest"] == args["digest"]:
            forget(other)
        elif spec.get("listed", True) and other not in args.get("staying", [other]) and systemd.is_active(spec["unit"]):
            if host.worker == spec["workers"][0]:
                worker.progress(f'stopping the service "{other}" first, as the program no longer has it')
            systemd.control("stop", spec["unit"])


def forget(name: str) -> None:
    """The logs stay."""
    systemd.remove(unit_of(name))
    owners.clear(unit_of(name))
    spec = layout.records("services").get(name)
    if spec and spec["contained"]:
        shell.run([*container.DOCKER, "rm", "--force", f"pulumi-tpu-{name}"])
    remember_unmasked(name)
    records = ("spec.json", "state.json", "history.json", "ran.json", "vitals.json", "published.json", "port")
    for file in (*records, "crash", "held", "stopped", "supervisor.pyz"):
        (folder_of(name) / file).unlink(missing_ok=True)


def secrets_in_log(name: str) -> list[str]:
    """What may stand unmasked in a service's log, as supervisors before format 3 stored what was printed."""
    spec, earlier = (layout.read_record(folder_of(name) / file) for file in ("spec.json", "unmasked.json"))
    return sorted({*(spec or {}).get("secrets", []), *(earlier or [])})


def remember_unmasked(name: str) -> None:
    """Keeps the secrets of such a supervisor for `logs`, before its spec is changed or removed."""
    if health.read_state(folder_of(name)).get("format") is None and (secrets := secrets_in_log(name)):
        layout.write_record(folder_of(name) / "unmasked.json", secrets)


def install(host: Host, spec: dict[str, Any]) -> None:
    name, job, folder = spec["name"], spec["job"], folder_of(spec["name"])
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    contained = "image" in {**job, **container.manifest_of(launch.activation(job.get("runtime")))}
    owners.write(unit_of(name), owners.mark_of(spec.pop("owner"), name))
    # These get their room now, as the job may fill the disk.
    left = spec.pop("left", None)
    health.write_state(folder, {"done": "finished", "failed": "failed"}.get(left, "new"))
    if left == "stopped":
        (folder / "stopped").touch()
    health.write_vitals(folder, {})
    health.write_history(folder, health.NO_CRASHES)
    health.write_ran(folder, spec.pop("ranSeconds", 0))
    layout.write_record(folder / "published.json", None)
    (folder / "pause").touch()
    write_supervisor({**spec, "host": host._asdict(), "unit": unit_of(name), "contained": contained})
    systemd.install(unit_of(name), unit_text(name, spec["stopSeconds"]))
    if contained:
        tidy.images()


def update_settings(host: Host, args: dict[str, Any]) -> None:
    """It disturbs nothing. A supervisor that is too old to know a setting ends with its run."""
    spec = layout.records("services")[args["name"]]
    if settings_in(spec) != settings_in(args):
        remember_unmasked(args["name"])
        write_supervisor({**{key: spec[key] for key in spec.keys() - SETTINGS}, **settings_in(args)})


def settings_in(args: Mapping[str, Any]) -> dict[str, Any]:
    return {key: args[key] for key in SETTINGS if key in args}


def write_supervisor(spec: Mapping[str, Any]) -> None:
    folder = folder_of(spec["name"])
    bundle.write_program(folder / "supervisor.pyz", START)
    layout.write(folder / "spec.json", json.dumps({**spec, "format": health.FORMAT}))
