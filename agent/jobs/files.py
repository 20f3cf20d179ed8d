"""One host's part in copying a directory: what it lacks, the pieces as they come, and putting them in place."""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
import stat
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping

from agent import layout
from agent.failure import HostFailure
from agent.jobs import mount_users, owners
from agent.jobs.trees import forget, predecessors, record, trees
from agent.steps.types import AdoptArgs, RemoveArgs
from agent.transport.worker import Host

_copy: dict[str, Any] = {}
"""What the calls of one copy share on this host. Its list of entries can be large, so it is sent once."""


def mode_of(path: str) -> int | None:
    """None for anything but a plain file."""
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        return mode & 0o777 if stat.S_ISREG(mode) else None
    return None


def hash_of(path: Path | str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()


def lacking(host: Host, args: Mapping[str, Any]) -> list[str]:
    """The hashes of the files that are not yet in their place. An entry has a `hash` and a `mode`, or a `link`."""
    root, folder = layout.place(args["destination"]), layout.home() / "files" / args["name"]
    owner = args.get("owner", {})
    earlier = predecessors(args["name"], root, args["entries"], owner)
    shutil.rmtree(folder / "incoming", ignore_errors=True)
    (folder / "incoming").mkdir(parents=True)
    files = {path: entry for path, entry in args["entries"].items() if "hash" in entry}
    # What lies behind a link that is about to become a folder does not count.
    real = {at for at in set(map(os.path.dirname, files)) if (root / at).resolve() == root.resolve() / at}
    # A Path for each of many files would take longer than their hashes.
    modes = {path: mode_of(f"{root}/{path}") for path in files if os.path.dirname(path) in real}
    same = {
        path for path, mode in modes.items() if mode is not None and hash_of(f"{root}/{path}") == files[path]["hash"]
    }
    stale, settled = set(files) - same, {path for path in same if modes[path] == files[path]["mode"]}
    _copy.update(root=root, folder=folder, entries=args["entries"], stale=stale, settled=settled)
    _copy.update(owner=owner, earlier=earlier)
    return sorted({files[path]["hash"] for path in stale})


def receive(host: Host, pieces: list[list[str]]) -> None:
    for name, packed in pieces:
        with open(_copy["folder"] / "incoming" / name, "ab") as file:
            file.write(zlib.decompress(base64.b64decode(packed)))


def settle(host: Host, _: None) -> None:
    """Files that others have put there, such as checkpoints, stay."""
    root, folder, entries = _copy["root"], _copy["folder"], _copy["entries"]
    for name in {entries[path]["hash"] for path in _copy["stale"]}:
        if not (folder / "incoming" / name).exists() or hash_of(folder / "incoming" / name) != name:
            raise HostFailure("files", "a file changed while it was being sent; run `pulumi up` again")
    try:
        root.mkdir(parents=True, exist_ok=True)
        for tree in _copy["earlier"]:
            for path in set(tree.paths) - set(entries) if tree.root == root else ():
                withdraw(root, root / path)
            forget(tree)
        if _copy["owner"]:
            record(folder / "owners.json", root, owners.mark_of(_copy["owner"], folder.name))
        record(folder / "placed.json", root, list(entries))
        for path, entry in entries.items():
            if path not in _copy["settled"]:
                put(root / path, entry, folder / "incoming" / entry["hash"] if path in _copy["stale"] else None)
    except (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError) as error:
        raise HostFailure("files", str(error)) from None
    shutil.rmtree(folder / "incoming")


def adopt(host: Host, args: AdoptArgs) -> None:
    root = layout.place(args["destination"])
    for tree in trees():
        if (tree.name, tree.root, tree.mark) == (args["name"], root, None):
            record(tree.folder / "owners.json", root, owners.mark_of(args["owner"], tree.name))


def remove(host: Host, args: RemoveArgs) -> None:
    """The files stay, as nobody's, unless they have `moved` elsewhere and no running service names their folder."""
    for tree in trees():
        if tree.mark and owners.is_own(args["owner"], tree.mark):
            if args["moved"]:
                mount_users.stop_leaving(tree.root, args)
            if args["moved"] and not any(mount_users.names(spec, tree.root) for spec in mount_users.running().values()):
                for path in tree.paths:
                    withdraw(tree.root, tree.root / path)
                with suppress(OSError):
                    tree.root.rmdir()
            forget(tree)


def withdraw(root: Path, path: Path) -> None:
    with suppress(OSError):
        path.unlink()
        while (path := path.parent) != root:
            path.rmdir()


def put(path: Path, entry: dict[str, Any], contents: Path | None) -> None:
    """A file is replaced and never rewritten, so a script that is running reads on in the old one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if "link" in entry:
        if not path.is_symlink() or os.readlink(path) != entry["link"]:
            layout.link(path, entry["link"])
    elif contents:
        partial = layout.partial_of(path)
        partial.touch(0o600)
        shutil.copyfile(contents, partial)
        partial.chmod(entry["mode"])
        partial.replace(path)
    else:
        path.chmod(entry["mode"])
