"""What Google says of hosts that do not answer. No answer is no proof of death, as a firewall may stand in between.

The paths and states are those of google/slices/.
"""

from __future__ import annotations

import http.client
import json
import math
import time
from contextlib import suppress
from typing import Any, Mapping, Sequence

from agent import google, metadata
from agent.failure import HostFailure

NAMESPACE = "pulumi-tpu"
HEARTBEAT_SECONDS = 300
"""remote/auto-release.ts has it too."""
CLAIM, LEASE = "pulumi-tpu-claim", "pulumi-tpu-lease"
DEAD = ("PREEMPTED", "TERMINATED", "DELETING", "SUSPENDING", "SUSPENDED", "FAILED")
UNDER_REPAIR = ("REPAIRING", "RESTARTING", "REACTIVATING")

Target = Mapping[str, Any]


class Heartbeat:
    """Shows through Google that this host lives, and with what kind of fault Google has refused it a release."""

    def __init__(self) -> None:
        self.sent_at = -math.inf
        self.refusal: str | None = None

    def send(self, refusal: str | None) -> None:
        if refusal == self.refusal and time.monotonic() < self.sent_at + HEARTBEAT_SECONDS:
            return
        news = json.dumps({"at": int(time.time()), "refusal": refusal})
        with suppress(OSError, http.client.HTTPException):
            if metadata.call("PUT", f"instance/guest-attributes/{NAMESPACE}/auto-release", news)[0] not in (429, 503):
                self.sent_at, self.refusal = time.monotonic(), refusal


def hosts_in_slice(spec: Any) -> int:
    return len(spec["host"]["addresses"]) // len(spec["targets"])


def target_of(spec: Any, worker: int) -> Any:
    return spec["targets"][worker // hosts_in_slice(spec)]


def are_lost(spec: Any, silent: Sequence[int]) -> bool:
    """Whether each of these hosts is dead, with no recovery under way. One dead host does not hinder `afterSeconds`."""
    size, needs_all = hosts_in_slice(spec), spec["rules"]["whenDone"] or "idleSeconds" in spec["rules"]
    for index in sorted({worker // size for worker in silent}):
        target, workers = spec["targets"][index], [worker % size for worker in silent if worker // size == index]
        standing = standing_of_group(target) if is_group(target) else standing_of_node(target)
        if standing == "recovering":
            return False
        if standing == "living" and not (needs_all and all(is_down(target, worker) for worker in workers)):
            return False
    return True


def is_group(target: Target) -> bool:
    return "/instanceGroupManagers/" in target["deleteUrl"]


def url_of(target: Target, collection: str, name: str | None = None) -> str:
    return f"{target['deleteUrl'].rsplit('/', 2)[0]}/{collection}/{name or target['name']}"


def read(target: Target, url: str, body: object = None) -> Any:
    """Empty for what does not exist."""
    return google.call("POST" if body else "GET", url, target["role"], body)


def standing_of_group(target: Target) -> str:
    group = read(target, target["deleteUrl"])
    state = (group.get("status", {}).get("appliedAcceleratorTopologies") or [{}])[0].get("state")
    return "dead" if not group or state in DEAD else "recovering" if state in UNDER_REPAIR else "living"


def standing_of_node(target: Target) -> str:
    """A recovery asks for a node of the same name and claim, with a later lease."""
    node = read(target, url_of(target, "nodes"))
    labels = node.get("labels", {})
    if node and node["state"] not in DEAD and labels.get(CLAIM, target["claim"]) == target["claim"]:
        is_same = labels.get(LEASE, target["lease"]) == target["lease"]
        return "living" if is_same and node["state"] not in UNDER_REPAIR else "recovering"
    request = read(target, url_of(target, "queuedResources"))
    return "recovering" if request and request["state"]["state"] not in (*DEAD, "ACTIVE") else "dead"


def is_anothers(target: Target) -> bool:
    """Whether a joined slice's name has passed to another owner. A role may allow the delete and not the read."""
    with suppress(HostFailure):
        owner = read(target, url_of(target, "nodes")).get("labels", {}).get(CLAIM, target["claim"])
        return bool(owner != target["claim"])
    return False


def is_down(target: Target, worker: int) -> bool:
    """Whether neither its daemon nor a job of its has published anything for two heartbeats."""
    if is_group(target):
        instance = url_of(target, "instances", metadata.workers()[worker])
        found = [read(target, f"{instance}/getGuestAttributes?queryPath={NAMESPACE}/")]
    else:
        query = {"queryPath": f"{NAMESPACE}/", "workerIds": [str(worker)]}
        found = read(target, url_of(target, "nodes") + ":getGuestAttributes", query).get("guestAttributes", [])
    times = [json.loads(item["value"])["at"] for one in found for item in one.get("queryValue", {}).get("items", [])]
    return bool(time.time() > max(times, default=0) + 2 * HEARTBEAT_SECONDS)
