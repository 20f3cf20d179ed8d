"""Starts JAX as a training script would, and adds up a number from every device."""

from __future__ import annotations

import inspect
import os
import re
import socket
import sys
import threading
from typing import Any, Callable

# On a GPU, JAX would take most of the memory from whoever shares it.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import numpy


def dial(coordinator: str, tell: Callable[..., None], ended: threading.Event) -> None:
    """JAX waits in the same way for a closed port and for a missing host. This tells them apart."""
    host, _, port = coordinator.rpartition(":")
    tell(stage="dialing", coordinator=coordinator)
    while not ended.is_set():
        try:
            socket.create_connection((host, int(port)), timeout=3).close()
            return tell(stage="joining")
        except OSError:
            ended.wait(0.1)


def detects_cluster(request: dict[str, Any]) -> bool:
    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)]

    return request["expect"]["platform"] == "tpu" and numbers(jax.__version__) >= numbers(request["detectsSince"])


def join_as_scripts_do(request: dict[str, Any], tell: Callable[..., None]) -> None:
    """JAX finds the coordinator, the number of hosts and its own place. A thread reports how far it has come."""
    ended = threading.Event()

    def report_dialing() -> None:
        # This state is private to JAX. Without it, only the report is poorer.
        state = getattr(sys.modules.get("jax._src.distributed"), "global_state", None)
        while not (getattr(state, "coordinator_address", None) or ended.is_set()):
            ended.wait(0.05)
        coordinator = getattr(state, "coordinator_address", None)
        if coordinator:
            dial(coordinator, tell, ended)

    tell(stage="detecting")
    reporter = threading.Thread(target=report_dialing, daemon=True)
    reporter.start()
    try:
        jax.distributed.initialize(initialization_timeout=int(request["timeoutSeconds"]) + 5)
    finally:
        ended.set()
        reporter.join()


def join_by_hand(request: dict[str, Any], tell: Callable[..., None]) -> None:
    """For machines without TPUs, and for old releases. It passes only the options that this JAX has."""
    coordinator = f"{request['coordinator']}:{os.environ.get('JAX_COORDINATOR_PORT') or request['port']}"
    if request["process"] > 0:
        dial(coordinator, tell, threading.Event())
    tell(stage="joining")
    options = {
        "coordinator_bind_address": coordinator,
        "cluster_detection_method": "deactivate",
        "initialization_timeout": int(request["timeoutSeconds"]) + 5,
    }
    known = inspect.signature(jax.distributed.initialize).parameters
    place = (coordinator, request["processes"], request["process"])
    jax.distributed.initialize(*place, **{name: value for name, value in options.items() if name in known})


def add_up(devices: list[Any], local: list[Any]) -> int | None:
    """Device n holds n + 1, so a device that is left out or counted twice changes the sum."""
    shares = numpy.array([devices.index(device) + 1 for device in local], dtype="int32")
    sums = set(numpy.asarray(jax.pmap(lambda share: jax.lax.psum(share, "all"), "all")(shares)).tolist())
    return sums.pop() if len(sums) == 1 else None


def run(request: dict[str, Any], tell: Callable[..., None]) -> None:
    # Before it had a coordinator, JAX left it to libtpu to join the hosts.
    joined = request["processes"] > 1 and hasattr(jax, "distributed")
    if joined:
        (join_as_scripts_do if detects_cluster(request) else join_by_hand)(request, tell)
    tell(stage="opening")
    devices, local = jax.devices(), jax.local_devices()
    seen = {"platform": local[0].platform, "kind": local[0].device_kind, "local": len(local), "global": len(devices)}
    if hasattr(local[0], "coords"):
        seen["coords"] = [list(device.coords) for device in local]
    tell(stage="adding", **seen)
    right = {key: seen[key] == request["expect"][key] for key in ("platform", "local", "global")}
    # A sum over the wrong devices would hang, or fail with a message that hides the cause.
    tell(sum=add_up(devices, local) if all(right.values()) else None)
    if request.get("speed") and all(right.values()):
        tell(stage="measuring")
        speed_probe: dict[str, Any] = {"__name__": "speed_probe"}
        exec(compile(request["speed"], "speed_probe", "exec"), speed_probe)
        tell(speed=speed_probe["measure"](local, len(devices)))
    tell(stage="done")
    # The shutdown waits for the other hosts, which may for ever be waiting for this one's chips.
    if joined and right["platform"] and right["local"] and hasattr(jax.distributed, "shutdown"):
        jax.distributed.shutdown()
