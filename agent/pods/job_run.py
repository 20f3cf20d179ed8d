"""One pod of a job: it proves its devices, waits for all the others, and runs the program."""

from __future__ import annotations

import gzip
import io
import json
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, Mapping, Sequence

from agent import output, program, shell
from agent.devices import facts, verdict
from agent.diagnosis import read_log
from agent.failure import Finding, HostFailure, StepFailure
from agent.pods import host
from agent.pods.job_lookout import Lookout
from agent.pods.job_peers import Peers
from agent.pods.outcome import leave_outcome, log_outcome
from agent.supervision import stacks
from agent.supervision.clock import Clock, time_up
from agent.supervision.kept import KeptCopy, note_of
from agent.supervision.process import POLL_SECONDS, Program
from agent.supervision.signs import HASTY_SECONDS, MOST_HASTY_RUNS, Cause, Signs
from agent.supervision.start import StartCheck

SECRET_COMMAND = "PULUMI_TPU_COMMAND"
# The keys of the job's `secrets` come a second time with this prefix, by which their values are known for masking.
SECRET_PREFIX = "PULUMI_TPU_SECRET_"
# The agent's own variables, which the program does not get.
OWN_VARIABLES = re.compile(r"PULUMI_TPU_(AGENT|SETTINGS|REQUEST|ADDRESS|RESTARTS|COMMAND|SECRET_.*)")
READY_SECONDS = 0.5
# Kubernetes kills the pod before this, after the job's stopSeconds.
LONGEST_STOP_SECONDS = 3600
# A pod that has crashed fails its Job within stopSeconds, and JobSet hears of it within this much more.
REPORT_SECONDS = 30
# In a hang the healthy hosts complain too, so they let the broken one fail first.
STALL_SECONDS = 60
# The pods' programs start, and so reach their time limit, within this of each other.
SKEW_SECONDS = 2
LAST_WORD_SECONDS = 5
ENDINGS: dict[Cause | None, str] = {Cause.STOPPED: "stopped", Cause.OUT_OF_TIME: "stopped, as its time is up"}


def run(request: dict[str, Any]) -> Any:
    # The first process of a container has no default for this signal.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(program.TERMINATED))
    output.hide(value for name, value in os.environ.items() if name.startswith(SECRET_PREFIX))
    slices, hosts = range(request["slices"]), range(request["hosts"])
    names = [f"{request['prefix']}-{one}-{index}.{request['subdomain']}" for one in slices for index in hosts]
    worker = int(os.environ["PULUMI_TPU_SLICE"]) * len(hosts) + int(os.environ["JOB_COMPLETION_INDEX"])
    # The variables are copied before the probe runs, because it drops those that join the slices.
    env = {name: value for name, value in os.environ.items() if not OWN_VARIABLES.fullmatch(name)}
    env = {"PYTHONUNBUFFERED": "1", **env, "PULUMI_TPU_WORKER": str(worker), "PULUMI_TPU_HOSTS": ",".join(names)}
    folder = unpack(**request["source"]) if request.get("source") else None
    peers = Peers(names, worker, os.environ["PULUMI_TPU_ADDRESS"])
    first = worker - worker % len(hosts)
    seen = prove(request, peers, range(first, first + len(hosts))) if request.get("probe") else None
    patience = request["settings"].get("startSeconds", float("inf"))
    versions = peers.wait_for_all(seen["versions"] if seen else {}, patience)
    if seen:
        judge({at: {**seen, "versions": its} for at, its in versions.items()}, request["probe"], names)

    attempt = Run(request, peers)
    try:
        cause, status = attempt.execute(env, folder)
        attempt.note(ENDINGS.get(cause, f"it exited with status {status}"))
    finally:
        if attempt.kept:
            attempt.kept.close(LAST_WORD_SECONDS)
    if cause is None:
        attempt.lookout.hand_over()
        peers.say_done()
        return seen
    if cause == Cause.OUT_OF_TIME:
        raise HostFailure(*attempt.late)
    if cause in (Cause.STOPPED, Cause.TOLD):
        # JobSet does not count this exit. Peers that crash for want of this pod must find it gone, and wait.
        peers.close()
        output.say(f"pulumi-tpu: it was told to end, and exited with status {status}")
        sys.exit(program.TERMINATED)
    log = attempt.last_output.decode(errors="replace")
    leave_outcome({"finding": attempt.hang or program.blame("job-crash", f"it exited with status {status}", log)})
    leave_if_lost(request, peers)
    # The JobSet would take 0 for a success and 143 for an interruption.
    sys.exit(1 if status in (0, program.TERMINATED) else status)


def leave_if_lost(request: Mapping[str, Any], peers: Peers) -> None:
    """A failure for want of a peer is no crash, and Kubernetes may never report the pod of a node that is silent.

    The first failure that JobSet sees decides whether the restart counts. So in case that peer has crashed, this waits.
    """
    if lost := peers.lost():
        output.say(f"pulumi-tpu: {peers.names[lost[0]]} is gone too, perhaps preempted; waiting for the job's restart")
        # The JobSet of 0.2.0 counts this exit as well, so there Kubernetes gets five minutes to notice the loss.
        time.sleep(request.get("stopSeconds", 270) + REPORT_SECONDS)
        sys.exit(program.TERMINATED)


def unpack(packed: str, folder: str) -> str:
    """The format is that of components/gke-jobs/source.ts."""
    stream = io.BytesIO(gzip.decompress(Path(packed).read_bytes()))
    for entry in json.loads(stream.readline()):
        path = Path(folder, entry["path"])
        path.parent.mkdir(parents=True, exist_ok=True)
        if "link" in entry:
            path.symlink_to(entry["link"])
        else:
            path.write_bytes(stream.read(entry["size"]))
            path.chmod(0o755 if entry["executable"] else 0o644)
    return folder


