"""How worker 0 logs in to the other hosts."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from agent import bundle
from agent.diagnosis import last_lines
from agent.failure import Finding

OPTIONS = {
    "BatchMode": "yes",
    "ConnectTimeout": "11",
    # Four silent intervals: a dead host is named within 15 seconds.
    "ServerAliveInterval": "3",
    "ServerAliveCountMax": "3",
    # The cheapest first. The default, a post-quantum exchange, takes three times as long over 256 hosts.
    "KexAlgorithms": "ecdh-sha2-nistp256,curve25519-sha256",
    "GlobalKnownHostsFile": "/dev/null",
    "LogLevel": "ERROR",
}
# Words of a failed login, what they mean, and for how many seconds they may still pass on a host that has just booted.
REFUSALS = (
    ("host key verification failed", "ssh", "its host key is not the pinned one", 0),
    ("permission denied", "ssh", "it rejects the slice's key", 60),
    ("connection refused", "host-down", "it refuses connections", 10),
    ("timed out", "host-down", "it does not answer", 0),
    ("", "host-down", "it drops connections", 10),
)


def judge_login(log: str) -> tuple[Finding, int]:
    """Why a login failed, and how long it is worth trying."""
    _, kind, evidence, patience = next(refusal for refusal in REFUSALS if refusal[0] in log.lower())
    return Finding(kind, evidence, last_lines(log)), patience


def as_option(path: Path) -> str:
    """ssh splits an option's value at spaces."""
    return f'"{path}"'


@contextmanager
def ssh_commands(request: dict[str, Any]) -> Iterator[list[list[str]]]:
    """The command that starts the agent on each host. The key is never on disk, and its ssh-agent ends with us."""
    hosts = request["hosts"]
    with tempfile.TemporaryDirectory() as folder, holding(request.get("relayKey"), Path(folder)) as identity:
        known = Path(folder) / "known_hosts"
        known.write_text(
            "".join(f"host-{i} {host['hostKey']}\n" for i, host in enumerate(hosts) if host.get("hostKey"))
        )

        def command(index: int, host: dict[str, Any]) -> list[str]:
            options = {
                **OPTIONS,
                **identity,
                "UserKnownHostsFile": as_option(known),
                "HostKeyAlias": f"host-{index}",
                "StrictHostKeyChecking": "yes" if host.get("hostKey") else "accept-new",
            }
            flags = [f"-o{name}={value}" for name, value in options.items()]
            login = ["-p", str(request["port"]), "-l", request["user"], "--", host["address"]]
            return ["ssh", "-T", "-F", "/dev/null", *flags, *login, bundle.command]

        yield [command(index, host) for index, host in enumerate(hosts)]


@contextmanager
def holding(key: str | None, folder: Path) -> Iterator[dict[str, str]]:
    """With no key, ssh uses what worker 0 has: its own keys, or a forwarded agent."""
    if not key:
        yield {}
        return
    socket = folder / "agent"
    # `cat` ends when we do, however we do, and then the shell ends the agent.
    script = 'ssh-agent -D -a "$0" >/dev/null & cat; kill $!'
    with subprocess.Popen(["sh", "-c", script, socket], stdin=subprocess.PIPE, start_new_session=True):
        for attempt in range(1000, 0, -1):
            added = subprocess.run(
                ["ssh-add", "-q", "-"],
                input=key.strip() + "\n",
                env={**os.environ, "SSH_AUTH_SOCK": str(socket)},
                capture_output=True,
                text=True,
            )
            # Status 2 means that the agent is not listening yet.
            if added.returncode != 2 or attempt == 1:
                break
            time.sleep(0.004)
        if added.returncode != 0:
            raise ValueError(f"ssh-add did not take the relay key: {added.stderr.strip()}")
        yield {"IdentityAgent": as_option(socket), "IdentityFile": "none"}
