"""Has a mounted bucket refuse to rename a folder, as gcsfuse does on a flat bucket. Source: its docs/semantics.md."""

from __future__ import annotations

import errno
import os
from pathlib import Path
from typing import Any


def check_rename(source: Any) -> None:
    """Past `rename-dir-limit` objects, which is 0 unless the mount sets it, gcsfuse answers with EMFILE."""
    folder = Path(os.fsdecode(source)).resolve()
    for mount in Path(os.environ.get("PULUMI_TPU_ROOT", ""), "run/systemd").glob("*.mount"):
        limit, _, bucket = mount.read_text().partition(" ")
        if bucket and Path(bucket) in folder.parents and len(list(folder.rglob("*"))) > int(limit):
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE), source)
