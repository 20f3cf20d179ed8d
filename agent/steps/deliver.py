"""Keeps the agent's own bundle on worker 0, for the loader."""

from __future__ import annotations

from pathlib import Path

from agent import bundle, layout
from agent.steps.types import DeliverArgs
from agent.transport.relay import Relay


def lead(relay: Relay, args: DeliverArgs) -> dict[str, str]:
    """The second place is for when the first cannot be written."""
    usual, spare = (Path(place).expanduser() for place in args["places"])
    try:
        keep(usual, 0o600)
    except OSError:
        # The host's other users may come to need this one too.
        keep(spare, 0o644)
    return {}


def keep(path: Path, mode: int) -> None:
    if not (path.exists() and path.read_bytes() == bundle.line):
        layout.write(path, bundle.line.decode(), mode)
