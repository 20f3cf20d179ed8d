"""Running in a container, with the chips."""

from __future__ import annotations

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any, Mapping, Sequence

from agent import layout
from agent.failure import HostFailure

# With -E, variables reach the client without standing in a command line.
DOCKER = ["sudo", "-n", "-E", "docker"]
DROPPED_BY_SUDO = re.compile("PATH$|PYTHON|LD_")
# Sources: Google's tpu/docs/run-in-container, and vLLM's guide to TPUs.
TPU_FLAGS = ["--privileged", "--network=host", "--ipc=host", "--ulimit=memlock=-1", "--ulimit=nofile=1048576"]

_reapers: list[subprocess.Popen[bytes]] = []


def command(image: str, variables: Mapping[str, str], options: Sequence[str] = (), name: str = "") -> list[str]:
    """`docker run`, up to the image. It must be started with `variables` in its environment."""
    name = name or f"pulumi-tpu-{os.urandom(6).hex()}"
    reap(name)
    dropped = {key: value for key, value in variables.items() if DROPPED_BY_SUDO.match(key)}
    passed = [f"--env={key}" for key in variables if key not in dropped]
    if any("\n" in value for value in dropped.values()):
        raise HostFailure("job-setup", f"a container cannot be given a line break in any of {', '.join(dropped)}")
    if dropped:
        layout.write(variables_file(name), "".join(f"{key}={value}\n" for key, value in dropped.items()))
        passed.append(f"--env-file={variables_file(name)}")
    folders = [str(Path.home()), *(mount["where"] for mount in layout.records("mounts").values())]
    volumes = [volume(folder) for folder in folders]
    flags = ["--rm", "--init", "--log-driver=none", f"--name={name}", *TPU_FLAGS]
    return [*DOCKER, "run", *flags, *dict.fromkeys([*volumes, *options]), *passed, image]


def variables_file(name: str) -> Path:
    """For the variables that sudo drops. On the command line, every user of the host could read them."""
    return layout.home() / "containers" / f"{name}.{os.getpid()}.env"


def volume(folder: str) -> str:
    """The flag that shows a folder at the same path inside. Its value is a line of CSV."""
    quoted = folder.replace('"', '""')
    return f'--mount=type=bind,"source={quoted}","target={quoted}"'


def reap(name: str) -> None:
    """A container outlives its client. This one goes when we do, however we do, so that it cannot keep the chips."""
    script = ["sh", "-c", 'cat; rm -f "$0"; exec "$@"', str(variables_file(name)), *DOCKER, "rm", "--force", name]
    quiet = subprocess.DEVNULL
    _reapers.append(subprocess.Popen(script, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True))


def manifest_of(activation: Path | None) -> dict[str, Any]:
    path = activation.resolve().with_name("release.json") if activation else None
    return json.loads(path.read_text()) if path and path.exists() else {}


def entering(
    activation: Path | None,
    variables: Mapping[str, str],
    directory: Path | None = None,
    name: str = "",
    has_input: bool = False,
) -> list[str]:
    """What goes before a command to run it in a release's image. Empty for a release that is installed on the host."""
    manifest = manifest_of(activation)
    if "image" not in manifest:
        return []
    folder = str(directory or Path.home())
    options = ["--entrypoint=", f"--env=HOME={Path.home()}", volume(folder), f"--workdir={folder}"]
    options += ["--interactive"] if has_input else []
    return command(manifest["image"], {**manifest["imageEnv"], **variables}, options, name)
