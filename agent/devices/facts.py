"""What a host can say about its chips without touching them."""

from __future__ import annotations

import os
import pwd
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping

from agent import bundle, layout, output, shell
from agent.devices.holders import device_nodes as device_nodes
from agent.devices.holders import pids_holding
from agent.runtime import container

LOCK_FILE = "/tmp/libtpu_lockfile"
LOG_DIR = "/tmp/tpu_logs"
HUGEPAGES = "/sys/kernel/mm/transparent_hugepage/enabled"
STARTUP_FILES = (".bashrc", ".bash_profile", ".bash_login", ".profile")
FULL_DISK_BYTES = 32 * 2**20
USUAL_HOGS = ("/var/log", "/var/lib/docker", "/tmp")


def read() -> dict[str, Any]:
    nodes, lock, chips = device_nodes(), layout.system(LOCK_FILE), pci_chips()
    return {
        "chips": len(chips),
        "pciDevice": next(iter(chips.values()), None),
        "deviceNodes": len(nodes),
        "gpus": len(list(layout.system("/dev").glob("nvidia[0-9]*"))),
        "holders": holders([*nodes, lock] if nodes else []),
        "closedNode": next(filter(None, map(closed, nodes)), None),
        "closedLock": closed(lock),
        "closedLogs": closed(layout.system(LOG_DIR)),
        "lacksHugepages": lacks_hugepages(),
        "freeBytes": free_bytes(),
        "libraryPathSetIn": [name for name in STARTUP_FILES if sets_library_path(Path.home() / name)],
    }


def pci_chips() -> dict[str, str]:
    """The device id by slot. A chip may show a PCI function for each core, so a slot ends before the dot."""
    pci = bundle.catalog["pci"]
    slots = {}
    for device in layout.system("/sys/bus/pci/devices").glob("*"):
        with suppress(OSError):
            vendor, model = ((device / name).read_text().strip() for name in ("vendor", "device"))
            if vendor == pci["vendor"] and model in pci["devices"]:
                slots[device.name.split(".")[0]] = model
    return slots


def lacks_hugepages() -> bool:
    """The kernel lists its modes, with the chosen one in brackets."""
    if not set(pci_chips().values()) & set(bundle.catalog["pci"]["wantHugepages"]):
        return False
    with suppress(OSError):
        return bool(re.search(r"\[(madvise|never)\]", layout.system(HUGEPAGES).read_text()))
    return False


def holders(paths: list[Path]) -> list[dict[str, Any]]:
    """The processes that have one of these open."""
    found = []
    for pid in pids_holding(paths):
        with suppress(OSError):
            command = Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
            shown = " ".join(output.redact(command).split())[:120]
            found.append({"pid": pid, "user": user_name(os.stat(f"/proc/{pid}").st_uid), "command": shown})
    return found


def services_holding(found: list[dict[str, Any]]) -> dict[int, str]:
    """Of these holders, the service that each is part of, by its pid."""
    names = {}
    for name, spec in layout.records("services").items() if found else ():
        supervisor = os.fsencode(layout.home() / "services" / name / "supervisor.pyz")
        # A container's processes descend from Docker, but their control group bears its id.
        inspect = [*container.DOCKER, "inspect", "--format={{.Id}}", f"pulumi-tpu-{name}"]
        ids = re.findall("^[0-9a-f]{64}$", shell.run(inspect).printed, re.MULTILINE) if spec["contained"] else []
        for pid in (holder["pid"] for holder in found):
            with suppress(OSError):
                if (ids and ids[0] in Path(f"/proc/{pid}/cgroup").read_text()) or descends_from(pid, supervisor):
                    names[pid] = name
    return names


def descends_from(pid: int, program: bytes) -> bool:
    while pid > 1 and program not in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
        pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return pid > 1


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def closed(path: Path) -> str | None:
    """Describes a file that exists and that this user may not write. What nobody may write counts for root too."""
    with suppress(OSError):
        status = path.stat()
        if not (os.access(path, os.W_OK) and status.st_mode & 0o222):
            name = str(path)[len(str(layout.system("/")).rstrip("/")) :]
            return f"{name} belongs to {user_name(status.st_uid)}, with mode {status.st_mode & 0o777:o}"
    return None


def free_bytes() -> int:
    return min(
        (shutil.disk_usage(path).free for path in (Path.home(), layout.system("/tmp")) if path.exists()), default=0
    )


def if_full(known: Mapping[str, Any]) -> str | None:
    return disk_report(known["freeBytes"]) if known["freeBytes"] < FULL_DISK_BYTES else None


def disk_report(free: int) -> str:
    """What is free, and the largest of the folders that usually fill a host."""
    folders = [*map(layout.system, USUAL_HOGS), Path.home()]
    log = shell.run(["du", "-sxk", *map(str, folders)], seconds=5).printed
    sizes = sorted(((int(size), name) for size, name in re.findall(r"^(\d+)\t(.*)", log, re.MULTILINE)), reverse=True)
    largest = ", ".join(f"{name} has {size / 2**20:.1f} GiB" for size, name in sizes[:3])
    return f"only {free / 2**30:.1f} GiB are free" + (f"; {largest}" if largest else "")


def sets_library_path(script: Path) -> bool:
    with suppress(OSError):
        return bool(re.search(rb"^\s*(export\s+)?TPU_LIBRARY_PATH=", script.read_bytes(), re.MULTILINE))
    return False
