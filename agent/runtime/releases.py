"""A release is an environment with its variables. It is staged, then proven, and only then put in force."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Any, Mapping

from agent import layout, output
from agent.shell import SEARCH_PATHS
from agent.transport.worker import Host

# The agent's own sessions skip it, so that no step depends on the runtime that it may be replacing.
LOGIN_HOOK = (
    'case "${BASH_EXECUTION_STRING-}" in *pulumi-tpu-agent) ;; '
    '*) if [ -r "$HOME/.pulumi-tpu/login" ]; then . "$HOME/.pulumi-tpu/login"; fi ;; esac  # added by pulumi-tpu\n'
)


def activation_script(environment: Path | None, variables: Mapping[str, str]) -> str:
    def export(name: str, value: str) -> str:
        rest = f'"${{{name}:+:${name}}}"' if name in SEARCH_PATHS else ""
        return f"export {name}={shlex.quote(value)}{rest}\n"

    exports = sorted(variables.items())
    exports += [("VIRTUAL_ENV", str(environment)), ("PATH", str(environment / "bin"))] if environment else []
    # Another runtime's variables must not outlast it: its TPU_LIBRARY_PATH would beat this one's libtpu.
    exports.append(("PULUMI_TPU_EXPORTED", " ".join(name for name in sorted(variables) if name not in SEARCH_PATHS)))
    forget = 'eval "unset PULUMI_TPU_EXPORTED ${PULUMI_TPU_EXPORTED-}"\n'
    return forget + "".join(export(*pair) for pair in exports) + 'ulimit -n "$(ulimit -Hn)" 2>/dev/null || :\n'


def stage(name: str, environment: Path | None, variables: Mapping[str, str], manifest: Mapping[str, Any]) -> str:
    script = activation_script(environment, variables)
    release = layout.runtime(name) / "releases" / layout.digest([script, manifest])
    current = (layout.runtime(name) / "current").resolve()
    if current.exists() and means_the_same(current, script, manifest):
        release = current
    else:
        layout.write(release / "activate", script)
        layout.write(release / "release.json", json.dumps(manifest))
    layout.write(release / "secrets.json", json.dumps(output.hidden()))
    layout.link(layout.runtime(name) / "staged", release)
    return release.name


def secrets_of(activation: Path | None) -> list[str]:
    """What a job in this release must not have in its log."""
    return list((activation and layout.read_record(activation.with_name("secrets.json"))) or [])


def means_the_same(release: Path, script: str, manifest: Mapping[str, Any]) -> bool:
    """Format version 1 wrote the variables in the order in which they were typed."""

    def words(text: str) -> list[str]:
        return sorted(word for word in shlex.split(text) if not word.startswith("PULUMI_TPU_EXPORTED="))

    its_script = (release / "activate").read_bytes().decode(errors="surrogateescape")
    return words(its_script) == words(script) and json.loads((release / "release.json").read_text()) == manifest


def is_in_force(name: str) -> bool:
    """Whether the staged release is the current one."""
    return (layout.runtime(name) / "staged").resolve() == (layout.runtime(name) / "current").resolve()


def earlier_proof(name: str) -> Any:
    proof = layout.runtime(name) / "staged/proof.json"
    return json.loads(proof.read_text()) if is_in_force(name) and proof.exists() else None


def activate(host: Host, args: dict[str, Any]) -> None:
    runtime = layout.runtime(args["runtime"])
    if args["proof"]:
        layout.write(runtime / "staged/proof.json", json.dumps(args["proof"]))
    layout.link(runtime / "current", (runtime / "staged").resolve())
    login, script = layout.home() / "login", runtime / "current/activate"
    with layout.mutex("login"):
        if args["login"] == "always" or (args["login"] == "if-free" and not login.exists()):
            layout.link(login, script)
            hook_into_shells()
        elif args["login"] == "never" and login.resolve() == script.resolve():
            login.unlink()


def hook_into_shells() -> None:
    """Ubuntu's .bashrc returns early under `ssh host command`, so the hook goes first. A profile's word is the last."""
    profiles = [Path.home() / name for name in (".bash_profile", ".bash_login", ".profile")]
    profile = next((path for path in profiles if path.exists()), profiles[-1])
    for path, first in ((Path.home() / ".bashrc", True), (profile, False)):
        text = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
        if LOGIN_HOOK not in text:
            mode = path.stat().st_mode & 0o777 if path.exists() else 0o644
            layout.write(path.resolve(), LOGIN_HOOK + text if first else f"{text}\n{LOGIN_HOOK}", mode)
