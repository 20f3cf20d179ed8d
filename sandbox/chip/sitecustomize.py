"""Fits the simulated chip to every Python on a sandbox host, at the moment that it imports a framework, and the
simulated bucket when it renames a folder."""

from __future__ import annotations

import os
import sys
import time
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# At once, as pip refuses a hook that imports anything after an install has begun.
from simulated_bucket import as_on_bucket

# The module that starts a framework's devices, and the one here that answers it.
FITTINGS = {"jax": "simulated_jax", "torch_xla": "simulated_torch_xla", "tensorflow": "simulated_tensorflow"}
# Without this, a real libtpu would call the metadata server at Google's address.
SKIP_METADATA = "TPU_SKIP_MDS_QUERY"
# A pod has its own network already.
CUT_OFF = "KUBERNETES_SERVICE_HOST" in os.environ or (
    PathFinder.find_spec("torch_xla") is not None and __import__("own_network").enter()
)


class Fitter:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in FITTINGS else None
        if spec is None or spec.loader is None:
            return None
        if name == "torch_xla" and not CUT_OFF:
            raise ImportError("The sandbox runs torch_xla only in a network namespace, and could not make one.")
        execute = spec.loader.exec_module

        def execute_and_fit(module: ModuleType) -> None:
            while os.path.exists(f"{os.environ.get('PULUMI_TPU_ROOT')}/etc/stuck"):
                time.sleep(1)
            was_set = SKIP_METADATA in os.environ
            os.environ.setdefault(SKIP_METADATA, "1")
            execute(module)
            __import__(FITTINGS[name]).fit(module)
            if name == "jax" and not was_set:
                # JAX is to ask the host's server. Only C code, such as libtpu, still sees the variable.
                del os.environ[SKIP_METADATA]
                os.putenv(SKIP_METADATA, "1")

        spec.loader.exec_module = execute_and_fit  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, Fitter())
os.rename, os.replace = as_on_bucket(os.rename), as_on_bucket(os.replace)
if os.environ.get("USER") == "root" and "INVOCATION_ID" in os.environ:
    # A service of root's own comes from a start-up script, and knows the other hosts only as their metadata names them.
    __import__("simulated_firewall").resolve_only_instances()
