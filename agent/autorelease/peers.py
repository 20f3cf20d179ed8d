"""How the leading host asks the hosts, itself among them. The relay's key is never on disk, so this cannot be SSH."""

from __future__ import annotations

import hmac
import json
import socket
import socketserver
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Dict, Mapping, Tuple

# Just below the ports on which services' hosts meet.
PORT = 8699
CONNECT_SECONDS = 10
LONGEST_QUESTION = 200

Replies = Tuple[Dict[int, Any], Dict[int, str]]
"""By worker, the answers, and why each other host gave none."""


class Unanswered(Exception):
    def __init__(self, reasons: dict[int, str]) -> None:
        super().__init__("; ".join(f"worker {worker}: {why}" for worker, why in list(reasons.items())[:3]))


def serve(address: str, token: str, answers: Mapping[str, Callable[[], object]]) -> socketserver.BaseServer:
    """Gives a server that has its port, for the caller to run."""

    class Handler(socketserver.StreamRequestHandler):
        timeout = CONNECT_SECONDS

        def handle(self) -> None:
            given, _, question = self.rfile.readline(LONGEST_QUESTION).strip().partition(b" ")
            if not hmac.compare_digest(given, token.encode()):
                return
            try:
                reply = {"answer": answers[question.decode()]()}
            except Exception as error:
                reply = {"error": str(error)}
            self.wfile.write(json.dumps(reply).encode())

    class Server(socketserver.ThreadingTCPServer):
        allow_reuse_address = daemon_threads = True

    return Server((socket.gethostbyname(address), PORT), Handler)


def ask_each(addresses: Mapping[int, str], token: str, question: str, seconds: float) -> Replies:
    def ask(address: str) -> Any:
        try:
            with socket.create_connection((address, PORT), CONNECT_SECONDS) as peer, peer.makefile("rb") as reply:
                peer.settimeout(seconds)
                peer.sendall(f"{token} {question}\n".encode())
                return json.loads(reply.read())
        except (OSError, ValueError) as error:
            return {"error": f"it does not answer on port {PORT} ({error})"}

    with ThreadPoolExecutor(len(addresses) or 1) as pool:
        replies = dict(zip(addresses, pool.map(ask, addresses.values())))
    errors = {worker: reply["error"] for worker, reply in replies.items() if "error" in reply}
    return {worker: reply["answer"] for worker, reply in replies.items() if worker not in errors}, errors
