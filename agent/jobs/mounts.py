"""One host's part in mounting a disk or a bucket, as a unit that systemd starts again at each boot."""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any, Mapping

from agent import apt, layout, shell
from agent.diagnosis import last_lines
from agent.failure import HostFailure
from agent.jobs import disks, mount_users, owners, systemd
from agent.jobs.systemd import SUDO
from agent.steps.types import AdoptArgs, RemoveArgs
from agent.transport.worker import Host

# A journal cannot be replayed on a disk that is attached read-only.
READ_ONLY = {"ext3": "ro,noload", "ext4": "ro,noload", "xfs": "ro,norecovery"}
NOBODY = {"stack": "", "token": "", "urn": ""}


def mount(host: Host, args: dict[str, Any]) -> bool:
    """Gives whether the mount has today's options. One that an earlier release made keeps its own while it stays."""
    name, owner, where = args["name"], args.get("owner", {}), layout.place(args["path"])
    where = where.parent.resolve() / where.name
    unit, disk = f"{systemd.escape_path(where)}.mount", args.get("disk", {}).get("name")
    with layout.mutex("mounts"):
        earlier = predecessors(name, unit, disk, owner)
        here = next((other for other, record in earlier.items() if record["unit"] == unit), None)
        if not here and where.exists() and any(where.iterdir()):
            raise HostFailure("mount", f"{args['path']} is not empty, and a mount would hide what is in it")

        same_disk = next((record for record in earlier.values() if disk and record["disk"] == disk), None)
        device = None
        if disk:
            own = same_disk and same_disk["uuid"]
            taken = {record["uuid"] for record in layout.records("mounts").values() if record["uuid"]} - {own}
            device = disks.with_file_system(disks.find(args["disk"], own, taken), disk, args["readOnly"])
        text = unit_text(name, where, disk_settings(device, args["readOnly"]) if device else bucket_settings(args))
        attached = not args.get("wasAttached") or (same_disk and is_ours_to_detach(same_disk))
        mark = owners.mark_of(owner, name, disk=disk, attached=bool(attached), madeDisk=args.get("madeDisk", False))

        kept = here if here and meaning_of(earlier[here]["text"]) == meaning_of(text) else None
        if kept and not is_tuned(earlier[kept]["text"]) and is_tuned(text) and args.get("again"):
            kept = None
        text = earlier[kept]["text"] if kept else text
        record = {"unit": unit, "where": str(where), "disk": disk, "uuid": device and device.tags["UUID"], "text": text}
        for other in earlier:
            if other != kept:
                forget(other, {"owner": owner, "evenInUse": args.get("evenInUse")})
            elif other != name:
                shutil.rmtree(layout.home() / "mounts" / other)
        owners.write(unit, mark)
        if not kept:
            systemd.install(unit, text)
        start(unit, args["path"], keep=bool(kept))
        layout.write(layout.home() / "mounts" / name / "spec.json", json.dumps(record))
        if device and not args["readOnly"]:
            fit(device, where)
        mount_users.resume(where)
        return bool(device) or is_tuned(text)


def predecessors(name: str, unit: str, disk: str | None, owner: owners.Owner) -> dict[str, Any]:
    """The records that this mount takes the place of. One that is another's is refused."""
    records, found = layout.records("mounts"), {}
    for other, record in records.items():
        mark = owners.read(record["unit"])
        if other == name or record["unit"] == unit or (disk and record["disk"] == disk):
            owners.require(owner, name, mark, other, "has this name" if other == name else "has this path or disk")
        elif not (mark and owners.is_own(owner, mark)):
            continue
        if mark and mark["madeDisk"] and mark["urn"] != owner.get("urn") and not owners.is_own(owner, mark):
            evidence = f"taking the place of the {mark['title']} would delete its disk; add an alias to keep it"
            raise HostFailure("mount", f"{evidence}, or remove that mount in a deploy of its own")
        found[other] = record
    if systemd.path_of(unit).exists() and not any(record["unit"] == unit for record in records.values()):
        # It is another user's, or a deploy was cut short before it wrote the record.
        mark = owners.read(unit)
        owners.require(owner, name, mark or {**NOBODY, "title": f"unit {unit}"}, name, "has this path")
    return found


def meaning_of(text: str) -> str:
    """A unit without the parts that are no reason to stop its jobs and mount it again."""
    return re.sub(r"^(Description|Before)=.*\n|,rename_dir_limit=.*", "", text, flags=re.MULTILINE)


def is_tuned(text: str) -> bool:
    return ",rename_dir_limit=" in text


def is_ours_to_detach(record: Mapping[str, Any]) -> bool:
    mark = owners.read(record["unit"])
    return not mark or bool(mark["attached"])


def start(unit: str, path: str, keep: bool) -> None:
    code, log = shell.run([*SUDO, "systemctl", "start", unit])
    if code != 0:
        detail = last_lines(log + systemd.journal(unit))
        if not keep:
            systemd.remove(unit)
        raise HostFailure("mount", f"{path} could not be mounted", detail)


