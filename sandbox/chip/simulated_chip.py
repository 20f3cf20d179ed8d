"""The chips of a sandbox host, as a framework finds them: device nodes to take, and the hosts that it must wait for."""

from __future__ import annotations

import fcntl
import glob
import importlib.util
import json
import os
from contextlib import suppress
from typing import NamedTuple

import simulated_bounds
import simulated_metrics

ROOT = os.environ.get("PULUMI_TPU_ROOT", "/nonexistent")
MULTISLICE = {"NUM_SLICES": "1", "SLICE_ID": "0"}

_held: list[int] = []


class Member(NamedTuple):
    address: str
    devices: list[list[int]]
    """Each is [x, y, z, core]."""


class Group(NamedTuple):
    """The hosts that start together."""

    kind: str
    members: list[Member]
    position: int
    local_devices: int
    coordinator: str
    refusal: str | None
    """Why libtpu would not start them."""

    @property
    def address(self) -> str:
        return self.members[self.position].address


def device_nodes() -> list[str]:
    return sorted(glob.glob(f"{ROOT}/dev/accel[0-9]*") + glob.glob(f"{ROOT}/dev/vfio/[0-9]*"))


def find(finds_package: bool = True) -> Group | None:
    """None when a real libtpu would not be used either: there is no chip, or no library that the framework finds."""
    named = os.path.isfile(os.environ.get("TPU_LIBRARY_PATH", ""))
    if not (device_nodes() and (named or (finds_package and importlib.util.find_spec("libtpu")))):
        return None
    with open(f"{ROOT}/etc/chip.json") as file:
        chip = json.load(file)
    everyone = [Member(**member) for member in chip["members"]]
    me = everyone[chip["worker"]]
    refusal = None
    try:
        members, position = simulated_bounds.confine(everyone, chip["worker"])
    except ValueError as error:
        members, position, refusal = [me], 0, str(error)
    local = len(me.devices) * simulated_bounds.visible_chips(len(device_nodes())) // chip["chips"]
    slices, index = (int(os.environ.get(f"MEGASCALE_{name}", default)) for name, default in MULTISLICE.items())
    coordinator = os.environ.get("MEGASCALE_COORDINATOR_ADDRESS", members[0].address).split(":")[0]
    return Group(chip["kind"], members * slices, index * len(members) + position, local, coordinator, refusal)


def take(group: Group | None = None) -> None:
    """One process owns the chips and the lock file, until it ends. The file stays."""
    if group and group.refusal:
        raise failure(group.refusal)
    # The stand-in for libtpu is an empty file.
    with suppress(OSError), open(os.environ.get("TPU_LIBRARY_PATH", ""), "rb") as library:
        if library.read(4) not in (b"", b"\x7fELF"):
            raise RuntimeError(
                f"Unable to initialize backend 'tpu': INTERNAL: Failed to open {library.name}: file too short"
            )
    for node in device_nodes()[len(_held) :]:
        descriptor = os.open(node, os.O_RDWR)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            name = node[len(ROOT) :]
            raise failure(f"open({name}): Device or resource busy; Couldn't open iommu group {name}") from None
        _held.append(descriptor)
    # Every user of a host is this machine's one user, so a file that nobody may write stands for another's.
    lock = f"{ROOT}/tmp/libtpu_lockfile"
    if os.path.exists(lock) and not os.stat(lock).st_mode & 0o222:
        raise failure("The TPU is already in use by another process probably owned by another user.")
    with suppress(FileNotFoundError):
        os.open(lock, os.O_WRONLY | os.O_CREAT, 0o644)
    # Hosts share this machine's loopback, so each serves at its own address. Only the first of its processes can.
    with suppress(OSError):
        if group:
            simulated_metrics.serve(group.address, len(device_nodes()), group.local_devices)


def failure(reason: str) -> RuntimeError:
    return RuntimeError(f"Unable to initialize backend 'tpu': UNKNOWN: TPU initialization failed: {reason}")
