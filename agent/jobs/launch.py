"""Starts a user's program inside a runtime. Values travel in the environment, never through a shell's parser."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from agent import layout, output
from agent.failure import HostFailure
from agent.jobs import paths
from agent.program import BASH
from agent.runtime import container
from agent.shell import SEARCH_PATHS
from agent.transport.worker import Host


class Launch(NamedTuple):
    command: Sequence[str]
    env: Mapping[str, str]
    directory: Path

    def start(self, stderr: int = subprocess.STDOUT, stdin: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self.command,
            env=self.env,
            cwd=self.directory,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )


def prepare(host: Host, job: Mapping[str, Any], container_name: str = "") -> Launch:
    """A job has a `script` or a `command`, and may have `env`, a `directory`, and a `runtime` or its own `image`."""
    directory = layout.place(job.get("directory") or "~")
    if not directory.is_dir():
        raise HostFailure("job-setup", f"the directory {output.redact(job['directory'])} does not exist")
    expand = paths.expander()
    variables = {
        "PYTHONUNBUFFERED": "1",
        **host.env,
        "PULUMI_TPU_WORKER": str(host.worker),
        "PULUMI_TPU_HOSTS": ",".join(host.addresses),
        **{name: expand(value) for name, value in job.get("env", {}).items()},
        **({"PULUMI_TPU_SCRIPT": job["script"]} if "script" in job else {}),
    }
    command = BASH if "script" in job else [expand(word) for word in job.get("command", [])]
    script = None if job.get("image") else activation(job.get("runtime"))
    if job.get("image"):
        options = ["--entrypoint="] if "script" in job else []
        options += [container.volume(str(directory)), f"--workdir={directory}"] if job.get("directory") else []
        prefix = container.command(job["image"], variables, options, container_name)
    else:
        prefix = container.entering(script, variables, directory, container_name, bool(job.get("input")))
    env = activated(script)
    for name, value in variables.items():
        env[name] = f"{value}:{env[name]}" if name in SEARCH_PATHS and env.get(name) else value
    return Launch([*prefix, *command], env, directory)


def activation(runtime: str | None) -> Path | None:
    """The script of a runtime that is in force. With no name, that of every login, if there is one."""
    script = layout.runtime(runtime) / "current/activate" if runtime else layout.home() / "login"
    if runtime and not script.exists():
        names = sorted(path.parent.name for path in layout.runtime("").glob("*/current"))
        raise HostFailure("job-setup", f'no runtime "{runtime}" is in force; it has {", ".join(names) or "none"}')
    return script.resolve() if script.exists() else None


def activated(script: Path | None) -> dict[str, str]:
    env = dict(os.environ)
    if script:
        listing = subprocess.check_output(["sh", "-c", '. "$0" >&2 && exec env -0', script], stdin=subprocess.DEVNULL)
        env = dict(os.fsdecode(entry).split("=", 1) for entry in listing.split(b"\0") if entry)
    # Where it finds this, bash reads .bashrc even for a script.
    env.pop("SSH_CLIENT", None)
    return env
