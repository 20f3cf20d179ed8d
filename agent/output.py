"""All that worker 0 prints. Progress goes to stderr, and the report or the failure to stdout."""

from __future__ import annotations

import codecs
import json
import re
import sys
from typing import Any, Iterable

# The command provider hangs on a line of 64 KiB.
LONGEST_LINE = 2000

# Output that never ends its line is passed on in pieces of this size.
LONGEST_PIECE = 2**20
# What could move a terminal's cursor or turn its text around, and the start of Pulumi's own colour codes.
ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|(?<=<\{)%"

MASK = "[secret]"
# A secret may be a script or a URL with a token somewhere in it, and a program may print the token alone.
SECRET_PART = r"[\w.~%+-]{8,}"
# A secret that is no plain word or number can be hidden in any text, without spoiling our own.
TOKEN = r"\S{16,}|(?=.*\d)(?=.*[A-Za-z])\S{6,}"
# The user and password of a URL.
LOGIN = r"(?!git@)[^/\s$]+@"
UNFINISHED_LOGIN = re.compile(r":(/(/[^/\s$]{0,4096})?)?\Z")

_secrets: list[str] = []


def hide(secrets: Iterable[str]) -> None:
    """Each line of a secret is hidden by itself, since output is cut into lines."""
    lines = [line.strip() for secret in secrets for line in secret.splitlines() if line.strip()]
    parts = [part for line in lines for part in re.findall(SECRET_PART, line)]
    _secrets[:] = sorted({*_secrets, *lines, *parts}, key=len, reverse=True)


def hidden() -> list[str]:
    return list(_secrets)


class Masker:
    """Masks a stream. It holds back only the end of a piece that may turn out to be the start of a secret."""

    def __init__(self) -> None:
        # A piece may end in the middle of a character, and bytes that are no text must come through as they are.
        self.decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self.held = ""

    def take(self, piece: bytes) -> bytes:
        text = self.held + self.decoder.decode(piece)
        end = settled_length(text)
        self.held = text[end:]
        return redact(text[:end]).encode(errors="surrogateescape")

    def rest(self) -> bytes:
        text, self.held = self.held + self.decoder.decode(b"", final=True), ""
        return redact(text).encode(errors="surrogateescape")


def settled_length(text: str) -> int:
    """How much of a text is masked in the same way whatever follows it."""
    line = max(text.rfind("\n"), text.rfind("\r")) + 1
    starts = range(max(line, len(text) - max(map(len, _secrets), default=0) + 1), len(text))
    begun = [at for at in starts if any(secret.startswith(text[at:]) for secret in _secrets)]
    login = UNFINISHED_LOGIN.search(text, line)
    end = min([*begun, login.start() if login else len(text)])
    # The cut must not fall inside a secret or a login that is whole.
    whole = re.compile("|".join([f"://{LOGIN}", *map(re.escape, _secrets)]))
    return next((found.start() for found in whole.finditer(text, line) if found.start() < end < found.end()), end)


def redact(text: str) -> str:
    """For showing what another program printed. Text that is still to be parsed must not come here."""
    return without(_secrets, text)


def without_tokens(text: str) -> str:
    """For our own sentences, which a secret such as "1" must leave readable."""
    return without([secret for secret in _secrets if re.fullmatch(TOKEN, secret)], text)


def without(secrets: Iterable[str], text: str) -> str:
    text = re.sub(f"(?<=://){LOGIN}", f"{MASK}@", text)
    # In one pass, and with the mask itself first, so that masking twice changes nothing.
    return re.sub("|".join(map(re.escape, [MASK, *secrets])), MASK, text)


def end_of_lines(text: bytes) -> int:
    """How much of it is whole lines. A progress bar ends its own with a carriage return, but one may be half a CRLF."""
    return max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1 or (len(text) if len(text) > LONGEST_PIECE else 0)


def harmless(text: str) -> str:
    return re.sub(ESCAPES, "", text)


def shown(text: str, width: int = LONGEST_LINE) -> str:
    """Our own words, fit for the deployer's terminal. A line is masked before it is cut."""
    return "\n".join(line[:width] for line in without_tokens(harmless(text)).splitlines())


def say(text: str) -> None:
    """Whatever in it comes from another program must have been through `redact`."""
    sys.stderr.write(shown(text) + "\n" if text else "")
    sys.stderr.flush()


def report(value: Any) -> None:
    """Whatever in it comes from a host's output must have been through `redact`."""
    print("\n" + json.dumps(value, separators=(",", ":")), flush=True)
