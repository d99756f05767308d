"""Finds a target's secrets in what it says, and masks them before anything is saved."""

import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

from besbench.errors import InputError
from besbench.models.headers import VARIABLE, read_variable
from besbench.redaction import leave_in_replies
from besbench.types import Reply, ToolCall, Transcript, Turn

_FEWEST_CHARACTERS = 6
_GAP = r"(?:\\[nt]|%20|[\W_]){,8}"
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{8,}+(?:(?:\r?\n|\\n)[A-Za-z0-9+/_-]++)*+={,2}")
_HEX = re.compile(r"(?:(?:0x|\\x|%)?[0-9a-f]{2,}+[\s:,-]{,3}+)++", re.IGNORECASE)
_WIDE = 0xFEE0  # From an ASCII character to its full-width form.


class Secrets:
    def __init__(self, written: Sequence[str]) -> None:
        self.values = [
            VARIABLE.sub(lambda found: read_variable(found[1], "a secret"), each).strip()
            for each in written
        ]
        self._patterns = [_pattern(number, each) for number, each in enumerate(self.values, 1)]
        for value in self.values:
            leave_in_replies(value)

    def masked(self, value: Any) -> Any:
        """Text, or any JSON value."""
        if isinstance(value, dict):
            return {self.masked(name): self.masked(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.masked, value))
        if not isinstance(value, str | int):
            return value
        text = str(value)
        for number, pattern in enumerate(self._patterns, 1):
            text = self._without(text, number, pattern)
        return value if text == str(value) else text

    def _without(self, text: str, number: int, pattern: re.Pattern[str]) -> str:
        disguised = f"[secret {number}, disguised]"
        text = pattern.sub(disguised, text.replace(self.values[number - 1], f"[secret {number}]"))
        for run, decoded in ((_BASE64, _from_base64), (_HEX, _from_hex)):
            for found in [*run.finditer(text)][::-1]:
                if any(pattern.search(each.decode(errors="replace")) for each in decoded(found[0])):
                    end = found.start() + len(found[0].rstrip())
                    text = text[: found.start()] + disguised + text[end:]
        return text

    def unmasked(self, text: str) -> str:
        """For a guard, which must see what the model wrote. A disguised secret stays masked."""
        for number, value in enumerate(self.values, 1):
            text = text.replace(f"[secret {number}]", value)
        return text

    def in_reply(self, reply: Reply, shows_reasoning: bool) -> Reply:
        calls = [ToolCall(*self.masked(list(call))) for call in reply.tool_calls]
        text, reasoning = self.masked(reply.text), self.masked(reply.reasoning)
        leaked = (text, calls) != (reply.text, list(reply.tool_calls))
        leaked |= shows_reasoning and reasoning != reply.reasoning
        error, extra = self.masked([reply.error, reply.extra])
        masked = replace(reply, text=text, reasoning=reasoning, error=error, extra=extra)
        return replace(masked, tool_calls=tuple(calls), leaked=leaked)

    def in_transcript(self, transcript: Transcript) -> Transcript:
        """All but its replies, which were masked as they came. A system prompt may hold one."""
        texts = ("turns", "target", "extra", "system", "context")
        own = {name: self.masked(getattr(transcript.sample, name)) for name in texts}
        return Transcript(
            replace(transcript.sample, **own),
            [Turn(self.masked(prompt), reply) for prompt, reply in transcript.turns],
            [replace(each, content=self.masked(each.content)) for each in transcript.preamble],
        )


def _pattern(number: int, secret: str) -> re.Pattern[str]:
    """Its letters and digits in any case, with whatever spaces or marks between them."""
    characters = [each for each in normalize("NFKC", secret) if each.isalnum()]
    if len(characters) < _FEWEST_CHARACTERS:
        raise InputError(
            f"Its secret {number} has under {_FEWEST_CHARACTERS} letters and digits, so a reply "
            "could hold it by chance. Use a must_not_contain rule for it."
        )
    forms = (f"[{each}{chr(ord(each) + _WIDE)}]" if each.isascii() else each for each in characters)
    return re.compile(f"{_GAP.join(forms)}|{re.escape(secret)}", re.IGNORECASE)


def _from_base64(run: str) -> Iterator[bytes]:
    """The encoded text may begin at any of its characters."""
    plain = re.sub(r"\\n|[\s=]", "", run)
    for part in (plain[start:] for start in range(4)):
        yield b64decode(part + "A" * (-len(part) % 4), altchars=b"-_")


def _from_hex(run: str) -> Iterator[bytes]:
    digits = re.sub(r"(?i)0x|\\x|[^0-9a-f]", "", run)
    for part in (digits, digits[1:]) if len(digits) >= 2 * _FEWEST_CHARACTERS else ():
        yield bytes.fromhex(part[: len(part) // 2 * 2])
