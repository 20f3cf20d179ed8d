"""The host's metadata server."""

from __future__ import annotations

import http.client
import os
from contextlib import closing


def call(method: str, path: str, body: str | None = None) -> tuple[int, str]:
    """The status and the text. It goes past any proxy."""
    server = os.environ.get("GCE_METADATA_HOST", "metadata.google.internal")
    with closing(http.client.HTTPConnection(server, timeout=5)) as connection:
        connection.request(method, f"/computeMetadata/v1/{path}", body, {"Metadata-Flavor": "Google"})
        response = connection.getresponse()
        return response.status, response.read().decode()


def read(path: str) -> str | None:
    """None for what is not set."""
    status, text = call("GET", path)
    if status not in (200, 404):
        raise OSError(f"the metadata server answers {path} with HTTP {status}")
    return text if status == 200 else None


def workers() -> list[str]:
    """The slice's hosts in order: their addresses on the Cloud TPU API, and their names on Compute Engine."""
    endpoints = read("instance/attributes/worker-network-endpoints") or "127.0.0.1"
    return [endpoint.rpartition(":")[2] for endpoint in endpoints.split(",")]
