"""Keeps a command from the chips and the coordinator of a job that runs beside it. Any other command works as usual."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from agent import bundle, layout
from agent.autorelease.rules import AT_WORK
from agent.jobs import launch
from agent.runtime import container
from agent.transport.worker import Host


def jobs_at_work(host: Host, only_with_chips: bool) -> list[str]:
    """The names of this host's services that have the chips, or may take them at any moment."""
    units = sorted(path.name for path in layout.system("/etc/systemd/system").glob("pulumi-tpu-*.service"))
    if not units:
        return []
    # Imported here, as a host with no service needs none of it.
    from agent.devices import facts
    from agent.jobs import health, systemd

    specs, healths = layout.records("services"), health.of_host(host)
    names = {name for name in specs if healths[name]["state"] in AT_WORK and not specs[name].get("background")}
    if only_with_chips or not names:
        holding = set(facts.services_holding(facts.holders(facts.device_nodes())).values())
        names = holding if only_with_chips else names | holding
    # Another user's specs cannot be read.
    others = [] if only_with_chips else [unit[len("pulumi-tpu-") : -len(".service")] for unit in units]
    return sorted(names | {name for name in others if name not in specs and systemd.is_active(f"pulumi-tpu-{name}")})


@contextmanager
def beside(jobs: Sequence[str], command: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Gives the command with variables that fail any attempt, in words that name the job."""
    if not jobs:
        yield command
        return
    import tempfile  # Slow to load, and seldom needed.

    reason = f'the job "{jobs[0]}" is running'
    # A full disk must not stop the command, and containers see this folder too.
    with tempfile.TemporaryDirectory(prefix="pulumi-tpu-", dir="/dev/shm") as folder:
        # Every framework loads libtpu from this path, and quotes it when that fails.
        library = Path(folder, f"the-chips-are-kept-for-the-job-{jobs[0]}")
        library.write_text(f"This is no library, as {reason}.\n")
        Path(folder, "sitecustomize.py").write_text(bundle.sources["agent.probes.beside_job"])
        env = {**command.get("env", {}), "TPU_LIBRARY_PATH": str(library), "PULUMI_TPU_BESIDE": reason}
        # This is no address, and so stops a Python that does not load the module.
        env["JAX_COORDINATOR_ADDRESS"] = reason
        # In a container the variable would replace the image's own.
        if "image" not in container.manifest_of(launch.activation(command.get("runtime"))):
            env["PYTHONPATH"] = ":".join(filter(None, [folder, env.get("PYTHONPATH")]))
        yield {**command, "env": env}
