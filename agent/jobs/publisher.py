"""Tells Google how a service is doing, with none of the user's text.

Its health is a guest attribute, which Google's API shows with no SSH. Its success also goes to Cloud Logging, which
outlives the slice, and so does the time that it has used of a limit.
"""

from __future__ import annotations

import http.client
import json
import math
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping

from agent import google, layout, metadata
from agent.failure import HostFailure
from agent.jobs import health, owners

LOOK_SECONDS = 0.5
# Google allows a host ten writes a minute.
RETRY_SECONDS = 6
# A slice that is lost without warning takes at most this much of the counted time with it.
TIME_SECONDS = 60


class Publisher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.is_logged = False
        self.ran = health.read_ran(folder)
        self.closing = threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def close(self, seconds: float) -> None:
        """Waits that long for the last word to be taken."""
        self.closing.set()
        self.thread.join(seconds)

    def _run(self) -> None:
        while True:
            last, status, is_logged = self.closing.wait(LOOK_SECONDS), None, True
            with suppress(OSError, http.client.HTTPException):
                spec, now = json.loads((self.folder / "spec.json").read_text()), health.read(self.folder)
                status = self._publish(spec, now)
                is_logged = self._log_ending(spec, now["state"])
                self._log_time(spec, last)
            if last and status not in (429, 503) and is_logged:
                return
            if status != 200 or not is_logged:
                (time.sleep if last else self.closing.wait)(RETRY_SECONDS)

    def _publish(self, spec: Mapping[str, Any], now: Mapping[str, Any]) -> int:
        """Writes only news and heartbeats. Each run has a supervisor of its own, so a file holds what was written."""
        mark, settings, record = owners.read(spec["unit"]), spec["publish"], self.folder / "published.json"
        if not mark:
            return 200
        vitals = now.get("vitals", {}) if now["state"] == "running" else {}
        signs = [key in vitals for key in ("lastOutputAt", "isSilent", "lowDisk")]
        news = [mark["token"], *map(now.get, ("state", "restarts", "run", "onRequest", "examined")), *signs]
        # A long queue of heartbeats would use up the host's writes.
        heartbeat = math.inf if now["state"] == "queued" else settings["heartbeatSeconds"]
        if layout.read_record(record) == news and time.time() < record.stat().st_mtime + heartbeat:
            return 200
        status = put(f"{settings['namespace']}/service-{mark['token']}", {**now, "at": int(time.time())})
        if status == 200:
            layout.write_record(record, news)
        return status

    def _log_ending(self, spec: Mapping[str, Any], state: str) -> bool:
        """False if it is worth trying again. google/endings.ts reads the entry. In a series, a failure is final too."""
        is_final = state == "done" or (state == "failed" and "turn" in spec)
        if self.is_logged or not (is_final and spec.get("log")):
            return True
        try:
            google.log(spec["log"], {"services": {spec["run"]: state}})
        except HostFailure as failure:
            return failure.finding.kind == google.NO_ROLE
        self.is_logged = True
        return True

    def _log_time(self, spec: Mapping[str, Any], last: bool) -> None:
        """google/endings.ts reads the latest of these for the job's next hosts."""
        ran = health.read_ran(self.folder)
        if spec.get("log") and spec.get("timeLimitSeconds") and ran > self.ran + (0 if last else TIME_SECONDS):
            self.ran = ran
            with suppress(HostFailure):
                google.log(spec["log"], {"timed": spec["run"], "ranSeconds": math.ceil(ran)})


def put(key: str, value: object) -> int:
    return metadata.call("PUT", f"instance/guest-attributes/{key}", json.dumps(value))[0]