def prove(request: dict[str, Any], peers: Peers, own_slice: Sequence[int]) -> Any:
    peers.greet(own_slice)
    seen = host.probe(request)
    if seen["stage"] != "done":
        time.sleep(STALL_SECONDS)
        leave_if_lost(request, peers)
        raise HostFailure(*read_log(seen["stalled"], f"the device check stopped at the stage {seen['stage']}"))
    judge({peers.own: seen}, request["probe"], peers.names)
    log_outcome({"seen": seen})
    return seen


def judge(probes: Mapping[int, Any], probe: Mapping[str, Any], names: Sequence[str]) -> None:
    """The verdict of a deploy, for a start that no deploy may be watching."""
    try:
        verdict.judge(probes, probe, names)
    except StepFailure as failure:
        worker, (kind, evidence, detail) = min(failure.findings.items())
        raise HostFailure(kind, evidence if len(probes) == 1 else f"{names[worker]}: {evidence}", detail) from None


class Run:
    """The program's one run in this pod."""

    def __init__(self, request: Mapping[str, Any], peers: Peers) -> None:
        self.request, self.peers = request, peers
        readiness, address = request.get("readiness"), os.environ["PULUMI_TPU_ADDRESS"]
        self.check = StartCheck(readiness, peers.own, address, lambda: bool(facts.holders(facts.device_nodes())))
        # The log is masked, so a secret in the text is found as its mask.
        self.awaited = output.redact((readiness or {}).get("log", "")).encode()
        self.last_output = b""
        self.stopping = False
        # Only its own run counts here. The job's keeper adds up the runs.
        self.late: Any = None
        self.hang: Finding | None = None
        self.signs = Signs(asks_google=False)
        self.lookout = Lookout(peers, self.signs.pulse, Path(request["started"]).parent)
        self.kept = KeptCopy(Path(request["keptLog"]), peers.own) if request.get("keptLog") else None

    def note(self, text: str) -> None:
        """Only in the copy, where one attempt follows another."""
        if self.kept:
            self.kept.add(
                b"\n" * (self.last_output[-1:] not in b"\n") + note_of(self.hang.evidence if self.hang else text)
            )

    def execute(self, env: Mapping[str, str], folder: str | None) -> tuple[Cause | None, int]:
        """Why the program has ended, and its status. The cause is None if it has succeeded."""
        # A command that is a secret comes from a Secret, as everyone who may list pods can read the request.
        given = self.request if {"command", "script"} & set(self.request) else json.loads(os.environ[SECRET_COMMAND])
        command = given.get("command", program.BASH)
        script = {"PULUMI_TPU_SCRIPT": given["script"]} if "script" in given else {}
        signs, clock = self.signs, Clock()
        signs.pulse.follow(self.request.get("progress"))
        env = {**(stacks.VARIABLES if self.request.get("progress") else {}), **env}
        if self.kept:
            self.kept.open()
        self.note("running")
        previous = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "stopping", True))
        try:
            running = Program(command, {**env, **script}, folder, self.write, signs)
            threading.Thread(target=self.mark_when_ready, args=(running, clock), daemon=True).start()
            while running.is_alive() and not self.stopping and not time_up(clock.ran(), self.request):
                signs.look()
                if not self.lookout.sees_no_hang():
                    return self.end_hung(running)
                time.sleep(POLL_SECONDS)
            self.late = time_up(clock.ran() + SKEW_SECONDS, self.request)
            if self.stopping or running.is_alive():
                self.peers.close()
                running.ask_to_end()
                seconds = LONGEST_STOP_SECONDS if self.stopping else self.request["stopSeconds"]
                running.end_by(time.monotonic() + seconds)
                return Cause.OUT_OF_TIME if self.late else Cause.STOPPED, running.collect()
        except OSError as error:
            self.last_output = output.redact(f"{command[0]}: {error.strerror}").encode()
            return Cause.CRASHED, program.NOT_STARTED
        finally:
            signal.signal(signal.SIGTERM, previous)
        status = running.collect()
        cause = signs.cause_of(status, self.request)
        if cause is not None and self.late:
            return Cause.OUT_OF_TIME, status
        # A pod knows nothing of the earlier runs but their number, so it takes them all to have been hasty.
        is_late_run = int(os.environ.get("PULUMI_TPU_RESTARTS") or 0) >= MOST_HASTY_RUNS
        is_hasty = is_late_run and clock.lived() < HASTY_SECONDS
        return Cause.CRASHED if cause == Cause.TOLD and is_hasty else cause, status

    def end_hung(self, running: Program) -> tuple[Cause, int]:
        self.hang = self.lookout.verdict(running, lambda: self.stopping)
        running.ask_to_end()
        running.end_by(time.monotonic() + self.request["stopSeconds"])
        return Cause.HUNG, running.collect()

    def write(self, masked: bytes) -> None:
        if self.kept:
            self.kept.add(masked)
        text = self.last_output + masked
        self.last_output = text[-shell.KEPT_BYTES :]
        if self.awaited and self.check.is_checked and not self.peers.has_logged and self.awaited in text:
            self.peers.say_logged()
        # Python aborts at its exit if another thread is writing to sys.stdout.
        while masked:
            masked = masked[os.write(sys.stdout.fileno(), masked) :]

    def mark_when_ready(self, running: Program, clock: Clock) -> None:
        while self.check.lacks(clock.lived()) or (self.awaited and not self.peers.has_logged):
            time.sleep(READY_SECONDS)
        if running.is_alive():
            Path(self.request["started"]).touch()
