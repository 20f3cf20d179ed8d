"""The network's firewall and names, for a framework's connections between hosts, which really go over loopback."""

from __future__ import annotations

import os
import re
import socket
import time
from http.client import HTTPConnection
from typing import Any

_connect = socket.socket.connect


def ask(path: str) -> str:
    question = HTTPConnection(os.environ["GCE_METADATA_HOST"])
    question.request("GET", path)
    return question.getresponse().read().decode()


def admits(host: str, port: int) -> bool:
    server = os.environ.get("GCE_METADATA_HOST", "")
    if "KUBERNETES_SERVICE_HOST" in os.environ or not host.startswith("127.") or server.startswith(f"{host}:"):
        return True
    return ask(f"/firewall?to={host}&port={port}") == "true"


def address_of(host: str) -> str:
    """The address of the instance with this bare name. Anything else stays as it is."""
    if "KUBERNETES_SERVICE_HOST" in os.environ or not re.fullmatch(r"[a-z][a-z0-9]*-[-a-z0-9]+", host):
        return host
    return ask(f"/dns?name={host}") or host


def wait_for(host: str, port: int) -> None:
    """A firewall drops packets, so whoever it stops hears nothing."""
    while not admits(host, port):
        time.sleep(1)


def guard_sockets() -> None:
    def connect(self: socket.socket, address: Any) -> None:
        if self.family == socket.AF_INET:
            address = (address_of(address[0]), address[1])
        if self.family == socket.AF_INET and not admits(*address):
            time.sleep(self.gettimeout() or 127)
            raise socket.timeout("timed out")
        _connect(self, address)

    socket.socket.connect = connect  # type: ignore[assignment,method-assign]
    by_name, look_up = socket.gethostbyname, socket.getaddrinfo
    socket.gethostbyname = lambda host: by_name(address_of(host))
    socket.getaddrinfo = lambda host, *args, **options: look_up(
        address_of(host) if isinstance(host, str) else host, *args, **options
    )


def resolve_only_instances() -> None:
    """For what talks only to other hosts. A name that no running instance has is not looked up elsewhere."""

    def known(host: str) -> str:
        if not (address := address_of(host)).startswith("127."):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return address

    look_up = socket.getaddrinfo
    socket.gethostbyname = known
    socket.getaddrinfo = lambda host, *args, **options: look_up(known(str(host)), *args, **options)
