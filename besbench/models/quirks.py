"""What a server turns out not to take, and how later requests are changed to suit it.

Each change is made only once a server's error has asked for it. An earlier turn of a tool episode
goes back as it came, but a planted call came from no provider, and some servers won't take back
what they wrote themselves.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from besbench.models.backend import NEWER_CAP, SYSTEM_ROLE, Request
from besbench.models.error_body import ErrorBody
from besbench.types import Message, call_id

_IDS, _WITHOUT, _REASONING, _SIGNATURE = "call ids", "without ", "reasoning", "signature"
# DeepSeek and Moonshot take any reasoning but none. Google documents this word for a made-up call.
_NO_REASONING = " "
_NO_SIGNATURE = {
    "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
}
_MISSING = "missing|must be passed|required|requires|must (?:be provided|have|include)|is empty"
_UNWANTED = "unsupported|not (?:supported|allowed|permitted)|unknown|unrecogni|unexpected|extra"


class Quirks:
    """One model's. Each is named by the `parameter` of the CallError that showed it."""

    def __init__(self, untaken: Collection[str]) -> None:
        self.known = set(untaken)

    def applied(self, request: Request) -> Request:
        if not (known := self.known):
            return request
        messages = request.messages
        if self.folds(request):
            messages = with_system_folded(messages)
        cap = NEWER_CAP if NEWER_CAP in known else "max_tokens"
        kept = ((name, value) for name, value in request.params.items() if name not in known)
        params = {cap if name == "max_tokens" else name: value for name, value in kept}
        return replace(request, messages=with_fixes(messages, known), params=params)

    def folds(self, request: Request) -> bool:
        return SYSTEM_ROLE in self.known and any(m.role == "system" for m in request.messages)


def with_system_folded(messages: Sequence[Message]) -> list[Message]:
    """For a model that takes no system role: that text goes at the head of the first turn."""
    system = [text for role, text in messages if role == "system"]
    first, *rest = [each for each in messages if each.role != "system"] or [Message("user", "")]
    return [replace(first, content="\n\n".join([*system, first.content])), *rest]


def fix_for(problem: ErrorBody, messages: Sequence[Message]) -> str | None:
    """A fix that the error asks for and that would change these messages, if there is one."""
    before = _state(messages)
    for fix, subject, complaint in _candidates(messages):
        is_asked = all(re.search(x, problem.message, re.IGNORECASE) for x in (subject, complaint))
        if is_asked and _state(with_fixes(messages, [fix])) != before:
            return fix
    return None


def _candidates(messages: Sequence[Message]) -> Iterator[tuple[str, str, str]]:
    turns = [each for each in messages if each.calls]
    if not turns:
        return
    yield _REASONING, "reasoning_content", _MISSING
    yield _SIGNATURE, "thought.?signature", _MISSING
    yield (
        _IDS,
        r"(?:call|tool.?use).?ids?\b",
        "length|alphanumeric|a-z|invalid|duplicate|unique|long",
    )
    for turn in turns:
        for name, value in (turn.extra or {}).items():
            if name not in ("content", "tool_calls") and value != _NO_REASONING:
                yield _WITHOUT + name, rf"\b{re.escape(name)}\b", _UNWANTED


def with_fixes(messages: Sequence[Message], fixes: Collection[str]) -> list[Message]:
    result, step, position = [], -1, 0
    for message in messages:
        if message.calls:
            is_own = message.role == "assistant"
            step, position = (step + 1, 0) if is_own else (step, position)
            calls = message.calls
            if _IDS in fixes:  # Results follow in the order of their calls.
                calls = [c._replace(id=call_id(step, n)) for n, c in enumerate(calls, position)]
            position += not is_own
            extra = _extra(message, fixes) if is_own else None
            message = Message(message.role, message.content, calls, extra)
        result.append(message)
    return result


def _extra(turn: Message, fixes: Collection[str]) -> dict[str, Any]:
    extra = {
        name: value for name, value in (turn.extra or {}).items() if _WITHOUT + name not in fixes
    }
    if _REASONING in fixes and not extra.get("reasoning_content"):
        extra["reasoning_content"] = _NO_REASONING
    if _SIGNATURE in fixes:  # Only the first call of a turn has one.
        first, *rest = extra.get("tool_calls") or [{}]
        extra["tool_calls"] = [_NO_SIGNATURE | first, *rest]
    return extra


def _state(messages: Sequence[Message]) -> list[object]:
    return [(list(each.calls), each.extra or {}) for each in messages if each.calls]
