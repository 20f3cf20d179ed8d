"""Ties a service's hosts together, so that they start at once and none goes on without the others.

The first host listens, and each of the rest keeps a connection to it. If a run breaks off, it finds out why.
"""

from __future__ import annotations

import hmac
import json
import select
import socket
import struct
import time
from contextlib import suppress
from typing import Any, Callable, Mapping, NamedTuple

from agent.supervision.signs import Cause

GO, GIVE_UP, DONE, FINISHED, ROLL_CALL, ENDED = b"g", b"u", b"d", b"f", b"r", b"e"
EXAMINE, HUNG, NEWS = b"x", b"h", b"n"
# After ENDED come the fields of an Ending, and after NEWS some JSON behind its length.
ENDING, LENGTH = struct.Struct("!BHH"), struct.Struct("!I")
GREETING_SECONDS = 5
ROLL_CALL_SECONDS = 10
RETRY_SECONDS = 0.5
# A host that has lost power closes nothing. It is missed within a minute.
KEEPALIVE = {socket.TCP_KEEPIDLE: 20, socket.TCP_KEEPINTVL: 10, socket.TCP_KEEPCNT: 4}


class Ending(NamedTuple):
    cause: int
    worker: int = 0
    status: int = 0
    """The program's exit status, or in a hang the mark of its stack."""


class Gang:
    def __init__(self, spec: Mapping[str, Any], worker: int, decide: Callable[[], bytes] = lambda: GO) -> None:
        """Returns once every host has come this far. The first then decides on GO, GIVE_UP or EXAMINE, for them all."""
        self.worker, self.leads = worker, worker == spec["workers"][0]
        self.token: bytes = spec["token"].encode()
        self.done: set[socket.socket] = set()
        self.finished = self.is_hung = False
        # What other hosts have sent, each with its worker, until somebody takes it.
        self.news: list[tuple[int, Any]] = []
        self.endings: dict[socket.socket, Ending] = {}
        meeting = (spec["address"], spec["port"])
        if self.leads:
            self.peers = self._gather(meeting, len(spec["workers"]) - 1)
            self.order = decide()
            self._tell(self.order)
        else:
            leader, self.order = self._join(meeting)
            self.peers = [leader]

    def holds(self, seconds: float) -> bool:
        """Listens for a while. False once the run has broken off on another host."""
        for peer in readable([peer for peer in self.peers if peer not in self.endings], seconds):
            word = receive(peer)
            if word in (DONE, FINISHED):
                self.done.add(peer)
                self.finished = word == FINISHED
            elif word == HUNG:
                self.is_hung = True
            elif word == NEWS and (news := receive_news(peer)):
                self.news.append(news)
            elif word == ENDED and len(fields := receive(peer, ENDING.size)) == ENDING.size:
                self.endings[peer] = Ending(*ENDING.unpack(fields))
            else:
                self.endings[peer] = Ending(Cause.OTHER_HOST if word == ROLL_CALL else Cause.LOST)
        return not self.endings

    def send(self, value: object) -> None:
        """From the first host to all the others, or from one of those to the first."""
        text = json.dumps([self.worker, value]).encode()
        self._tell(NEWS + LENGTH.pack(len(text)) + text)

    def agree(self, own: Any, decide: Callable[[dict[int, Any]], Any]) -> Any:
        """Gives every host what the first makes of all their values. None if a host is lost meanwhile."""
        if not self.leads:
            self.send(own)
        while len(self.news) < len(self.peers):
            if not self.holds(RETRY_SECONDS):
                return None
        heard, self.news = self.news, []
        if not self.leads:
            return heard[0][1]
        decision = decide(dict(sorted([*heard, (self.worker, own)])))
        self.send(decision)
        return decision

    def declare_hung(self) -> None:
        self.is_hung = True
        self._tell(HUNG)

    def finish(self, goes_on: Callable[[], bool] = lambda: True) -> bool:
        """Says that this host's program has succeeded, and waits. True if every other host's did too."""
        if not self.leads:
            self._tell(DONE)
        while not (len(self.done) == len(self.peers) if self.leads else self.finished):
            if not (goes_on() and self.holds(RETRY_SECONDS)):
                return False
        if self.leads:
            self._tell(FINISHED)
        return True

    def break_off(self, own: Ending) -> Ending:
        """Ends the run on every host. On the first host it gives the ending that explains the others."""
        if not self.leads:
            self._tell(ENDED + ENDING.pack(*own))
            self.leave()
            return own
        self.holds(0)
        # Of two that are alike the earlier counts, as it may have caused the other.
        earlier = list(self.endings.values())
        # An open connection does not show that its host is alive. Only an answer does.
        self._tell(ROLL_CALL)
        deadline = time.monotonic() + ROLL_CALL_SECONDS
        while len(self.endings) < len(self.peers) and time.monotonic() < deadline:
            self.holds(RETRY_SECONDS)
        silent = [Ending(Cause.LOST)] * (len(self.peers) - len(self.endings))
        self.leave()
        return max([*earlier, own, *self.endings.values(), *silent], key=lambda ending: ending.cause)

    def leave(self) -> None:
        for peer in self.peers:
            peer.close()

    def _tell(self, word: bytes) -> None:
        for peer in self.peers:
            with suppress(OSError):
                peer.sendall(word)

    def _gather(self, meeting: tuple[str, int], count: int) -> list[socket.socket]:
        peers: list[socket.socket] = []
        if count == 0:
            return peers
        with socket.create_server(meeting, backlog=count + 128) as server:
            while len(peers) < count:
                peer, _ = server.accept()
                peer.settimeout(GREETING_SECONDS)
                if hmac.compare_digest(receive(peer, len(self.token)), self.token):
                    peer.settimeout(None)
                    keep_alive(peer)
                    peers.append(peer)
                # Until the start a host says nothing more, so one that can be read has gone.
                gone = readable(peers, 0)
                peers = [other for other in peers if other not in gone]
        return peers

    def _join(self, meeting: tuple[str, int]) -> tuple[socket.socket, bytes]:
        while True:
            with suppress(OSError):
                leader = socket.create_connection(meeting, GREETING_SECONDS)
                leader.settimeout(None)
                keep_alive(leader)
                leader.sendall(self.token)
                if word := receive(leader):
                    return leader, word
            time.sleep(RETRY_SECONDS)


def receive(peer: socket.socket, size: int = 1) -> bytes:
    try:
        return peer.recv(size, socket.MSG_WAITALL)
    except OSError:
        return b""


def receive_news(peer: socket.socket) -> tuple[int, Any] | None:
    with suppress(struct.error, ValueError):
        worker, value = json.loads(receive(peer, LENGTH.unpack(receive(peer, LENGTH.size))[0]))
        return worker, value
    return None


def readable(peers: list[socket.socket], seconds: float) -> list[socket.socket]:
    """`select` cannot take more than 1,024 descriptors."""
    poll = select.poll()
    for peer in peers:
        poll.register(peer, select.POLLIN)
    ready = dict(poll.poll(seconds * 1000))
    return [peer for peer in peers if peer.fileno() in ready]


def keep_alive(peer: socket.socket) -> None:
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in KEEPALIVE.items():
        peer.setsockopt(socket.IPPROTO_TCP, option, value)
