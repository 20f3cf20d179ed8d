"""Unpacks what snapshot/archive.ts has packed."""

from __future__ import annotations

import gzip
import io
import json
import os
import shutil
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

from agent.watcher.machine import HOME


class Project(NamedTuple):
    folder: Path
    installs: dict[str, Any]
    # This package, as npm takes one.
    tarball: bytes

    def path(self, relative: str) -> Path:
        return Path(os.path.normpath(self.folder / relative))


def unpack(packed: bytes) -> Project:
    """Takes the place of the last snapshot."""
    top = HOME / "snapshot"
    shutil.rmtree(top, ignore_errors=True)
    stream = gzip.GzipFile(fileobj=io.BytesIO(packed))
    listing = json.loads(stream.readline())
    project = Project(top / listing["at"], listing["installs"], b"")
    for file in listing["files"]:
        path = project.path(file["path"])
        path.parent.mkdir(parents=True, exist_ok=True)
        if "link" in file:
            path.symlink_to(file["link"])
        else:
            path.write_bytes(stream.read(file["size"]))
            path.chmod(file["mode"])
    for repository in listing["repositories"]:
        (project.path(repository) / ".git").mkdir(parents=True, exist_ok=True)

    tarball = io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as tar:
        for file in listing["package"]:
            member = tarfile.TarInfo(f"package/{file['path']}")
            # A deployer on Windows has no modes, and the engine starts the plugin by its path.
            member.size, member.mode = file["size"], 0o755
            tar.addfile(member, io.BytesIO(stream.read(file["size"])))
    return project._replace(tarball=tarball.getvalue())
