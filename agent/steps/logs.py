"""Passes on the end of a service's log, host by host, and then if asked whatever any host adds to it."""

from __future__ import annotations

import time

from agent import output
from agent.diagnosis import name_workers
from agent.jobs import log, services
from agent.steps.types import LogsArgs, LogsReport
from agent.transport import worker
from agent.transport.relay import Relay
from agent.transport.worker import Host

POLL_SECONDS = 0.2


class Reader:
    """Sends whole lines, as half of a secret would not be recognised."""

    def __init__(self, name: str, tail: int) -> None:
        self.follower, self.unfinished = log.Follower(services.folder_of(name)), b""
        self.follower.rewind(tail)

    def pass_on(self, to_the_end: bool) -> None:
        while piece := self.follower.read():
            text = self.unfinished + piece
            end = output.end_of_lines(text)
            self.send(text[:end])
            self.unfinished = text[end:]
        if to_the_end:
            self.send(self.unfinished)

    @staticmethod
    def send(lines: bytes) -> None:
        if lines:
            worker.send(progress=output.redact(lines.decode(errors="replace")))


_readers: dict[str, Reader] = {}


def lead(relay: Relay, args: LogsArgs) -> LogsReport:
    relay.on_progress = lambda index, text: output.report([index, text])
    chosen = args.get("workers") or list(range(len(relay.hosts)))
    reached = list(relay.call_reachable("opening the log", open_log, args, chosen))
    unreached = [index for index in chosen if index not in reached]
    if unreached:
        output.say(f"warning: {name_workers(unreached)} could not be reached.")
    for index in reached:
        relay.call("reading the log", read, args, [index])
    if args["follow"]:
        relay.call("following the log", follow, args, reached)
    return {"unreached": unreached}


def open_log(host: Host, args: LogsArgs) -> None:
    _readers[args["name"]] = Reader(args["name"], args["tail"])


def read(host: Host, args: LogsArgs) -> None:
    output.hide(services.secrets_in_log(args["name"]))
    _readers[args["name"]].pass_on(to_the_end=not args["follow"])


def follow(host: Host, args: LogsArgs) -> None:
    while True:
        read(host, args)
        time.sleep(POLL_SECONDS)
