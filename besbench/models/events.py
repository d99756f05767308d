"""Splits a streamed body into its events: server-sent ones, lines of JSON, or Vercel's parts."""

import re
from typing import Any

from besbench.models.backend import CallError
from besbench.models.server import parsed

DONE = "[DONE]"
_LINE_END = re.compile(r"\r\n|\r|\n")
_OPENS_EVENTS = re.compile(r"\s*+(?::.*+\s++)*+(?:data|event|id|retry):")
_PART = re.compile(r'([0-9a-k]):(["{\[].*)')
_PART_NAMES = {"0": "message", "3": "error", "9": "tool", "d": "done"}


def broke_off() -> CallError:
    return CallError("transient", "the stream broke off")


def holds_events(content_type: str, text: str) -> bool:
    """Some servers give their events the type of JSON or of plain text."""
    return content_type == "text/event-stream" or (
        _OPENS_EVENTS.match(text) is not None and re.search(r"(?m)^data:", text) is not None
    )


def server_sent(text: str) -> list[dict[str, Any]]:
    """Each is its data's JSON object, or else has its text as `data`. `event` holds its name."""
    *lines, rest = _LINE_END.split(text)
    if rest.strip() and not rest.endswith((DONE, "}")):
        raise broke_off()
    events: list[dict[str, Any]] = []
    name, parts = "", list[str]()
    for line in [*lines, rest, ""]:
        field, _, value = line.partition(":")
        if field in ("data", "error"):  # Older llama.cpp has a field for errors.
            parts.append(value.removeprefix(" "))
            name = "error" if field == "error" else name
        elif field == "event":
            name = value.strip()
        elif not line and (parts or name):
            data = "\n".join(parts)
            fields = parsed(data)
            own = fields if isinstance(fields, dict) else {"data": data}
            events.append({"event": name or "message"} | own)
            name, parts = "", []
    return events


def json_lines(text: str) -> list[Any] | None:
    """None unless it opens with a line that is a JSON object."""
    events = [parsed(line) for line in _LINE_END.split(text) if line.strip()]
    if not (events and isinstance(events[0], dict)):
        return None
    if not all(isinstance(each, dict) or each == DONE for each in events):
        raise broke_off()
    return [each if isinstance(each, dict) else {"data": each} for each in events]


def data_stream(text: str) -> list[dict[str, Any]] | None:
    """That of Vercel's AI SDK 4, whose lines are a code and a JSON value. None for any other."""
    lines = text.splitlines()
    found = [match for line in lines if (match := _PART.fullmatch(line))]
    if not found or len(found) < len(lines) - 1 or not _PART.fullmatch(lines[0]):
        return None
    values = ((_PART_NAMES.get(each[1], each[1]), parsed(each[2])) for each in found)
    return [
        {"event": n, "done": n == "done"} | (v if isinstance(v, dict) else {"data": v})
        for n, v in values
    ]
