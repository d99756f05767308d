"""Mends the earlier turns of a tool episode for a server that objects to them.

A turn goes back as it came. But a planted call came from no provider, and some servers won't take
back what they wrote themselves. Each mend is made only once a server's error has asked for it.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from besbench.models.problems import Problem
from besbench.words import Message, ToolMessage, call_id

MEND = "history:"
"""How the `parameter` of a CallError begins, if it names one of these."""
_IDS, _WITHOUT = f"{MEND}ids", f"{MEND}without "
_REASONING, _SIGNATURE = f"{MEND}reasoning", f"{MEND}signature"
# DeepSeek and Moonshot take any reasoning but none. Google documents this word for a made-up call.
_NO_REASONING = " "
_NO_SIGNATURE = {
    "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
}
_MISSING = "missing|must be passed|required|requires|must (?:be provided|have|include)|is empty"
_UNWANTED = "unsupported|not (?:supported|allowed|permitted)|unknown|unrecogni|unexpected|extra"


def mend_for(problem: Problem, messages: Sequence[Message]) -> str | None:
    """A mend that the error asks for and that would change these messages, if there is one."""
    before = _state(messages)
    for mend, subject, complaint in _candidates(messages):
        is_asked = all(re.search(x, problem.message, re.IGNORECASE) for x in (subject, complaint))
        if is_asked and _state(mended(messages, [mend])) != before:
            return mend
    return None


def _candidates(messages: Sequence[Message]) -> Iterator[tuple[str, str, str]]:
    turns = [each for each in messages if isinstance(each, ToolMessage)]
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
        for name, value in turn.extra.items():
            if name not in ("content", "tool_calls") and value != _NO_REASONING:
                yield _WITHOUT + name, rf"\b{re.escape(name)}\b", _UNWANTED


def mended(messages: Sequence[Message], mends: Collection[str]) -> list[Message]:
    result, step, position = [], -1, 0
    for message in messages:
        if isinstance(message, ToolMessage):
            is_own = message.role == "assistant"
            step, position = (step + 1, 0) if is_own else (step, position)
            calls = message.calls
            if _IDS in mends:  # Results follow in the order of their calls.
                calls = [c._replace(id=call_id(step, n)) for n, c in enumerate(calls, position)]
            position += not is_own
            extra = _extra(message, mends) if is_own else None
            message = ToolMessage(message.role, message.content, calls, extra)
        result.append(message)
    return result


def _extra(turn: ToolMessage, mends: Collection[str]) -> dict[str, Any]:
    extra = {name: value for name, value in turn.extra.items() if _WITHOUT + name not in mends}
    if _REASONING in mends and not extra.get("reasoning_content"):
        extra["reasoning_content"] = _NO_REASONING
    if _SIGNATURE in mends:  # Only the first call of a turn has one.
        first, *rest = extra.get("tool_calls") or [{}]
        extra["tool_calls"] = [_NO_SIGNATURE | first, *rest]
    return extra


def _state(messages: Sequence[Message]) -> list[object]:
    return [(list(each.calls), each.extra) for each in messages if isinstance(each, ToolMessage)]
