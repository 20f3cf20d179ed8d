"""How a job's pods know of each other. A pod listens from its start until it is ended."""

from __future__ import annotations

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Callable, Iterable, Mapping, Sequence

from agent import output
from agent.failure import HostFailure
from agent.pods import host

PORT = 8490
CONNECT_SECONDS = 5
AT_ONCE = 32
REMINDER_SECONDS = 60
LOGGED, HELLO, ASK, NOT_YET = b"logged", b"hello ", b"ask", b"not yet"
# The words whose answers, in JSON, the pod's run gives.
PROGRESS_AGE, PROGRESSED, HUNG, STACK, VITALS = b"progress?", b"progressed", b"hung", b"stack?", b"vitals?"


def inquire(addresses: Mapping[int, str], word: bytes) -> dict[int, Any]:
    """By worker, the answers of the pods that have one."""

    def ask(address: str) -> Any:
        with suppress(OSError, ValueError), socket.create_connection((address, PORT), CONNECT_SECONDS) as peer:
            peer.sendall(word)
            with peer.makefile("rb") as answer:
                return json.load(answer)
        return None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        answers = dict(zip(addresses, pool.map(ask, addresses.values())))
    return {worker: answer for worker, answer in answers.items() if answer is not None}


class Peers:
    def __init__(self, names: Sequence[str], own: int, address: str) -> None:
        self.names, self.own = names, own
        # A pod that has succeeded is gone too, so it says so first.
        self.done = {own}
        # Whether any pod has printed the line that `readiness` waits for.
        self.has_logged = False
        # The pods that have been heard from. Only one of those can be lost.
        self.met: set[int] = set()
        self.proof = NOT_YET
        self.answers: dict[bytes, Callable[[], object]] = {}
        self.listener = socket.create_server((address, PORT), backlog=len(names))
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        while self.listener.fileno() >= 0:
            with suppress(OSError, ValueError), self.listener.accept()[0] as caller:
                caller.settimeout(CONNECT_SECONDS)
                if (word := caller.recv(16)) == LOGGED:
                    self.has_logged = True
                elif word == ASK:
                    caller.sendall(self.proof)
                elif word in self.answers:
                    caller.sendall(json.dumps(self.answers[word]()).encode())
                elif word.startswith(HELLO):
                    self.met.add(int(word[len(HELLO) :]))
                else:
                    self.done.add(int(word))

    def call(self, worker: int, words: bytes = b"") -> bool:
        """Sends `words` to a pod, and tells whether that pod is there or has succeeded."""
        if worker not in self.done:
            with suppress(OSError), socket.create_connection((self.names[worker], PORT), CONNECT_SECONDS) as peer:
                peer.sendall(words)
                return True
        return worker in self.done

    def call_all(self, words: bytes = b"", among: Iterable[int] | None = None) -> list[int]:
        """Gives the pods that are not there."""
        workers = list(range(len(self.names)) if among is None else among)
        with ThreadPoolExecutor(AT_ONCE) as pool:
            answers = pool.map(lambda worker: self.call(worker, words), workers)
        return [worker for worker, answered in zip(workers, answers) if not answered]

    def inquire(self, word: bytes) -> dict[int, Any]:
        return inquire({at: name for at, name in enumerate(self.names) if at not in self.done}, word)

    def greet(self, workers: Sequence[int]) -> None:
        self.met.update(set(workers) - set(self.call_all(HELLO + str(self.own).encode(), workers)))

    def lost(self) -> list[int]:
        return self.call_all(among=sorted(self.met))

    def ask(self, worker: int) -> bytes:
        """What a pod has proven. One that has succeeded, or that has the agent of 0.2.0, says nothing."""
        if worker not in self.done:
            with suppress(OSError), socket.create_connection((self.names[worker], PORT), CONNECT_SECONDS) as peer:
                peer.sendall(ASK)
                with peer.makefile("rb") as answer:
                    return answer.read()
        return b"" if worker in self.done else NOT_YET

    def wait_for_all(self, versions: Mapping[str, str], seconds: float) -> dict[int, Any]:
        """Gives the versions that each has proven. A framework would give up on its peers within minutes.

        The job's keeper ends a wait for pods that have no node. This ends once all have had an address for `seconds`.
        """
        self.proof, found, were_there = json.dumps(versions).encode(), {}, False
        reminder, deadline = time.monotonic() + REMINDER_SECONDS, time.monotonic() + seconds
        for worker, name in enumerate(self.names):
            while (answer := self.ask(worker)) == NOT_YET:
                if time.monotonic() > deadline:
                    if were_there:
                        raise HostFailure("pod-unreached", f"{name} has an address, and no proof on port {PORT}")
                    were_there, deadline = all(map(host.resolves, self.names)), time.monotonic() + seconds
                if time.monotonic() > reminder:
                    output.say(f"pulumi-tpu: waiting for {name} to prove its devices")
                    reminder += REMINDER_SECONDS
                time.sleep(0.5)
            found[worker] = json.loads(answer) if answer else versions
        self.met.update(found)
        return found

    def say_logged(self) -> None:
        """The calls hold up no output, and the pod does not exit before they are made."""
        self.has_logged = True
        threading.Thread(target=self.call_all, args=(LOGGED,), daemon=False).start()

    def say_done(self) -> None:
        self.call_all(str(self.own).encode())

    def close(self) -> None:
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
