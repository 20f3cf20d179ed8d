"""Brings a service to what is asked for. One that already is that is not touched."""

from __future__ import annotations

import secrets
import time

from agent import layout, output
from agent.diagnosis import name_workers
from agent.failure import Finding, StepFailure
from agent.jobs import health, readiness, services
from agent.runtime import registry
from agent.steps.types import ServiceArgs, ServiceReport
from agent.transport.relay import PROGRESS_SECONDS, Relay

POLL_SECONDS = 0.5


def lead(relay: Relay, args: ServiceArgs) -> ServiceReport:
    name = args["name"]
    workers = args["workers"] = args.get("workers") or list(range(len(relay.hosts)))
    places = [(host["address"], host.get("env")) for host in relay.hosts]

    def digest_in(directory: str | None) -> str:
        job = {key: value for key, value in {**args["job"], "directory": directory}.items() if value is not None}
        return layout.digest([places, job, *(args.get(key) for key in ("workers", "stopSeconds", "restartOn"))])

    with relay.alone(f"service-{name}", f"another deploy of {name}"):
        installed = relay.call("reading the service", services.survey, args)
        # The directory may be the same one, spelled another way.
        directory = installed[workers[0]].get("directory", args["job"].get("directory"))
        digest = digest_in(directory)
        differs = any(found["digest"] != (digest if at in workers else None) for at, found in installed.items())
        if differs or args.get("again"):
            replace(relay, args, digest_in(args["job"].get("directory")))
        else:
            relay.call("updating its settings", services.update_settings, {**args, "secrets": relay.secrets}, workers)
        relay.call("starting", readiness.start, args, workers)
        report = wait_until_ready(relay, args)
        if "log" in args and not args.get("background"):
            unlogged = relay.call("trying Cloud Logging", services.why_unlogged, args["log"], workers[:1])[workers[0]]
            return {**report, "unlogged": unlogged} if unlogged else report
        return report


def wait_until_ready(relay: Relay, args: ServiceArgs) -> ServiceReport:
    name, seconds = args["name"], args["seconds"]
    started, reminders = time.monotonic(), 1
    while True:
        seen = relay.call("starting", readiness.look, name, args["workers"])
        if aside := seen[args["workers"][0]].get("aside"):
            return {"phase": aside, "format": health.FORMAT}
        lacking, waited = readiness.not_ready(seen, args.get("readiness")), time.monotonic() - started
        if not lacking:
            is_done = all(host["done"] for host in seen.values())
            return {"phase": "finished" if is_done else "running", "format": min(at["format"] for at in seen.values())}
        if waited > seconds:
            logs = relay.call("reading the log", readiness.last_output, name, lacking)
            raise StepFailure(
                {at: Finding("service-not-ready", f"after {seconds} s {why}", logs[at]) for at, why in lacking.items()}
            )
        if waited > reminders * PROGRESS_SECONDS:
            reminders += 1
            output.say(f"still waiting for {name}: {next(iter(lacking.values()))}; it is safe to stop here")
        time.sleep(POLL_SECONDS)


def replace(relay: Relay, args: ServiceArgs, digest: str) -> None:
    name, job, workers = args["name"], args["job"], args["workers"]
    first = workers[0]
    if job.get("image"):
        # A tag can move, so every host gets what the first one found.
        job = {**job, "image": relay.call("pulling the image", registry.fetch, job["image"], [first])[first]}
        relay.call("pulling the image", registry.fetch, job["image"], workers[1:])
    with relay.off_the_clock():
        relay.call("stopping the old service", services.make_way, {**args, "digest": digest})
    output.say(f"starting {name} on {name_workers(workers)}")
    port = relay.call("choosing a port", services.reserve_port, name, [first])[first]
    meeting = {"workers": workers, "address": relay.addresses[first], "port": port, "token": secrets.token_hex(16)}
    own = {"name": name, "stopSeconds": args["stopSeconds"], "owner": args["owner"], "mounts": args["mounts"]}
    spec = {**own, "digest": digest, "job": job, "secrets": relay.secrets, **meeting, **services.settings_in(args)}
    spec.update(left=args.get("left"), ranSeconds=args.get("ranSeconds", 0))
    relay.call("installing the service", services.install, spec, workers)
