"""Reads an error's body, in any provider's shape and through any gateway's wrapping."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from besbench.redaction import redact
from besbench.types import Message

_INNER = ("error", "detail", "innererror", "inner_error", "base_resp", "provider_specific_fields")
_CODES = ("code", "type", "status", "status_code", "error_type", "provider_code")
_MESSAGES = ("message", "Message", "status_msg", "error", "detail")
# What a LiteLLM proxy, litellm itself, Bedrock and DashScope put before a provider's own words.
_WRAPPING = re.compile(
    r"(?:(?:litellm\.\w+|ContentPolicyViolationError): |\w+(?:Error|Exception)(?: \w+Error)? - "
    r"|Error code: \d+ - |\d{3}: |\{'error': '|b'|The model returned the following errors: "
    r"|<\d+> [\w.]+: )*"
)
_DEEPEST, _LONGEST = 8, 2000
_SHORTEST_ECHO, _ECHO_PIECE = 8, 24
ECHO = "[the prompt]"


class ErrorBody:
    """What a server said was wrong. Nothing that it quotes from the request is kept."""

    def __init__(self, body: Any, sent: Sequence[Message]) -> None:
        self._sent = _one_line("\0".join(message.content for message in sent)).lower()
        self.codes: list[str] = []
        """From structured fields only, outermost first."""
        self._wrapping = ""
        messages = list(self._read(body, _DEEPEST))
        self._echoes = any(without_echo(each, sent).endswith(ECHO) for each in messages)
        if isinstance(body, dict):
            body = {name: part for name, part in body.items() if name != "choices"}
        self._whole = _one_line(messages[-1] if messages else str(body or ""))[:_LONGEST]
        self.message = without_echo(self._whole, sent)
        """The innermost message, with no key in it."""
        named = [code for code in self.codes if not code.isdigit() and code != "error"]
        self.text = _one_line(f"{self.message} ({named[-1]})" if named else self.message)[:300]
        """For people to read."""

    def says(self, words: re.Pattern[str]) -> bool:
        """Whether the message has these words, and the request does not."""
        matches = [words.match(self._whole), *words.finditer(self.message)]
        return any(found and found[0].lower() not in self._sent for found in matches)

    def relayed_as(self, name: str) -> bool:
        """Whether LiteLLM gave it this class, and not for finding words in a quoted prompt."""
        return f"litellm.{name}" in self._wrapping and not self._echoes

    def _read(self, part: Any, depth: int) -> Iterator[str]:
        """Notes the codes, and gives the messages from the outside in."""
        match part if depth else None:
            case [{"error": _} as only]:  # Gemini's OpenAI route.
                yield from self._read(only, depth - 1)
            case str() if part:
                yield from self._unwrap(part, depth)
            case dict():
                for name in _CODES:
                    if type(code := part.get(name)) in (str, int) and code:
                        self.codes.append(str(code))
                if "flagged_input" in part and part.get("reasons"):  # OpenRouter's moderation.
                    self.codes.append("content_filter")
                texts = [text for name in _MESSAGES if isinstance(text := part.get(name), str)]
                yield from self._read(texts[0] if texts else None, depth - 1)
                for name in (*_INNER, "message", "metadata"):
                    if isinstance(inner := part.get(name), dict):
                        found = list(self._read(inner, depth - 1))
                        yield from found if name in ("error", "metadata") or not texts else ()
                yield from self._read(part.get("raw"), depth - 1)  # OpenRouter's provider.

    def _unwrap(self, text: str, depth: int) -> Iterator[str]:
        wrapping = _WRAPPING.match(text[:_LONGEST])
        start = wrapping.end() if wrapping else 0
        if start and _one_line(text[:start]).lower() not in self._sent:
            self._wrapping += text[:start]
            text = text[start:]
        yield text
        with suppress(ValueError, RecursionError):
            inner, end = json.JSONDecoder().raw_decode(text.lstrip())
            is_echo = _one_line(text.lstrip()[:end]).lower() in self._sent
            if isinstance(inner, dict | list) and not is_echo:
                yield from self._read(inner, depth - 1)


def _one_line(text: str) -> str:
    return " ".join(redact(text).split())


def without_echo(text: str, messages: Sequence[Message]) -> str:
    """An error up to where it quotes the request, since errors reach files that hold no prompts."""
    text = _one_line(text)[:_LONGEST]
    sent = [_one_line(message.content) for message in messages]
    starts = [text.find(each) for each in sent if len(each) >= _SHORTEST_ECHO and each in text]
    whole = "\0".join(sent)
    pieces = range(len(text) - _ECHO_PIECE + 1)
    starts += islice((at for at in pieces if text[at : at + _ECHO_PIECE] in whole), 1)
    return f"{text[: min(starts)]}{ECHO}" if starts else text
