"""The start-up script of a watcher. It runs no code from the bucket before the state has vouched for it."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import time
from typing import Any

from agent import google, metadata
from agent.failure import HostFailure
from agent.watcher import archive, installs
from agent.watcher.machine import HOME, Failed, run
from agent.watcher.signs import Signs

# cli/watch/duty.ts has the same.
START_AGAIN = 75
PAUSE_SECONDS = 10
LONGEST_PAUSE_SECONDS = 120
# A watch that has lasted so long was not failing.
SETTLED_SECONDS = 600
TELL_SECONDS = 1800
GIVE_UP_SECONDS = 86_400


def main() -> None:
    """Returns when the machine is to power off."""
    failures: list[float] = []
    signs = Signs()
    while not failures or time.monotonic() - failures[0] < GIVE_UP_SECONDS:
        started = time.monotonic()
        try:
            return serve(signs)
        except Exception as error:
            if isinstance(error, Failed) and error.status == START_AGAIN:
                failures = []
                time.sleep(1)
                continue
            failures = [*(failures if time.monotonic() - started < SETTLED_SECONDS else []), time.monotonic()]
            signs.fail(describe(error), is_repeated=len(failures) > 1)
            if failures[-1] - failures[0] > TELL_SECONDS:
                signs.alert(describe(error))
            time.sleep(min(PAUSE_SECONDS * (len(failures) - 1) + 1, LONGEST_PAUSE_SECONDS))


def describe(error: Exception) -> str:
    return f"{error} {error.finding.detail}".strip() if isinstance(error, HostFailure) else str(error)


def serve(signs: Signs) -> None:
    """Follows the orders that the state has now, until the watch ends."""
    settings = json.loads(metadata.read("instance/attributes/pulumi-tpu-watcher") or "")
    signs.begin(settings)
    secrets = read_secrets(settings)
    signs.secrets = secrets
    env = {
        **os.environ,
        "HOME": str(HOME),
        "GOOGLE_PROJECT": settings["project"],
        "PULUMI_BACKEND_URL": settings["backend"],
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        # The deployer has checked the types, which takes more memory than all the rest.
        "PULUMI_NODEJS_TRANSPILE_ONLY": "true",
    }
    orders = read_orders(settings, {**env, **secrets})
    signs.mark = orders["mark"]
    signs.give("starting", "It is installing the project.")
    node, pulumi = installs.node(orders["tools"]["node"]), installs.pulumi(orders["tools"]["pulumi"])
    env["PATH"] = f"{node}:{pulumi}:{env['PATH']}"
    project = archive.unpack(fetch(settings, orders))
    # What is installed may run scripts of its own, which get no secret.
    command_line = installs.packages(project, env)
    watch = ["node", str(command_line), "watch", "--stack", settings["stack"], "--as-watcher", orders["mark"]]
    run(watch, project.folder, {**env, **secrets}, seconds=None, is_shown=True)


def read_secrets(settings: dict[str, Any]) -> dict[str, str]:
    if "secretUrl" not in settings:
        return {}
    answer = google.call("GET", settings["secretUrl"], "roles/secretmanager.secretAccessor")
    if not answer:
        raise Failed("Its secret is not in Secret Manager.")
    return dict(json.loads(base64.b64decode(answer["payload"]["data"])))


def read_orders(settings: dict[str, Any], env: dict[str, str]) -> dict[str, Any]:
    """As state/watcher-record.ts describes them."""
    export = [str(installs.pulumi(settings["pulumi"]) / "pulumi"), "stack", "export", "--stack", settings["fullName"]]
    deployment = json.loads(run(export, HOME, env))["deployment"] or {}
    for resource in deployment.get("resources", []):
        if resource["type"].endswith(":Snapshot") and resource.get("outputs", {}).get("name") == settings["name"]:
            return dict(resource["outputs"])
    raise Failed("The state has no snapshot for this watcher yet.")


def fetch(settings: dict[str, Any], orders: dict[str, Any]) -> bytes:
    url = f"{settings['objectsUrl']}/{orders['object'].replace('/', '%2F')}?alt=media"
    packed = google.send("GET", url, "roles/storage.objectUser")
    if hashlib.sha256(packed).hexdigest() != orders["sha256"]:
        what = "is not the one that the state names, so somebody has changed it" if packed else "is gone"
        raise Failed(f"The snapshot in gs://{settings['name']} {what}. Nothing of it was run.")
    return packed
