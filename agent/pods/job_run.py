"""One pod of a job: it proves its devices, waits for all the others, and runs the program."""

from __future__ import annotations

import gzip
import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping

from agent import output, program, shell
from agent.devices import facts
from agent.diagnosis import read_log
from agent.failure import HostFailure
from agent.pods import host
from agent.pods.job_peers import Peers
from agent.pods.outcome import leave_outcome, log_outcome

OWN_VARIABLES = ("PULUMI_TPU_AGENT", "PULUMI_TPU_SETTINGS", "PULUMI_TPU_REQUEST", "PULUMI_TPU_ADDRESS")
# When a host is lost its peers crash, and the first failure that JobSet sees decides whether the restart counts. So a
# pod that misses a peer holds its own failure back for as long as Kubernetes may take to notice.
LOSS_SECONDS = 300
# The same for a probe that stalled, which cannot tell whether a peer is lost.
STALL_SECONDS = 60


def run(request: dict[str, Any]) -> Any:
    # The first process of a container has no default for this signal.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(program.TERMINATED))
    slices, hosts = range(request["slices"]), range(request["hosts"])
    names = [f"{request['prefix']}-{one}-{index}.{request['subdomain']}" for one in slices for index in hosts]
    worker = int(os.environ["PULUMI_TPU_SLICE"]) * len(hosts) + int(os.environ["JOB_COMPLETION_INDEX"])
    # Taken now, as the probe drops the variables that join the slices.
    env = {name: value for name, value in os.environ.items() if name not in OWN_VARIABLES}
    env = {"PYTHONUNBUFFERED": "1", **env, "PULUMI_TPU_WORKER": str(worker), "PULUMI_TPU_HOSTS": ",".join(names)}
    folder = unpack(**request["source"]) if request.get("source") else None
    seen = prove(request) if request.get("probe") else None
    peers = Peers(names, worker, os.environ["PULUMI_TPU_ADDRESS"])
    peers.wait_for_all()

    code, log = execute(request, env, folder, peers)
    if code == 0:
        peers.say_done()
        return seen
    leave_outcome({"finding": program.blame("job-crash", f"it exited with status {code}", log)})
    if lost := peers.call_all():
        output.say(f"pulumi-tpu: {names[lost[0]]} is gone too, perhaps preempted; waiting for the job's restart")
        time.sleep(LOSS_SECONDS)
    sys.exit(code)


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


def prove(request: dict[str, Any]) -> Any:
    seen = host.probe(request)
    if seen["stage"] != "done":
        time.sleep(STALL_SECONDS)
        raise HostFailure(*read_log(seen["stalled"], f"the device check stopped at the stage {seen['stage']}"))
    log_outcome({"seen": seen})
    return seen


def execute(request: Mapping[str, Any], env: dict[str, str], folder: str | None, peers: Peers) -> tuple[int, str]:
    """The program's status and the end of its output. It does not return if the pod is being ended."""
    command = request.get("command", program.BASH)
    script = {"PULUMI_TPU_SCRIPT": request["script"]} if "script" in request else {}
    pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        process = subprocess.Popen(command, cwd=folder, env={**env, **script}, start_new_session=True, **pipes)
    except OSError as error:
        return 127, f"{command[0]}: {error.strerror}"
    stopping = threading.Event()

    def stop(*_: object) -> None:
        stopping.set()
        peers.close()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)

    previous = signal.signal(signal.SIGTERM, stop)
    threading.Thread(target=mark_when_started, args=(process, Path(request["started"])), daemon=True).start()
    log = pass_on(process)
    if stopping.is_set():
        wait_for_group(process)
        # A program that saves its work and exits with 0 has not finished it.
        sys.exit(program.TERMINATED)
    signal.signal(signal.SIGTERM, previous)
    return program.status(process), log


def wait_for_group(process: subprocess.Popen[bytes]) -> None:
    """A script's shell ends at once, while its program may still be saving. Kubernetes ends this wait."""
    with suppress(ProcessLookupError):
        while True:
            with suppress(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)
            os.killpg(process.pid, 0)
            time.sleep(0.1)


def pass_on(process: subprocess.Popen[bytes]) -> str:
    """Copies the output into the pod's log without its secrets, and gives its end."""
    masker, kept = output.Masker(), b""

    def write(masked: bytes) -> None:
        nonlocal kept
        sys.stdout.buffer.write(masked)
        sys.stdout.buffer.flush()
        kept = (kept + masked)[-shell.KEPT_BYTES :]

    for _, chunk in program.follow(process):
        write(masker.take(chunk))
    write(masker.rest())
    return kept.decode(errors="replace")


def mark_when_started(process: subprocess.Popen[bytes], mark: Path) -> None:
    deadline = time.monotonic() + program.RUNTIME_SETTLE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(1)
        if facts.holders(facts.device_nodes()):
            time.sleep(program.HOLD_SECONDS)
            break
    if process.returncode is None:
        mark.touch()
