"""Writes each host's place in its soft slice, and proves all the groups at once."""

from __future__ import annotations

import shlex

from agent import layout
from agent.devices import verdict
from agent.steps import check
from agent.steps.types import DeviceReport, SoftArgs
from agent.transport.relay import Relay
from agent.transport.worker import Host


def lead(relay: Relay, args: SoftArgs) -> list[DeviceReport]:
    """A report for each group. The files are written last, so that an unproven cut never replaces a proven one."""
    groups = args["groups"]
    with relay.alone("chips", check.RIVAL):
        reports = (
            prove(relay, args) if args["enabled"] else [verdict.unproven("The check is turned off.")] * len(groups)
        )
    relay.call("writing the variables", write_variables, args["name"])
    return reports


def prove(relay: Relay, args: SoftArgs) -> list[DeviceReport]:
    hosts = relay.call("reading the hosts", check.look, args)
    busy = check.busy_among(hosts)
    if busy:
        return [check.when_busy(busy, args)] * len(args["groups"])
    return check.prove_groups(relay, args, hosts, args["groups"])


def write_variables(host: Host, name: str) -> None:
    exports = "".join(f"export {variable}={shlex.quote(value)}\n" for variable, value in host.env.items())
    layout.write(layout.home() / "soft" / f"{name}.env", exports, 0o644)