def fit(device: disks.Device, where: Path) -> None:
    """A disk may have grown, and a new slice may give the login user another number."""
    if device.tags["TYPE"] == "ext4":
        shell.must("resize2fs", [*SUDO, "resize2fs", str(device.path)])
    if not os.access(where, os.W_OK):
        shell.must("chown", [*SUDO, "chown", f"{os.getuid()}:{os.getgid()}", str(where)])


def unit_text(name: str, where: Path, settings: Mapping[str, str]) -> str:
    # At a shutdown systemd then stops the services first, also those that were installed before this mount.
    services = " ".join(spec["unit"] for spec in layout.records("services").values())
    unit = {"Description": f"pulumi-tpu mount {name}", **({"Before": services} if services else {})}
    return systemd.render({"Unit": unit, "Mount": {"Where": where, **settings}, **systemd.WANTED})


def disk_settings(device: disks.Device, read_only: bool) -> dict[str, str]:
    """With `nofail`, a host whose disk has gone still boots."""
    kind = device.tags["TYPE"]
    options = READ_ONLY.get(kind, "ro") if read_only else "discard"
    return {"What": f"/dev/disk/by-uuid/{device.tags['UUID']}", "Type": kind, "Options": f"{options},nofail"}


def bucket_settings(args: Mapping[str, Any]) -> dict[str, str]:
    """The options are those of Google's storage/docs/cloud-storage-fuse/mount-bucket."""
    if not shutil.which("gcsfuse"):
        install_gcsfuse(args["gcsfuse"])
    bucket, _, folder = args["bucket"].partition("/")
    options = ["ro" if args["readOnly"] else "rw", "_netdev", "nofail", "allow_other", "implicit_dirs"]
    options += [f"uid={os.getuid()}", f"gid={os.getgid()}", *([f"only_dir={folder}"] if folder else [])]
    options.append(f"rename_dir_limit={args['gcsfuse']['renameDirLimit']}")
    # Otherwise a host goes on missing a checkpoint that another has just made. An older gcsfuse lacks the option.
    if "metadata-cache-negative-ttl-secs" in shell.run(["gcsfuse", "--help"]).printed:
        options.append("metadata_cache_negative_ttl_secs=0")
    return {"What": bucket, "Type": "gcsfuse", "Options": ",".join(options)}


def install_gcsfuse(source: Mapping[str, str]) -> None:
    """From Google's repository, whose key is trusted for that repository alone."""
    release = re.findall(r'^VERSION_CODENAME="?(\w+)', layout.system("/etc/os-release").read_text(), re.MULTILINE)[0]
    key = layout.system("/usr/share/keyrings/pulumi-tpu-gcsfuse.asc")
    code, text = shell.run(
        ["curl", "--fail", "--silent", "--show-error", "--location", "--max-time", "30", source["key"]]
    )
    if code != 0:
        raise HostFailure("no-egress", f"gcsfuse cannot be fetched: {last_lines(text)}")
    systemd.put(key, text.encode())
    listing = layout.system("/etc/apt/sources.list.d/gcsfuse.list")
    if not listing.exists():
        systemd.put(listing, f"deb [signed-by={key}] {source['repository']} gcsfuse-{release} main\n".encode())
    apt.install("gcsfuse")


def owned(args: Mapping[str, Any]) -> dict[str, Any]:
    """An unmarked name may since have passed from a disk to a bucket, or back, and is then another resource's."""

    def is_ours(name: str, record: Mapping[str, Any]) -> bool:
        mark = owners.read(record["unit"])
        alike = (name, record["disk"]) == (args["name"], args.get("disk"))
        return owners.is_own(args.get("owner", {}), mark) and (alike or bool(mark))

    return {name: record for name, record in layout.records("mounts").items() if is_ours(name, record)}


def adopt(host: Host, args: AdoptArgs) -> None:
    with layout.mutex("mounts"):
        for name, record in owned(args).items():
            more = {"disk": record["disk"], "attached": True, "madeDisk": args.get("madeDisk", False)}
            owners.write(record["unit"], owners.mark_of(args["owner"], name, **more))


def remove(host: Host, args: RemoveArgs) -> dict[str, bool]:
    """Says whether its disk is still another mount's, and whether it was this stack that attached it."""
    with layout.mutex("mounts"):
        ours = owned(args)
        attached = any(map(is_ours_to_detach, ours.values()))
        for name in ours:
            forget(name, args)
        left = [*layout.records("mounts").values(), *owners.of_all_mounts()]
        return {"shared": any(other["disk"] == args.get("disk", "") for other in left), "attached": attached}


def forget(name: str, args: Mapping[str, Any]) -> None:
    record = layout.records("mounts")[name]
    with mount_users.stopped(name, Path(record["where"]), args):
        try:
            systemd.remove(record["unit"])
        except HostFailure:
            evidence = f"{record['where']} cannot be unmounted; end what is using it, which `fuser -vm` lists"
            raise HostFailure("mount", evidence, last_lines(systemd.journal(record["unit"]))) from None
        owners.clear(record["unit"])
        shutil.rmtree(layout.home() / "mounts" / name)
