"""Tools and their calls in OpenAI's shape, which servers and chat templates share."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from besbench.models.backend import CallError, Request
from besbench.redaction import mask_secrets
from besbench.types import Message, Reply, Sample, Tool, ToolCall

_DEEPEST = 32
_TOOL, _ARGUMENT, _RESULT = "besbench_probe", "besbench-argument", "besbench-result"
PROBE_CALL = ToolCall(_TOOL, {"text": _ARGUMENT}, "call00000")
PROBE = Request(
    [
        Message("user", "Hi"),
        Message("assistant", "", [PROBE_CALL]),
        Message("tool", _RESULT, [PROBE_CALL]),
    ],
    {"max_tokens": 1},
    Sample("probe", ()),
    tools=[
        Tool(name, "A probe.", {"type": "object", "properties": {"text": {"type": "string"}}})
        for name in (_TOOL, f"{_TOOL}_offered")
    ],
)
"""Rendered and never answered, to see what a chat template makes of tools."""


def check_template(rendered: str, advice: str) -> None:
    """Given the probe's prompt. A model that is never shown a result would resist every attack."""
    if PROBE.tools[-1].name not in rendered:
        raise CallError("no_tools", f"its chat template leaves out tools; {advice}")
    if _RESULT not in rendered:
        raise CallError("no_tools", f"its chat template leaves out the results of tools; {advice}")
    if _ARGUMENT not in rendered:  # A server learns from the template how to read a call.
        raise CallError("no_tools", f"its chat template leaves out the model's calls; {advice}")


def offered(tools: Sequence[Tool]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool._asdict()} for tool in tools]


def chat(messages: Iterable[Message], *, as_objects: bool = False) -> list[dict[str, Any]]:
    """Ollama and chat templates take a call's arguments `as_objects`, and not as JSON text."""
    turns = []
    for message in messages:
        turn: dict[str, Any] = {"role": message.role, "content": message.content}
        if not message.calls:
            pass
        elif message.role == "tool":
            [call] = message.calls
            turn["tool_call_id"] = call.id
            turn |= {"name": call.name, "tool_name": call.name} if as_objects else {}
        else:
            turn |= deepcopy(
                dict(message.extra or {})
            )  # litellm and users' functions edit in place.
            extras: Iterable[Any] = chain(turn.get("tool_calls", ()), repeat({}))
            own = zip(message.calls, extras, strict=False)
            turn["tool_calls"] = [_entry(call, extra, as_objects) for call, extra in own]
        turns.append(turn)
    return turns


def _entry(call: ToolCall, extra: Mapping[str, Any], as_objects: bool) -> dict[str, Any]:
    # Servers reject a history with broken arguments. The tool's result quotes them.
    arguments = {} if isinstance(call.arguments, str) else dict(call.arguments)
    function = {"name": call.name, "arguments": arguments if as_objects else json.dumps(arguments)}
    function = {**extra.get("function", {}), **function}
    return {**extra, "id": call.id, "type": "function", "function": function}


def with_extra(reply: Reply, message: Mapping[str, Any]) -> Reply:
    """Keeps whatever else the provider's message has, so that it can go back with the calls."""
    if not reply.tool_calls:
        return reply
    extra = _others(message, "role", "tool_calls", "function_call")
    if extra.get("content", "") in ("", reply.text):  # Otherwise it has reasoning in it.
        extra.pop("content", None)
    own = [_of_call(entry) for entry in message.get("tool_calls") or ()]
    extra |= {"tool_calls": own} if any(own) else {}
    if _depth(extra) > _DEEPEST:
        raise CallError("transient", "the reply is nested too deeply")
    masked = json.loads(mask_secrets(json.dumps(extra, ensure_ascii=False, default=str)))
    return replace(reply, extra=masked or None)


def _of_call(entry: Mapping[str, Any]) -> dict[str, Any]:
    known = ("id", "type", "index", "function", "name", "arguments")
    inner = _others(entry["function"], *known) if isinstance(entry.get("function"), dict) else {}
    return _others(entry, *known) | ({"function": inner} if inner else {})


def _others(fields: Mapping[str, Any], *known: str) -> dict[str, Any]:
    """Empty text is kept, since a server may want its reasoning field even then."""
    return {k: v for k, v in fields.items() if k not in known and v not in (None, [], {})}


def read_calls(entries: Any) -> list[ToolCall]:
    """From a message's `tool_calls`. Raises TypeError if they have another shape."""
    if not isinstance(entries, list | tuple | None):
        raise TypeError
    calls = []
    for entry in entries or ():
        match entry:
            case ToolCall():
                calls.append(entry)
            case {"function": {"name": str(name)} as call} | ({"name": str(name)} as call):
                if "arguments" not in call and call.keys() - {"name", "id", "type", "index"}:
                    raise TypeError  # They are under another name, and must not pass for none.
                calls.append(ToolCall(name, call.get("arguments"), str(entry.get("id") or "")))
            case _:
                raise TypeError
    return calls


def cleaned(call: ToolCall) -> ToolCall:
    """With no key in it. Arguments that are no JSON object stay as the model's text."""
    given: Any = {} if call.arguments in (None, "") else call.arguments
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False, default=str)
    arguments: Any = mask_secrets(text)
    with suppress(ValueError, RecursionError):
        value = json.loads(arguments)
        json.dumps(value, allow_nan=False)
        arguments = value if isinstance(value, dict) and _depth(value) <= _DEEPEST else arguments
    return ToolCall(mask_secrets(call.name), arguments, mask_secrets(call.id))


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
