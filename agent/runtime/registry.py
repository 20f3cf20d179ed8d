"""Fetching a container image."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from agent import apt, layout, shell
from agent.diagnosis import last_lines, read_log
from agent.failure import HostFailure
from agent.runtime.container import DOCKER
from agent.transport import worker
from agent.transport.worker import Host

GOOGLE_REGISTRIES = (".pkg.dev", "gcr.io")


def fetch(host: Host, image: str) -> str:
    """Gives the image's name with its digest. One that the host lacked is noted, to be removed once unused."""
    require_docker()
    had = shell.run([*DOCKER, "image", "inspect", "--format={{.Id}}", image]).code == 0
    pinned = pull(image)
    mark = layout.home() / "images" / layout.digest(pinned)
    if not had or mark.exists():
        layout.write(mark, json.dumps(pinned))
    return pinned


def pull(image: str) -> str:
    trust_google_registry(image.split("/")[0])
    code, log = shell.run([*DOCKER, "pull", "--quiet", image])
    if code != 0:
        finding = read_log(log, "")
        raise HostFailure(
            finding.kind if finding.kind in ("disk", "no-sudo") else "image",
            f"{image} could not be pulled",
            last_lines(log),
        )
    if "@" in image:
        return image
    found = shell.must("docker inspect", [*DOCKER, "image", "inspect", "--format={{json .RepoDigests}}", image])
    # Docker shortens the names of its own hub. An image may also be known under other repositories' names.
    repository = image.rsplit(":", 1)[0] if ":" in image.split("/")[-1] else image
    digests = [entry.split("@") for entry in json.loads(found.splitlines()[-1])]
    return next((f"{image}@{digest}" for name, digest in digests if repository.endswith(name)), image)


def require_docker() -> None:
    """Compute Engine's TPU images have none."""
    with layout.mutex("docker"):
        if shell.run(["docker", "--version"]).code == 127:
            worker.progress("installing Docker")
            apt.install("docker.io")


def trust_google_registry(registry: str) -> None:
    """Has Docker sign in as the host's service account."""
    if not (registry.endswith(GOOGLE_REGISTRIES) and shutil.which("docker-credential-gcloud")):
        return
    path = Path.home() / ".docker/config.json"
    with layout.mutex("docker"):
        settings = json.loads(path.read_text()) if path.exists() else {}
        settings.setdefault("credHelpers", {}).setdefault(registry, "gcloud")
        layout.write(path, json.dumps(settings, indent=2))
