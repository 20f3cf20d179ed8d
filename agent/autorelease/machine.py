"""What can be asked of a host on which no deploy has put anything."""

from __future__ import annotations

import subprocess

from agent import layout

ASK_SECONDS = 15
UNITS = "/etc/systemd/system"


def has_login() -> bool:
    """A step is a login too. A session that is `closing` has ended, and only left a process behind, as tmux does."""
    lines = ask("loginctl", "list-sessions", "--no-legend").splitlines()
    sessions = [line.split()[0] for line in lines if line.strip()]
    if not sessions:
        return False
    return any(state != "closing" for state in ask("loginctl", "show-session", "-pState", "--value", *sessions).split())


def service_units() -> list[str]:
    return sorted(path.name for path in layout.system(UNITS).glob("pulumi-tpu-*.service"))


def ask(*command: str, seconds: float | None = ASK_SECONDS) -> str:
    """Whatever cannot be found out is an error, and never "idle"."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=seconds)
    if done.returncode != 0:
        said = (done.stdout + done.stderr).strip()[-200:]
        raise OSError(f"{' '.join(command[:4])} exited with status {done.returncode}: {said}")
    return done.stdout
