"""The `sitecustomize` of a command that runs beside a job. It keeps JAX from joining the job's coordinator."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any, NoReturn

REASON = os.environ.get("PULUMI_TPU_BESIDE", "")


def refuse(*_: object, **__: object) -> NoReturn:
    raise RuntimeError(f"jax.distributed.initialize() is refused, as {REASON} and would be ended by it")


class Guard:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "jax._src.distributed" else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_guard(module: ModuleType) -> None:
            execute(module)
            module.initialize = refuse  # type: ignore[attr-defined]

        spec.loader.exec_module = execute_and_guard  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, Guard())
# Python loads only the first module of this name, so the host's own is run from here.
hidden = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != os.path.dirname(__file__)])
if hidden and hidden.loader:
    hidden.loader.exec_module(module_from_spec(hidden))
