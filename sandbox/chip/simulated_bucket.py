"""Has a mounted bucket refuse to rename a folder, as gcsfuse does on a flat bucket. Source: its docs/semantics.md."""

from __future__ import annotations

import errno
import os
from typing import Any, Callable


def check_rename(source: Any) -> None:
    """Past `rename-dir-limit` objects, which is 0 unless the mount sets it, gcsfuse answers with EMFILE."""
    folder, units = os.path.realpath(os.fsdecode(source)), f"{os.environ.get('PULUMI_TPU_ROOT')}/run/systemd"
    for unit in os.listdir(units) if os.path.isdir(units) else []:
        if not unit.endswith(".mount"):
            continue
        with open(f"{units}/{unit}") as mount:
            limit, _, bucket = mount.read().partition(" ")
        is_inside = bucket and folder.startswith(os.path.join(bucket, ""))
        if is_inside and sum(len(folders + files) for _, folders, files in os.walk(folder)) > int(limit):
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE), source)


def as_on_bucket(rename: Callable[..., None]) -> Callable[..., None]:
    def checked(src: Any, dst: Any, **options: Any) -> None:
        if os.path.isdir(src) and not os.path.islink(src):
            check_rename(src)
        rename(src, dst, **options)

    return checked
