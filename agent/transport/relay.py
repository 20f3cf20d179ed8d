"""Worker 0's side of a step: a session with every host, and calls that run on all of them at once."""

from __future__ import annotations

import json
import queue
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterable, Iterator, Sequence, TypeVar

from agent import bundle, layout, output
from agent.diagnosis import last_lines, name_workers
from agent.failure import Finding, StepFailure
from agent.transport.ssh import judge_login
from agent.transport.worker import Host

# After one host fails, those about to say the same get this long.
GRACE_SECONDS = 1.5
PING_SECONDS = 10
PROGRESS_SECONDS = 20
# Longer than a service may take to stop.
LONGEST_WAIT_SECONDS = 3900
# Past this, hosts that print faster than the deployer reads must wait.
MOST_EVENTS = 128

Args = TypeVar("Args")
Result = TypeVar("Result")


class Session:
    """The agent on one host. All that it says, and its end, arrive as `(worker, message)` in `events`."""

    def __init__(self, worker: int, command: Sequence[str], greeting: Any, events: queue.Queue[Any]) -> None:
        self.worker, self.command, self.greeting, self.events = worker, command, greeting, events
        self.outbox: queue.Queue[bytes] = queue.Queue()
        self.process: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self.run, daemon=True).start()

    def run(self) -> None:
        started, pause = time.monotonic(), 0.1
        while True:
            greeted, log = self.converse()
            finding, patience = judge_login(log)
            if greeted or time.monotonic() - started >= patience:
                break
            time.sleep(pause)
            pause = min(pause * 1.5, 2)
        lost = Finding("host-down", "the connection to it was lost", last_lines(log))
        self.events.put((self.worker, {"finding": lost if greeted else finding}))

    def converse(self) -> tuple[bool, str]:
        """Lasts as long as the connection. Gives whether the agent ever answered, and what else was printed."""
        pipe = subprocess.PIPE
        process = self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT)
        assert process.stdout
        self.write(bundle.line + json.dumps(self.greeting).encode() + b"\n")
        greeted, log = False, ""
        for line in process.stdout:
            # A user's .bashrc may print too.
            if not line.startswith((b'{"result"', b'{"finding"', b'{"progress"')) or not line.endswith(b"\n"):
                log = (log + line.decode(errors="replace"))[-4096:]
                continue
            if not greeted:
                threading.Thread(target=self.forward, daemon=True).start()
            greeted = True
            self.events.put((self.worker, json.loads(line)))
        self.close()
        process.stdout.close()
        process.wait()
        return greeted, log

    def forward(self) -> None:
        """Writes from a thread of its own, so that a host that has stopped reading holds up no other."""
        while True:
            try:
                self.write(self.outbox.get(timeout=PING_SECONDS))
            except queue.Empty:
                self.write(b"\n")

    def write(self, data: bytes) -> None:
        with suppress(OSError, ValueError):
            assert self.process and self.process.stdin
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def close(self) -> None:
        with suppress(OSError):
            if self.process and self.process.stdin:
                self.process.stdin.close()


