"""A host's calls to Google, as its service account."""

from __future__ import annotations

import http.client
import json
import secrets
import urllib.error
import urllib.request
from typing import Any, Mapping

from agent import metadata
from agent.failure import HostFailure
from agent.steps.types import ReleaseTarget

ACCOUNT = "instance/service-accounts/default/"
CALL_SECONDS = 30
LOG_ROLE = "roles/logging.logWriter"
NO_ROLE = "release-role"


def prove(target: ReleaseTarget) -> None:
    prove_delete(target)
    log(target, {}, dry_run=True)


def prove_delete(target: ReleaseTarget) -> None:
    """Google checks the right to delete before it looks for the name, so deleting one that nothing has shows it."""
    path, mark, query = target["deleteUrl"].partition("?")
    call("DELETE", f"{path.rpartition('/')[0]}/pulumi-tpu-probe-{secrets.token_hex(8)}{mark}{query}", target["role"])


def record(target: ReleaseTarget, payload: Mapping[str, Any], is_taken: bool) -> None:
    """Says why a slice goes, for google/endings.ts. One that nobody took may be a spare beside its claim's slice."""
    labels = {"claim" if is_taken else "untaken": target["claim"], "lease": target["lease"]}
    log(target, {"slice": target["name"], **payload}, labels)


def log(
    place: Mapping[str, Any], payload: Mapping[str, Any], labels: Mapping[str, str] | None = None, dry_run: bool = False
) -> None:
    """Writes an entry to Cloud Logging. It must hold no user's text."""
    entry = {
        "logName": place["logName"],
        "resource": {"type": "global"},
        "severity": "NOTICE",
        "labels": labels or {},
        "jsonPayload": payload,
    }
    call("POST", place["logUrl"], LOG_ROLE, {"entries": [entry], "dryRun": dry_run})


def delete(target: ReleaseTarget) -> None:
    call("DELETE", target["deleteUrl"], target["role"])


def call(method: str, url: str, role: str, body: object = None) -> Any:
    """Gives Google's answer, which is empty for what does not exist."""
    return json.loads(send(method, url, role, json.dumps(body).encode() if body else None) or "{}")


def send(method: str, url: str, role: str, data: bytes | None = None) -> bytes:
    try:
        status, token = metadata.call("GET", ACCOUNT + "token")
        if status != 200:
            raise HostFailure(NO_ROLE, f"the hosts have no service account; give them one with {role}")
        headers = {"Authorization": f"Bearer {json.loads(token)['access_token']}", "Content-Type": "application/json"}
        request = urllib.request.Request(url, data, headers, method=method)
        with urllib.request.urlopen(request, timeout=CALL_SECONDS) as answer:
            return bytes(answer.read())
    except urllib.error.HTTPError as refusal:
        if refusal.code == 404 and role != LOG_ROLE:
            return b""
        said = " ".join(refusal.read().decode(errors="replace").split())[:400]
        if refusal.code != 403:
            raise HostFailure("release-google", f"Google answers with HTTP {refusal.code}", said) from None
        raise HostFailure(NO_ROLE, f"{metadata.call('GET', ACCOUNT + 'email')[1]} needs {role}", said) from None
    except (OSError, http.client.HTTPException) as error:
        raise HostFailure("release-google", f"{url.split('/')[2]} cannot be reached: {error}") from None
