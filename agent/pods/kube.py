"""The Kubernetes API, as a pod's service account sees it."""

from __future__ import annotations

import calendar
import json
import os
import ssl
import time
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from agent import bundle

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
ATTEMPTS = 8
REPORT_ANNOTATION = "pulumi-tpu/report"
# An object's annotations may come to 256 KiB.
MOST_REPORT_BYTES = 200_000


def fetch(request: Request, context: ssl.SSLContext | None = None, read: Callable[[Any], Any] = json.load) -> Any:
    """Nothing that the agent calls in a cluster is behind the user's proxy."""
    with build_opener(ProxyHandler({}), HTTPSHandler(context=context)).open(request, timeout=60) as response:
        return read(response)


class Kube:
    def __init__(self) -> None:
        self.namespace = (ACCOUNT / "namespace").read_text()
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        self.server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        self.context = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")

    def call(self, method: str, path: str, body: Any = None, read: Callable[[Any], Any] = json.load) -> Any:
        """None for what does not exist, and for a conflict. GKE restarts its control plane as pools are added."""
        for attempt in range(1, ATTEMPTS + 1):
            headers = {
                "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
                "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
            }
            data = None if body is None else json.dumps(body).encode()
            try:
                return fetch(Request(self.server + path, data, headers, method=method), self.context, read)
            except HTTPError as error:
                if error.code in (404, 409):
                    return None
                # A new role takes a moment to be in force.
                if attempt == ATTEMPTS or error.code not in (403, 429, 500, 502, 503, 504):
                    raise RuntimeError(f"{method} {path}: {error.read().decode(errors='replace')}") from None
            except OSError:
                if attempt == ATTEMPTS:
                    raise
            time.sleep(min(2**attempt / 2, 60))
        raise AssertionError

    def path(self, kind: str, name: str = "") -> str:
        api = {"jobs": "batch/v1", "rayclusters": "ray.io/v1", **bundle.catalog["batch"]["apis"]}.get(kind)
        root = f"/apis/{api}" if api else "/api/v1"
        return f"{root}/namespaces/{self.namespace}/{kind}/{name}".rstrip("/")

    def get(self, kind: str, name: str) -> Any:
        return self.call("GET", self.path(kind, name))

    def select(self, kind: str, selector: str) -> list[Any]:
        return list((self.call("GET", f"{self.path(kind)}?labelSelector={quote(selector)}") or {"items": []})["items"])

    def pods(self, selector: str) -> list[Any]:
        return self.select("pods", selector)

    def log(self, pod: str, container: str, most_bytes: int) -> str:
        """Its start."""
        path = f"{self.path('pods', pod)}/log?container={container}&limitBytes={most_bytes}"
        return self.call("GET", path, read=lambda response: response.read().decode(errors="replace")) or ""

    def patch(self, kind: str, name: str, changes: Any) -> None:
        self.call("PATCH", self.path(kind, name), changes)

    def events(self, about: Any) -> list[Any]:
        return self.events_with(f"involvedObject.uid={about['metadata']['uid']}")

    def events_with(self, selector: str) -> list[Any]:
        """Oldest first."""
        return sorted(self.call("GET", f"{self.path('events')}?fieldSelector={quote(selector)}")["items"], key=time_of)


def time_of(event: Any) -> str:
    """When it last happened. The newer API for events has other fields for that."""
    return event.get("lastTimestamp") or event.get("series", {}).get("lastObservedTime") or event.get("eventTime") or ""


def seconds_of(timestamp: str) -> int:
    return calendar.timegm(time.strptime(timestamp[:19], "%Y-%m-%dT%H:%M:%S"))


class OwnJob:
    """The Job that Pulumi is waiting for. Its annotations are among its outputs, so the report goes there."""

    def __init__(self, kube: Kube, request: dict[str, Any]) -> None:
        self.kube = kube
        self.job = kube.get("jobs", request["job"])
        self.metadata = self.job["metadata"]
        self.deadline = seconds_of(self.metadata["creationTimestamp"]) + request["timeoutSeconds"]

    def is_overdue(self) -> bool:
        return bool(time.time() > self.deadline)

    def report(self, slices: Sequence[Mapping[str, Any]]) -> None:
        if len(json.dumps(slices)) > MOST_REPORT_BYTES:
            slices = [{**report, "hosts": []} for report in slices]
        self.annotate(REPORT_ANNOTATION, json.dumps(slices, separators=(",", ":")))

    def annotate(self, key: str, value: str) -> None:
        self.kube.patch("jobs", self.metadata["name"], {"metadata": {"annotations": {key: value}}})
