"""Stops a service at the user's request, or starts it again. A stop outlasts a reboot, a deploy and the slice."""

from __future__ import annotations

from agent import google, layout
from agent.failure import HostFailure
from agent.jobs import health, services, systemd
from agent.steps.types import ControlArgs, ControlReport, ServiceHealth
from agent.supervision.clock import time_up
from agent.transport.relay import Relay
from agent.transport.worker import Host


def lead(relay: Relay, args: ControlArgs) -> ControlReport:
    name, workers = args["name"], args.get("workers") or list(range(len(relay.hosts)))
    with relay.alone(f"service-{name}", f"a deploy of {name}"):
        before = health.worst_of(list(relay.call("reading the service", look, args, workers).values()))
        if args["wanted"] == "stopped" and before["state"] in ("done", "failed"):
            return {"before": before["state"]}
        # No host may start the job again while another is still stopping it.
        relay.call("marking the service", mark, args, workers)
        with relay.off_the_clock():
            is_done = all(relay.call("stopping the job", stop, name, workers).values())
        if is_done and args["wanted"] == "stopped":
            return {"before": "done"}
        unlogged = relay.call("writing to Cloud Logging", note, args, workers[:1])[workers[0]]
        relay.call("starting its supervisor", settle, args, workers)
    return {"before": before["state"], "unlogged": unlogged} if unlogged else {"before": before["state"]}


def look(host: Host, args: ControlArgs) -> ServiceHealth:
    name = args["name"]
    spec = layout.records("services").get(name)
    if not spec:
        raise HostFailure("job-setup", f'it has no service "{name}"; run `pulumi up`')
    if args["wanted"] == "started" and (late := time_up(health.read_ran(services.folder_of(name)), spec)):
        raise HostFailure(*late)
    return health.of_host(host)[name]


def mark(host: Host, args: ControlArgs) -> None:
    """An earlier release's supervisor would not know the mark."""
    name = args["name"]
    services.remember_unmasked(name)
    services.write_supervisor({**layout.records("services")[name], **services.settings_in(args)})
    (services.folder_of(name) / "stopped").touch()


def stop(host: Host, name: str) -> bool:
    """Whether the job has finished by itself meanwhile."""
    systemd.control("stop", services.unit_of(name))
    return bool(health.read_state(services.folder_of(name))["phase"] == "finished")


def note(host: Host, args: ControlArgs) -> str | None:
    """Gives the reason if it cannot be noted. google/endings.ts reads the entry."""
    try:
        if "log" in args:
            google.log(args["log"], {"services": {args["run"]: args["wanted"]}})
    except HostFailure as failure:
        return failure.finding.evidence
    return None


def settle(host: Host, args: ControlArgs) -> None:
    """The supervisor of a job that stays stopped publishes that, and exits."""
    folder = services.folder_of(args["name"])
    if args["wanted"] == "started":
        health.write_history(folder, health.NO_CRASHES)
        for file in ("stopped", "crash"):
            (folder / file).unlink(missing_ok=True)
    health.write_state(folder, "new" if args["wanted"] == "started" else "stopped")
    systemd.control("start", services.unit_of(args["name"]))
