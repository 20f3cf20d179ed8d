"""How a job's pods know of each other. A pod listens from when its devices are proven until it is ended."""

from __future__ import annotations

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Sequence

from agent import output

PORT = 8490
CONNECT_SECONDS = 5
AT_ONCE = 32
REMINDER_SECONDS = 60
LOGGED = b"logged"


class Peers:
    def __init__(self, names: Sequence[str], own: int, address: str) -> None:
        self.names, self.own = names, own
        # A pod that has succeeded is gone too, so it says so first.
        self.done = {own}
        # Whether any pod has printed the line that `readiness` waits for.
        self.has_logged = False
        self.listener = socket.create_server((address, PORT), backlog=len(names))
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        while self.listener.fileno() >= 0:
            with suppress(OSError, ValueError), self.listener.accept()[0] as caller:
                caller.settimeout(CONNECT_SECONDS)
                if (word := caller.recv(16)) == LOGGED:
                    self.has_logged = True
                else:
                    self.done.add(int(word))

    def call(self, worker: int, words: bytes = b"") -> bool:
        """Sends `words` to a pod, and tells whether that pod is there or has succeeded."""
        if worker not in self.done:
            with suppress(OSError), socket.create_connection((self.names[worker], PORT), CONNECT_SECONDS) as peer:
                peer.sendall(words)
                return True
        return worker in self.done

    def call_all(self, words: bytes = b"") -> list[int]:
        """Gives the pods that are lost."""
        with ThreadPoolExecutor(AT_ONCE) as pool:
            answers = pool.map(lambda worker: self.call(worker, words), range(len(self.names)))
        return [worker for worker, answered in enumerate(answers) if not answered]

    def wait_for_all(self) -> None:
        """A framework gives up on its peers within minutes, and another slice may take hours to arrive."""
        reminder = time.monotonic() + REMINDER_SECONDS
        for worker, name in enumerate(self.names):
            while not self.call(worker):
                if time.monotonic() > reminder:
                    output.say(f"pulumi-tpu: waiting for {name} to prove its devices")
                    reminder += REMINDER_SECONDS
                time.sleep(0.5)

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
