"""One host's part in `pulumi-tpu cp`. remote/transfer.ts has the other end, and remote/steps.ts describes a piece."""

from __future__ import annotations

import base64
import os
import stat
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Iterator

from agent import layout
from agent.failure import HostFailure
from agent.steps.types import Piece, TransferSize, UploadArgs
from agent.transport import worker
from agent.transport.worker import Host

PIECE_BYTES = 2**20
MOST_PIECES = 1000

_transfer: dict[str, Any] = {}
"""What the calls of one copy share on this host."""


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise HostFailure("copy", f"{error.filename2 or error.filename}: {error.strerror}") from None


def as_bytes(name: str) -> str:
    """A name need not be UTF-8, so it travels as one character for each byte."""
    return os.fsencode(name).decode("latin1")


def from_bytes(name: str) -> str:
    return os.fsdecode(name.encode("latin1"))


def walk(path: Path, relative: str = "") -> Iterator[tuple[Path, str, os.stat_result]]:
    """Only a link that is itself the source is followed."""
    status = path.lstat() if relative else path.stat()
    yield path, relative, status
    for name in sorted(os.listdir(path)) if stat.S_ISDIR(status.st_mode) else ():
        yield from walk(path / name, f"{relative}/{name}" if relative else name)


def pieces_of(source: Path) -> Iterator[Piece]:
    for path, relative, status in walk(source):
        piece: Piece = {"kind": "folder", "path": as_bytes(relative), "mode": status.st_mode & 0o777, "data": ""}
        if stat.S_ISDIR(status.st_mode):
            yield piece
        elif stat.S_ISLNK(status.st_mode):
            yield {**piece, "kind": "link", "data": as_bytes(os.readlink(path))}
        elif stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                while len(data := file.read(PIECE_BYTES)) == PIECE_BYTES:
                    yield {**piece, "kind": "part", "data": base64.b64encode(data).decode()}
                yield {**piece, "kind": "file", "data": base64.b64encode(data).decode()}
        else:
            worker.progress(f"left out {relative or path}, which is not a file, a folder or a link")


def open_source(host: Host, path: str) -> TransferSize | None:
    """None if there is no such path."""
    source = layout.place(path)
    with explained():
        if not source.exists():
            return None
        _transfer["pieces"] = pieces_of(source)
        size = sum(status.st_size for _, _, status in walk(source) if stat.S_ISREG(status.st_mode))
    return {"name": source.resolve().name if source.name == ".." else source.name, "bytes": size}


def read(host: Host, _: None) -> list[Piece]:
    """The next batch, which is empty at the end."""
    batch, size = [], 0
    with explained():
        for piece in _transfer["pieces"]:
            batch.append(piece)
            size += len(piece["data"])
            if size >= PIECE_BYTES or len(batch) >= MOST_PIECES:
                break
    return batch


def open_destination(host: Host, args: UploadArgs) -> None:
    """As with `cp -r`, what goes to a folder keeps its name."""
    root = layout.place(args["path"])
    with explained():
        _transfer["root"] = root / args["name"] if args["path"].endswith("/") or root.is_dir() else root
        _transfer["root"].parent.mkdir(parents=True, exist_ok=True)


def write(host: Host, batch: list[Piece]) -> None:
    """A file takes its place only once it is whole."""
    for piece in batch:
        path: Path = _transfer["root"] / from_bytes(piece["path"])
        with explained():
            if piece["kind"] == "folder":
                path.mkdir(mode=piece["mode"] | 0o700, exist_ok=True)
            elif piece["kind"] == "link":
                layout.link(path, from_bytes(piece["data"]))
            else:
                file: IO[bytes] = _transfer.pop("file", None) or open_partial(path)
                file.write(base64.b64decode(piece["data"]))
                if piece["kind"] == "part":
                    _transfer["file"] = file
                    continue
                file.close()
                os.chmod(file.name, piece["mode"])
                os.replace(file.name, path)


def open_partial(path: Path) -> IO[bytes]:
    """This process is killed when a copy is cut short, so another removes the file that it was writing."""
    if "sweeper" not in _transfer:
        script, quiet = ["sh", "-c", "tail -z -n 1 | xargs -0 rm -f --"], subprocess.DEVNULL
        sweeper = subprocess.Popen(script, 0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        _transfer["sweeper"] = sweeper
    partial = layout.partial_of(path)
    _transfer["sweeper"].stdin.write(os.fsencode(partial) + b"\0")
    return open(partial, "wb")
