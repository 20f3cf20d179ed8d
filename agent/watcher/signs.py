"""What the runner says for as long as `watch` cannot speak for itself. google/watchers.ts reads it."""

from __future__ import annotations

import datetime
import json
import re
import urllib.request
from contextlib import suppress
from typing import Any

from agent import google
from agent.failure import HostFailure

# A new role takes minutes to hold.
MAY_PASS = re.compile(r"\b403\b|needs roles/|permission|no snapshot for this watcher yet", re.IGNORECASE)
WEBHOOK_SECONDS = 30


class Signs:
    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self.secrets: dict[str, str] = {}
        self.mark: str | None = None
        self.last_failure = ""
        self.has_alerted = False

    def begin(self, settings: dict[str, Any]) -> None:
        self.settings, self.mark = settings, None

    def give(self, state: str, text: str, **more: object) -> None:
        at = datetime.datetime.now(datetime.timezone.utc).isoformat()
        sign = {"at": at, "state": state, "text": text, **({"mark": self.mark} if self.mark else {}), **more}
        url = f"{self.settings['uploadUrl']}?uploadType=media&name=sign.json"
        google.send("POST", url, "roles/storage.objectUser", json.dumps(sign).encode())

    def fail(self, text: str, is_repeated: bool) -> None:
        text = self.masked(text)
        print(text, flush=True)
        with suppress(HostFailure, KeyError):
            self.give("failed", text, isFinal=is_repeated and not MAY_PASS.search(text))
        with suppress(HostFailure, KeyError):
            if text != self.last_failure:
                google.log(self.settings, {"message": text}, {"watcher": self.settings["name"]})
        self.last_failure = text

    def alert(self, text: str) -> None:
        """Once for each boot."""
        if self.has_alerted or not self.settings:
            return
        stack = self.settings["stack"]
        message = (
            f'Stack "{stack}": The watcher cannot start, so it brings nothing back and keeps no budget. '
            f"{self.masked(text)[:600]}\nTo see what the run has cost, and what still bills: npx pulumi-tpu status"
        ).replace("`", "'")
        payload = {"event": "failed", "stack": stack, "message": message}
        with suppress(HostFailure):
            google.log(self.settings, payload, {"alert": self.settings["name"]})
            self.has_alerted = True
        with suppress(OSError, KeyError):
            escaped = message.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
            body = json.dumps({**payload, "text": escaped, "mrkdwn": False}).encode()
            request = urllib.request.Request(
                self.secrets["PULUMI_TPU_WEBHOOK"], body, {"Content-Type": "application/json"}
            )
            urllib.request.urlopen(request, timeout=WEBHOOK_SECONDS).close()
            self.has_alerted = True

    def masked(self, text: str) -> str:
        # A very short secret would be found in ordinary words.
        for secret in [value for value in self.secrets.values() if len(value) > 7]:
            text = text.replace(secret, "[secret]")
        return text
