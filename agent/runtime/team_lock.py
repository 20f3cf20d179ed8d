"""A team's own requirements or uv project, on their way into a runtime's lock."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any, Mapping, Sequence

from agent import bundle, layout
from agent.runtime import uv


def requirements_of(runtime: Mapping[str, Any]) -> list[str]:
    """One to a line, each with its hashes."""
    team = runtime.get("team", {})
    if "project" not in team:
        return list(team.get("requirements", []))
    with tempfile.TemporaryDirectory() as folder:
        for name, text in team["project"].items():
            layout.write(Path(folder, name), text)
        options = [*bundle.catalog["uv"]["export"], *(f"--extra={extra}" for extra in team["extras"])]
        exported = Path(folder, "exported.txt")
        uv.run("uv export", [*options, "--project", folder, "--output-file", str(exported)], runtime)
        return re.sub(r"\s*\\\n\s*", " ", exported.read_text()).splitlines()


def with_hashes(lock: str, requirements: Sequence[str]) -> str:
    """Resolving drops the team's hashes. Put back, they are checked on every host."""
    hashes: dict[str, list[str]] = {}
    for requirement in requirements:
        text, *own = requirement.split(" --hash=")
        hashes.setdefault(pin_of(text), []).extend(own)
    return "".join(" --hash=".join([line, *hashes.get(pin_of(line), [])]) + "\n" for line in lock.splitlines())


def name_of(package: str) -> str:
    """As an index compares it."""
    return re.sub(r"[-_.]+", "-", package).lower()


def pin_of(requirement: str) -> str:
    """The same for any spelling of one package at one version."""
    name, _, version = re.sub(r"\[.*?\]|;.*|\s", "", requirement).lower().partition("==")
    return name_of(name) + "==" + re.sub(r"(\.0+)+$", "", version)
