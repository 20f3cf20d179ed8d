"""Installs what the deployer had: Node, the Pulumi CLI, and the packages that snapshot/installs.ts lists."""

from __future__ import annotations

import hashlib
import importlib.util
import shutil
from pathlib import Path
from typing import Any, Mapping

from agent.watcher.archive import Project
from agent.watcher.machine import HOME, Failed, kept, run

NODE_RELEASES = "https://nodejs.org/dist"
PULUMI_RELEASES = "https://get.pulumi.com/releases/sdk"


def node(version: str) -> Path:
    """Gives the folder of its programs."""
    at = f"{NODE_RELEASES}/v{version}"
    return release(f"{at}/node-v{version}-linux-x64.tar.gz", f"{at}/SHASUMS256.txt") / "bin"


def pulumi(version: str) -> Path:
    at = f"{PULUMI_RELEASES}/pulumi"
    return release(f"{at}-v{version}-linux-x64.tar.gz", f"{at}-{version}-checksums.txt")


def release(url: str, checksums: str) -> Path:
    name = url.rpartition("/")[2]

    def download(folder: Path) -> None:
        curl = ["curl", "--fail", "--silent", "--show-error", "--location", "--retry", "3", "--connect-timeout", "20"]
        run([*curl, "--output", name, url], folder)
        digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
        if [digest, name] not in [line.split() for line in run([*curl, checksums], folder).splitlines()]:
            raise Failed(f"{url} does not have the checksum that its makers publish.")
        run(["tar", "--extract", "--no-same-owner", "--strip-components=1", "--file", name], folder)
        (folder / name).unlink()

    return kept(f"tools/{name}", download)


def packages(project: Project, env: Mapping[str, str]) -> Path:
    """Gives the path of our command line. What an earlier snapshot has installed is used again, or deleted."""
    nodes, python = project.installs["node"], project.installs.get("python")
    wanted = [install["key"] for install in [*nodes, python] if install]
    for folder in (HOME / "packages").glob("*"):
        if folder.name not in wanted:
            shutil.rmtree(folder)
    for install in nodes:
        link(node_packages(project, install, env), project.path(install["folder"]) / "node_modules")
    if python:
        link(python_packages(project, python, env), project.path(python["virtualenv"]))
    return project.path(nodes[0]["folder"]) / "node_modules/pulumi-tpu/dist/cli/main.js"


def node_packages(project: Project, install: Mapping[str, Any], env: Mapping[str, str]) -> Path:
    def make(folder: Path) -> None:
        (folder / "pulumi-tpu.tgz").write_bytes(project.tarball)
        for name, text in install["files"].items():
            (folder / name).write_text(text, encoding="utf-8")
        run(["npm", "install", "--no-audit", "--no-fund", "--loglevel=error"], folder, env)

    return kept(f"packages/{install['key']}", make) / "node_modules"


def python_packages(project: Project, install: Mapping[str, Any], env: Mapping[str, str]) -> Path:
    def make(folder: Path) -> None:
        # Debian has this part of Python in a package of its own.
        if not importlib.util.find_spec("ensurepip"):
            for words in (["update"], ["install", "--yes", "python3-venv"]):
                run(["apt-get", "-o", "DPkg::Lock::Timeout=600", *words], folder, env)
        run(["python3", "-m", "venv", "venv"], folder, env)
        (folder / "pins.txt").write_text("\n".join(install["pins"]))
        # pip builds the SDK where it finds it, and the project must stay as it was deployed.
        scratch = Path(shutil.copytree(HOME / "snapshot", folder / "scratch", symlinks=True))
        main = scratch / project.path(install["main"]).relative_to(HOME / "snapshot")
        pip = [str(folder / "venv/bin/python"), "-m", "pip", "install", "--quiet"]
        run([*pip, "--requirement", "requirements.txt", "--constraint", str(folder / "pins.txt")], main, env)
        shutil.rmtree(scratch)

    return kept(f"packages/{install['key']}", make) / "venv"


def link(installed: Path, folder: Path) -> None:
    """The folder itself is a real one, as a `.gitignore` line for a folder fits no link."""
    folder.mkdir(parents=True, exist_ok=True)
    for entry in installed.iterdir():
        (folder / entry.name).symlink_to(entry)
