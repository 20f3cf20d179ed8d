"""The two real runners of a program, as processes, behind one interface."""

import json
import os
import subprocess
import sys
from pathlib import Path

from agent import bundle, layout, output
from agent.jobs import health, readiness, services
from agent.pods import outcome
from agent.transport.worker import Host

REPO = Path(__file__).parents[2]
NETWORK = f"127.{100 + os.getpid() % 100}.{os.getpid() // 100 % 256}."
ADDRESS = f"{NETWORK}1"

# Only the cluster's DNS and the kubelet's file are put in place, and with SEEN what the framework would tell.
POD = """
import json, os, socket, sys
from agent import bundle
bundle.catalog.update(json.loads(os.environ["CATALOG"]))
from agent.pods import main, outcome
outcome.MESSAGE_FILE = "message-" + os.environ["JOB_COMPLETION_INDEX"]
connect = socket.create_connection
def by_name(to, *more):
    return connect((os.environ["NETWORK"] + str(int(to[0][6]) + 1), to[1]) if to[0].endswith(".s") else to, *more)
socket.create_connection = by_name
main.host.resolves = lambda name: not os.path.exists("unplaced")
if "SEEN" in os.environ:
    from agent.devices import host_check
    host_check.run_probe = lambda *_: (json.loads(os.environ["SEEN"]), 0, "")
main.main()
"""


def start_pod(folder, index, request, stdout, **more):
    place = {"role": "run-job", "slices": 1, "prefix": "job", "subdomain": "s", "started": f"{folder}/started-{index}"}
    env = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(REPO),
        "CATALOG": json.dumps(bundle.catalog),
        "NETWORK": NETWORK,
        "PULUMI_TPU_ROOT": str(folder),
        "PULUMI_TPU_REQUEST": json.dumps({**place, **request}),
        "PULUMI_TPU_ADDRESS": f"{NETWORK}{index + 1}",
        "PULUMI_TPU_SLICE": "0",
        "JOB_COMPLETION_INDEX": str(index),
        **more,
    }
    pipes = {"stdout": stdout, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", POD], cwd=folder, env=env, **pipes)


class TpuJob:
    """One pod. Its exit status tells JobSet what to do, by the rules in components/gke-jobs/job-set.ts."""

    def __init__(self, folder, command, secrets=(), hasty_runs=0, **settings):
        self.folder, self.log = folder, folder / "pod.log"
        env = {"PULUMI_TPU_SETTINGS": json.dumps({"secrets": secrets}), "PULUMI_TPU_RESTARTS": str(hasty_runs)}
        with open(self.log, "w") as log:
            self.process = start_pod(folder, 0, {"hosts": 1, "stopSeconds": 30, **command, **settings}, log, **env)

    def ending(self):
        verdict = {0: "done", 143: "again"}.get(self.process.wait(60), "crashed")
        if verdict != "crashed":
            return verdict
        kind = outcome.read_outcome((self.folder / "message-0").read_text())["finding"][0]
        return {"time-limit": "out of time", "hung": "hung"}.get(kind, verdict)

    def is_ready(self):
        return (self.folder / "started-0").exists()


class SliceService:
    """One host's supervisor, as systemd starts it."""

    def __init__(self, folder, command, secrets=(), hasty_runs=0, **settings):
        self.folder, host = services.folder_of("job"), Host(0, [ADDRESS], {})
        self.log, self.readiness = self.folder / "log", settings.get("readiness")
        spec = {"name": "job", "job": command, "workers": [0], "stopSeconds": 30, **settings}
        meeting = {"host": host._asdict(), "address": ADDRESS, "port": 8700, "token": "token"}
        layout.write(self.folder / "spec.json", json.dumps({**spec, **meeting, "secrets": secrets}))
        layout.write(self.folder / "start.py", services.START)
        self.log.touch()
        health.write_history(self.folder, {**health.NO_CRASHES, "hasty": hasty_runs})
        # This process plays the deploy's step, which knows the secrets too.
        output.hide(secrets)
        self.watch = readiness.ServiceWatch(host, {**spec, "seconds": 600})
        env = {**os.environ, "PYTHONPATH": str(REPO)}
        self.process = subprocess.Popen([sys.executable, self.folder / "start.py"], env=env)

    def ending(self):
        if self.process.wait(60) == 0:
            return "done"
        if "timeLimitSeconds" in health.read(self.folder):
            return "out of time"
        history = health.read_history(self.folder)
        return history["crash"].get("reason", "crashed") if history["due"] else "again"

    def is_ready(self):
        return not readiness.not_ready({0: self.watch.look()}, self.readiness)
