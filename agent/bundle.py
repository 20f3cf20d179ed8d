"""The agent arrives as one line and is imported from memory, so there is nothing to install or to go stale."""

from __future__ import annotations

import importlib
import json
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

line = b""
"""The bundle as it arrived, to pass on to other hosts."""
command = ""
"""The shell command that reads such a line."""
sources: dict[str, str] = {}
catalog: dict[str, Any] = {}
"""Facts from the package's catalogue."""


class Importer:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_package = any(other.startswith(f"{name}.") for other in sources)
        return ModuleSpec(name, self, is_package=is_package) if name in sources or is_package else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(sources.get(module.__name__, ""), module.__name__, "exec"), module.__dict__)


def write_program(path: Path, main: str) -> None:
    """The agent as a file that Python can run, for what outlives a step."""
    import zipfile  # Slow to load, and seldom needed.

    files = {f"{module.replace('.', '/')}.py": source for module, source in sources.items()}
    packages = {f"{name.rpartition('/')[0]}/__init__.py": "" for name in files}
    partial = path.with_name(f".{path.name}")
    with zipfile.ZipFile(partial, "w") as archive:
        for name, source in {"__main__.py": main, "catalog.json": json.dumps(catalog), **packages, **files}.items():
            archive.writestr(name, source)
    partial.replace(path)


def restore(program: Path) -> None:
    """Such a file starts with no sources and no catalogue, which only a probe needs."""
    import zipfile

    with zipfile.ZipFile(program) as archive:
        catalog.update(json.loads(archive.read("catalog.json")))
        probes = [name for name in archive.namelist() if name.startswith("agent/probes/")]
        sources.update({name[:-3].replace("/", "."): archive.read(name).decode() for name in probes})


def start(received: bytes, contents: dict[str, Any]) -> None:
    global line, command
    line, command = received, contents["command"]
    sources.update(contents["sources"])
    catalog.update(contents["catalog"])
    sys.meta_path.insert(0, Importer())
    importlib.import_module(contents["entry"]).main()
