"""What this package keeps on a host. Later releases must go on reading it.

~/.pulumi-tpu/
  envs/<hash of the lock>/              a virtual environment, never changed once complete
  runtimes/<name>/releases/<hash>/      activate, release.json, secrets.json and, once proven, proof.json
  runtimes/<name>/staged, current       links to releases
  login                                 a link to the `activate` that every shell reads
  services/<name>/, mounts/<name>/      spec.json, and for a service its supervisor, port, state, history and logs
  files/<name>/                         placed.json lists what was copied to each folder, and owners.json by whom
  soft/<name>.env                       this host's place in its soft slice
  auto-release/                         spec.json, the daemon, and the marks `deployed` and `had-jobs`
  agents/<hash>                         on worker 0, the agent of each release that has run a step
  locks/  tools/  mutexes/  containers/
/var/lib/pulumi-tpu/owners/<unit>       the owner of a service or a mount, as units are shared by all users
/var/lib/pulumi-tpu/deploys.lock        with autoRelease, what a deploy, a `run` or a `cp` holds
/var/lib/pulumi-tpu/first-boot.pyz      the daemon that a start-up script has left, with the time of the first boot
"""

from __future__ import annotations

import fcntl
import json
import os
import re
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Iterator

RECORD_BYTES = 512


def home() -> Path:
    return Path.home() / ".pulumi-tpu"


def system(path: str) -> Path:
    """A path such as /dev or /sys, which PULUMI_TPU_ROOT moves, as for a host's root mounted in a container."""
    return Path(os.environ.get("PULUMI_TPU_ROOT", "") + path)


def runtime(name: str) -> Path:
    return home() / "runtimes" / name


def digest(value: Any) -> str:
    import hashlib  # It loads OpenSSL, which a command has no need of.

    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def write(path: Path, text: str, mode: int = 0o600) -> None:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with open(
        os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w", encoding="utf-8", errors="surrogateescape"
    ) as file:
        file.write(text)
    partial.replace(path)


def write_record(path: Path, value: Any) -> None:
    """Writes a little JSON over the file's own block, which still works once the disk is full."""
    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(json.dumps(value).encode().ljust(RECORD_BYTES))


def read_record(path: Path) -> Any:
    """None if nothing has been written."""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        return json.loads(file.read() or "null")
    return None


def partial_of(path: Path) -> Path:
    """Where a file is made before it takes its place. Other hosts may share the folder, so a pid will not do."""
    return path.with_name(f".pulumi-tpu-{os.urandom(8).hex()}")


def link(path: Path, target: Path | str) -> None:
    partial = partial_of(path)
    partial.symlink_to(target)
    partial.replace(path)


def mutex_file(name: str) -> IO[str]:
    (home() / "mutexes").mkdir(parents=True, exist_ok=True)
    return open(home() / "mutexes" / name, "a")


@contextmanager
def mutex(name: str) -> Iterator[None]:
    """Waits for whoever else on this host holds `name`."""
    with mutex_file(name) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def try_lock(file: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def place(path: str) -> Path:
    """A path as the user typed it: absolute, or in the home folder with or without `~/`."""
    return system(path) if path.startswith("/") else Path.home() / re.sub(r"^~(/+|$)", "", path)


def records(kind: str) -> dict[str, Any]:
    """The mounts or the services of this host, by name."""
    return {path.parent.name: json.loads(path.read_text()) for path in sorted((home() / kind).glob("*/spec.json"))}