class Relay:
    def __init__(self, request: dict[str, Any], commands: Sequence[Sequence[str]]) -> None:
        self.hosts: list[dict[str, Any]] = request["hosts"]
        self.addresses = [host["address"] for host in self.hosts]
        self.seconds = request["timeoutSeconds"]
        self.deadline = time.monotonic() + self.seconds
        self.on_progress: Callable[[int, Any], None] = lambda worker, text: output.say(f"worker {worker}: {text}")
        self._grace_seconds: float = GRACE_SECONDS
        self.secrets, self.commands = request["secrets"], request.get("commands", {})
        self._commands = [["sh", "-c", f"exec {bundle.command}"], *commands[1:]]
        self._events: queue.Queue[tuple[int, dict[str, Any]]] = queue.Queue(MOST_EVENTS)
        self._sessions: dict[int, Session] = {}

    def call(
        self, activity: str, function: Callable[[Host, Args], Result], args: Args, workers: Iterable[int] | None = None
    ) -> dict[int, Result]:
        """Runs `function(host, args)` on the chosen hosts together, and gives their results or raises StepFailure."""
        chosen = list(range(len(self.hosts)) if workers is None else workers)
        self._connect([worker for worker in chosen if worker not in self._sessions])
        self._send(function, chosen, args=args)
        return self._gather(activity, chosen)

    def tell(self, function: Callable[[Host, Args], None], args: Args, workers: Iterable[int]) -> None:
        """For hosts that are busy with a call. It has no answer, keeps its order, and must not block."""
        self._send(function, workers, args=args, told=True)

    def call_reachable(
        self, activity: str, function: Callable[[Host, Args], Result], args: Args, chosen: Iterable[int] | None = None
    ) -> dict[int, Result]:
        """Like `call`, but passes over hosts that are down and waits for slow ones. `function` may run twice."""
        self._grace_seconds, workers = self.seconds, set(range(len(self.hosts)) if chosen is None else chosen)
        while True:
            try:
                results = self.call(activity, function, args, workers)
                self._grace_seconds = GRACE_SECONDS
                return results
            except StepFailure as failure:
                if failure.waiting or any(
                    found.kind not in ("host-down", "ssh") for found in failure.findings.values()
                ):
                    raise
                workers -= set(failure.findings)

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """For a wait that is not the hosts' doing, and so must not use up the step's own time."""
        seconds, left = self.seconds, self.deadline - time.monotonic()
        self.seconds, self.deadline = LONGEST_WAIT_SECONDS, time.monotonic() + LONGEST_WAIT_SECONDS
        try:
            yield
        finally:
            self.seconds, self.deadline = seconds, time.monotonic() + left

    @contextmanager
    def alone(self, mutex: str, rival: str) -> Iterator[None]:
        """Waits until no other step on this slice holds the mutex. `rival` is what to call such a step."""
        with layout.mutex_file(mutex) as file:
            with self.off_the_clock():
                reminder = time.monotonic()
                while not layout.try_lock(file):
                    if time.monotonic() > self.deadline:
                        raise StepFailure({0: Finding("timeout", f"{rival} has not ended after {self.seconds} s")})
                    if time.monotonic() >= reminder:
                        output.say(f"still waiting for {rival} to end; it is safe to stop here")
                        reminder += PROGRESS_SECONDS
                    time.sleep(0.1)
            yield

    def close(self) -> None:
        """Gives the hosts a moment to end their processes, so that the next step finds the chips free."""
        for session in self._sessions.values():
            threading.Thread(target=session.close, daemon=True).start()
        until = time.monotonic() + 1
        for process in [session.process for session in self._sessions.values() if session.process]:
            try:
                process.wait(max(0, until - time.monotonic()))
            except subprocess.TimeoutExpired:
                process.kill()

    def _send(self, function: Callable[..., Any], workers: Iterable[int], **more: Any) -> None:
        line = json.dumps({"module": function.__module__, "function": function.__name__, **more})
        for worker in workers:
            self._sessions[worker].outbox.put(line.encode() + b"\n")

    def _connect(self, workers: list[int]) -> None:
        for worker in workers:
            host = Host(worker, self.addresses, self.hosts[worker].get("env", {}))
            greeting = {"host": host._asdict(), "secrets": self.secrets}
            self._sessions[worker] = Session(worker, self._commands[worker], greeting, self._events)
        self._gather("connecting", workers)

    def _gather(self, activity: str, workers: list[int]) -> dict[int, Any]:
        results: dict[int, Any] = {}
        findings: dict[int, Finding] = {}
        pending, deadline = set(workers), self.deadline
        reminder = time.monotonic() + PROGRESS_SECONDS
        while pending and time.monotonic() < deadline:
            if time.monotonic() >= reminder:
                # This is also the heartbeat: on a connection that has dropped, a write fails.
                output.say(f"still {activity}: {name_workers(pending)}")
                reminder += PROGRESS_SECONDS
            try:
                worker, message = self._events.get(timeout=max(0, min(deadline, reminder) - time.monotonic()))
            except queue.Empty:
                continue
            if "progress" in message:
                self.on_progress(worker, message["progress"])
            elif "finding" in message:
                findings.setdefault(worker, Finding(*message["finding"]))
                deadline = min(deadline, time.monotonic() + self._grace_seconds)
                pending.discard(worker)
            else:
                results[worker] = message["result"]
                pending.discard(worker)
        if findings:
            raise StepFailure(findings, sorted(pending))
        if pending:
            raise StepFailure(dict.fromkeys(pending, Finding("timeout", f"still {activity} after {self.seconds} s")))
        return dict(sorted(results.items()))
