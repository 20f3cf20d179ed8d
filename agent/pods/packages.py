"""The runtime in pods: resolved once into a ConfigMap, so that a pod made next month installs the same."""

from __future__ import annotations

import gzip
import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any, Mapping, Sequence

from agent import layout
from agent.pods import image
from agent.pods.kube import Kube
from agent.runtime import team_lock, uv
from agent.steps.lock import pins_to_keep, resolve
from agent.transport.worker import Host

LATEST = "pulumi-tpu/latest"
# For the request of a Job that an earlier version made.
NOTHING_COMPILED: Mapping[str, Any] = {"against": [], "forNumpy2": {}}


def lock(kube: Kube, request: dict[str, Any]) -> None:
    """Adds this runtime's lock to the ConfigMap, unless it is there. With the user's own image there is none."""
    wanted = request.get("lock")
    while wanted:
        found = kube.get("configmaps", wanted["configMap"])
        if wanted["key"] in found.get("data", {}):
            return
        runtime = {**wanted["runtime"], **request["settings"]["sources"], "previous": last_lock(found)}
        text = resolve_over_image(with_lock_file(runtime), wanted.get("compiled", NOTHING_COMPILED))
        # A lock with its hashes can outgrow a variable and the ConfigMap, so each install puts them back.
        text = re.sub(r" --hash=\S+", "", text)
        latest = json.dumps({"key": wanted["key"], "upgrade": wanted["runtime"].get("upgrade")})
        metadata = {"resourceVersion": found["metadata"]["resourceVersion"], "annotations": {LATEST: latest}}
        # Another slice's check may get there first, and then its lock stands.
        patch = {"metadata": metadata, "data": {wanted["key"]: text}}
        kube.call("PATCH", kube.path("configmaps", wanted["configMap"]), patch)


def with_lock_file(runtime: Mapping[str, Any]) -> Mapping[str, Any]:
    """The team's files are packed by components/gke/pod-lock-file.ts."""
    if "lockFile" not in runtime:
        return runtime
    return {**runtime, "team": json.loads(gzip.decompress(Path(runtime["lockFile"]).read_bytes()))}


def resolve_over_image(runtime: Mapping[str, Any], compiled: Mapping[str, Any]) -> str:
    """This pod has the image that the lock is for. What its packages are built against stays, wherever that fits."""

    def keeping(pins: str, more: Sequence[str] = ()) -> str:
        previous = {"lock": pins, "upgrade": runtime.get("upgrade")}
        wanted = {**runtime, "requirements": [*runtime["requirements"], *more], "previous": previous}
        return resolve(Host(0, [], {}), wanted)

    kept = pins_to_keep(runtime)
    text = keeping(kept + image.pins(compiled["against"], kept))
    more = image.outdated(text, compiled["forNumpy2"])
    return keeping(kept + text, more) if more else text


def last_lock(config_map: dict[str, Any]) -> dict[str, Any]:
    """Format version 1 did not say which of its locks was the last, so then the pins of all are offered."""
    locks = config_map.get("data", {})
    latest = json.loads(config_map["metadata"].get("annotations", {}).get(LATEST, "{}"))
    return {**latest, "lock": locks.get(latest.get("key")) or "\n".join(locks.values())}


def install(request: dict[str, Any]) -> None:
    requirements = layout.home() / "lock.txt"
    sources = with_lock_file({**request, **request["settings"]["sources"]})
    hashed = [*team_lock.requirements_of(sources), *sources.get("team", {}).get("constraints", [])]
    layout.write(requirements, team_lock.with_hashes(os.environ["PULUMI_TPU_LOCK"], hashed))
    where = ["--python", sys.executable, "--target", request["target"]]
    # On the same volume uv links files from its cache, where it would otherwise copy them and take twice the disk.
    cache = os.path.join(request["target"], ".cache")
    os.environ.setdefault("UV_CACHE_DIR", cache)
    uv.run("uv pip install", ["pip", "install", "--no-deps", *where, "-r", str(requirements)], sources)
    shutil.rmtree(cache, ignore_errors=True)
