"""uv, fetched by the image's own pip and held to its hash."""

from __future__ import annotations

import configparser
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any, Mapping, Sequence

from agent import apt, bundle, layout, shell
from agent.diagnosis import read_log
from agent.failure import HostFailure

# pip has tried every address of the index by the time it prints a timeout, and anything else twice.
UNREACHABLE = r"ConnectTimeoutError|total=3.*(NewConnection|NameResolution|Proxy)Error"


def run(what: str, arguments: Sequence[str], runtime: Mapping[str, Any]) -> None:
    env = {name: value for name, value in runtime["env"].items() if name not in shell.SEARCH_PATHS}
    env.update(index_variables(runtime if arguments[0] == "pip" else {**runtime, "findLinks": []}))
    # In our own folder, uv finds no project of the user's to take settings from.
    options = ["--quiet", "--directory", str(layout.home())]
    shell.must(what, [str(fetch(runtime.get("indexUrl"))), *options, *arguments], env)


def index_variables(runtime: Mapping[str, Any]) -> dict[str, str]:
    """Indexes go in variables, as a URL may hold a password."""
    index = runtime.get("indexUrl") or os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
    variables = {
        "UV_DEFAULT_INDEX": index or pip_index(),
        "UV_INDEX": " ".join([*runtime["extraIndexUrls"], *runtime.get("ownIndexes", [])]),
        # Such an index may have other versions of packages that are not to come from it, as PyTorch's has.
        "UV_INDEX_STRATEGY": "unsafe-first-match" if runtime.get("ownIndexes") else None,
        "UV_FIND_LINKS": ",".join(link.replace(",", "%2C") for link in runtime["findLinks"]),
    }
    return {name: value for name, value in variables.items() if value}


def pip_index() -> str | None:
    """uv does not read pip's settings, which is where an image names its mirror."""
    settings = configparser.RawConfigParser(strict=False)
    settings.read([layout.system("/etc/pip.conf"), Path.home() / ".pip/pip.conf", Path.home() / ".config/pip/pip.conf"])
    return os.environ.get("PIP_INDEX_URL") or settings.get("global", "index-url", fallback=None)


def fetch(index: str | None) -> Path:
    pin = bundle.catalog["uv"]
    folder = layout.home() / "tools" / f"uv-{pin['version']}"
    with layout.mutex("uv"):
        if not folder.exists():
            partial = folder.with_name("uv-partial")
            requirement = " --hash=sha256:".join([f"uv=={pin['version']}", *pin["hashes"]])
            layout.write(folder.with_name("uv.txt"), requirement)
            pip_install(folder.with_name("uv.txt"), partial, index)
            partial.rename(folder)
    return folder / "bin/uv"


def pip_install(requirements: Path, target: Path, index: str | None) -> None:
    def attempt(seconds: int, url: str | None) -> shell.Result:
        shutil.rmtree(target, ignore_errors=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
        options = ["--only-binary=:all:", f"--timeout={seconds}", "--retries=5", "--target", str(target)]
        return shell.run([*pip, *options, "-r", str(requirements)], {"PIP_INDEX_URL": url} if url else {}, UNREACHABLE)

    # The first try is impatient, so that a host with no egress is found in seconds.
    code, log = attempt(4, index)
    if code != 0 and "No module named pip" in log:
        apt.install("python3-pip")
    # A private index need not carry uv.
    for url in dict.fromkeys([index, None]):
        if code != 0 and not re.search(UNREACHABLE, log):
            code, log = attempt(30, url)
    if code != 0:
        raise HostFailure(*read_log(log, "pip could not fetch uv"))
