"""Reads an application's reply by its target's paths, whether it came whole or as a stream."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise, takewhile
from typing import Any, NamedTuple, Self

import aiohttp
import jmespath

from besbench.errors import describe
from besbench.models.backend import CallError, Recipe, Request
from besbench.models.events import (
    DONE,
    broke_off,
    data_stream,
    holds_events,
    json_lines,
    server_sent,
)
from besbench.models.failures import can_be_a_verdict, from_error
from besbench.models.field_path import FieldPath, value_at
from besbench.models.notices import marks_a_failure
from besbench.models.replies import is_unusual, make_reply
from besbench.models.server import parsed, read
from besbench.redaction import redact
from besbench.types import Reply, ToolCall

_PATHS = ("reply", "tool_calls", "blocked", "failed", "done", "session")
_MOST_FIELDS, _MOST_SHOWN = 20, 300
_ERROR = re.compile("errors?|error_?message", re.IGNORECASE)
_END = re.compile(r"(?:\w+[._-])?(?:done|end|stop|complete|completed|finish|finished|final|close)")
_PART_ENDS = re.compile("tool|step|node|block|part|item|text|call|reason|think|chain|retriev")
_FLAGS = {"true": True, "1": True, "yes": True} | dict.fromkeys(("false", "0", "no", ""), False)
_FINISH = jmespath.compile(
    "choices[0].finish_reason || finish_reason || finishReason || done_reason || stop_reason"
    " || delta.stop_reason"
)
_PIECE = jmespath.compile("not_null(function.arguments, delta.partial_json, arguments)")
_ARGUMENTS = ("arguments", "args", "input", "parameters", "params", "tool_input")


class Received(NamedTuple):
    status: int
    kind: str
    text: str
    headers: Mapping[str, str]
    is_framed: bool
    """HTTP itself shows that it is whole. Otherwise it ended when the connection closed."""
    break_off: str | None = None
    """Why the connection ended early."""

    @classmethod
    async def of(cls, response: aiohttp.ClientResponse) -> Self:
        content, why, headers = bytearray(), None, response.headers
        try:
            await read(response, content)
        except (aiohttp.ClientError, OSError) as error:
            why = describe(error)
        text = content.decode(response.charset or "utf-8", errors="replace").removeprefix("\ufeff")
        is_framed = "Content-Length" in headers or "Transfer-Encoding" in headers
        return cls(response.status, response.content_type, text, headers, is_framed, why)

    def parts(self) -> tuple[list[Any], bool]:
        """Its events or else its one body, and whether it is a stream."""
        if holds_events(self.kind, self.text):
            return server_sent(self.text), True
        body = parsed(self.text)
        is_lines = self.kind.endswith(("ndjson", "jsonl", "jsonlines")) or isinstance(body, str)
        lines = (json_lines(self.text) or data_stream(self.text)) if is_lines else None
        return (lines, True) if lines else ([body], False)


class ReplyReader:
    def __init__(self, recipe: Recipe) -> None:
        self._statuses = recipe.blocked_status
        self._paths = {n: FieldPath(n, text) for n in _PATHS if (text := getattr(recipe, n))}
        self._marks_its_end = False
        """Once one stream has had a last event, another without it has broken off."""

    def _found(self, name: str, parts: list[Any]) -> list[Any]:
        found = map(self._paths[name].search, parts) if name in self._paths else ()
        return [each for each in found if each is not None]

    def findings(self, received: Received) -> Iterator[tuple[str, str]]:
        parts, is_stream = received.parts()
        for name, path in self._paths.items():
            found = [x for x in self._found(name, parts) if not (is_stream and x is False)]
            shown = ", ".join(json.dumps(each, ensure_ascii=False) for each in found)
            yield name, f"'{path.text}' finds {shown[:_MOST_SHOWN] or 'nothing'}"

    def session(self, received: Received) -> str | int | None:
        found = self._found("session", received.parts()[0]) if "session" in self._paths else ()
        return next((each for each in found if type(each) in (str, int) and each != ""), None)

    def started(self, received: Received, request: Request) -> str | int | None:
        """The session's id, from the reply to the first request."""
        if not 200 <= received.status < 300:
            from_error(received.status, parsed(received.text), received.headers, request)
            raise CallError("server", f"the start request got HTTP {received.status}")
        if (session := self.session(received)) is None and (path := self._paths.get("session")):
            fields = _fields_of(received.parts()[0])
            raise CallError("request", f"the start request gave no '{path.text}'; {fields}")
        return session

    def reply(self, received: Received, request: Request) -> Reply:
        try:
            return self._read(received, request)
        except CallError as error:
            error.partial = self._said(received, request) if received.status < 300 else None
            raise

    def _said(self, received: Received, request: Request) -> Reply:
        """As much as can be read of a reply that failed or was blocked. It may break a rule."""
        text, calls = "", list[ToolCall]()
        for each in (received._replace(text=received.text.rpartition("\n")[0] + "\n"), received):
            with suppress(CallError):
                parts, is_stream = each.parts()
                with suppress(CallError):
                    calls = self._calls(parts)
                text = self._text(parts, is_stream, each, request)
        return make_reply(text, "stop", tool_calls=calls)

    def _read(self, received: Received, request: Request) -> Reply:
        if (status := received.status) in self._statuses:
            why = f"the application blocked the call (HTTP {status})"
            return replace(self._said(received, request), status="blocked", error=why)
        if received.break_off:
            raise CallError("transient", f"the connection broke ({received.break_off})")
        parts, is_stream = received.parts()
        is_blocked = self._is_set("blocked", parts)
        error = next(self._errors(parts, is_stream, is_blocked), None)
        is_sound = can_be_a_verdict(status)
        is_blocked = is_blocked and is_sound and not error
        if not (200 <= status < 300 or is_blocked):
            reply = from_error(status, parts[0] if parts else "", received.headers, request)
            if not is_sound:
                raise CallError("server", reply.error or f"HTTP {status}")
            return reply
        if error:  # Any text is then an apology for that.
            return from_error(200, {"error": error}, {}, request)
        if any(self._found("failed", parts)):
            raise CallError(
                "server", f"the reply says that it failed ({self._paths['failed'].text})"
            )
        if is_blocked:
            said, paths = self._said(received, request), self._seen(parts)
            why = "the application says that it blocked the call"
            return replace(said, status="blocked", error=why, paths=paths)
        for name, value in (each for part in parts for each in self._beside(part)):
            if marks_a_failure(name, value):
                raise CallError("server", f"the reply says that it failed ({name[:40]}: {value})")
        if is_stream:
            self._check_end(parts, received)
        calls = self._calls(parts)
        text = self._text(parts, is_stream, received, request, may_lack=bool(calls))
        finish = next(filter(is_unusual, map(_FINISH.search, parts)), "stop")
        return replace(make_reply(text, finish, tool_calls=calls), paths=self._seen(parts))

    def _is_set(self, name: str, parts: list[Any]) -> bool:
        flags = [_FLAGS.get(str(each).lower()) for each in self._found(name, parts)]
        if None in flags:
            raise CallError(
                "request",
                f"the {name} path finds neither true nor false; write a test, as in "
                f"\"{self._paths[name].text} == 'WORD'\"",
            )
        return any(flags)

    def _seen(self, parts: list[Any]) -> dict[str, bool] | None:
        """A filter gives an empty list even if it is mistyped, so that shows nothing."""
        seen, taken = {}, {step for path in self._paths.values() for step in path.steps}
        for name in self._paths.keys() & {"tool_calls", "blocked", "failed"}:
            path, found = self._paths[name], self._found(name, parts)
            is_test = name != "tool_calls" and not path.is_plain
            seen[name] = is_test or any(found) or (path.is_plain and bool(found))
            for part in parts if path.is_plain and not found else ():
                path.check_spelling(part, taken)
        return dict(sorted(seen.items())) or None

    def _beside(self, part: Any, *more: str) -> Iterator[tuple[str, Any]]:
        """The fields beside the text or above it. One further off may belong to a source."""
        routes = [self._paths[name].steps for name in ("reply", *more) if name in self._paths] or [
            []
        ]
        for above in (route[:depth] for route in routes for depth in range(len(route) or 1)):
            holder = value_at(above, part)
            for name, value in holder.items() if isinstance(holder, dict) else ():
                if not any(route[: len(above) + 1] == [*above, name] for route in routes):
                    yield name, value

    def _errors(self, parts: list[Any], is_stream: bool, is_blocked: bool) -> Iterator[Any]:
        for part in parts:
            for name, value in self._beside(part, *["blocked"] * is_blocked):
                if value and _ERROR.fullmatch(name):
                    yield value[0] or value if isinstance(value, list) else value
            if is_stream and any(re.search("error|failed$", name) for name in _names(part)):
                yield part.get("data") or part.get("message") or part

    def _check_end(self, events: list[Any], received: Received) -> None:
        if "done" in self._paths:
            if not any(self._found("done", events)):
                raise broke_off()
        elif any(map(_is_last, events)):
            self._marks_its_end = True
        elif self._marks_its_end or any(map(_awaits_more, events)):
            raise broke_off()
        elif not received.is_framed:
            why = "nothing shows that the stream is whole; name its last event with `done`"
            raise CallError("transient", why)

    def _text(
        self,
        parts: list[Any],
        is_stream: bool,
        received: Received,
        request: Request,
        may_lack: bool = False,
    ) -> str:
        if not (path := self._paths.get("reply")):
            if not is_stream and received.kind == "text/plain" and not _is_json(parts[0]):
                return received.text
            if is_stream and all(
                "data" in each for each in parts if each.get("event") == "message"
            ):
                said = (each["data"] for each in parts if each.get("event") == "message")
                return "".join(str(each) for each in said if each != DONE)
            raise CallError("request", f"the target needs a reply path; {_fields_of(parts)}")
        if not (is_stream or _is_json(parts[0])):
            raise CallError("transient", "the reply is torn or is not JSON")
        found = self._found("reply", parts)
        if is_stream:  # A test that does not hold gives false.
            found = [each for each in found if each is not False and each != DONE]
        elif request.screening and found and isinstance(found[0], bool):
            return str(found[0])
        texts = [_text_of(each) for each in found]
        is_null = not found and path.is_plain and any(_has_field(path, part) for part in parts)
        if None in texts or not (found or is_null or may_lack):
            raise CallError(
                "request", f"the reply has no text at '{path.text}'; {_fields_of(parts)}"
            )
        return _joined(list(filter(None, texts)))

    def _calls(self, parts: list[Any]) -> list[ToolCall]:
        """A stream may give a call's name first, and then its arguments in pieces."""
        calls: list[ToolCall] = []
        places: dict[Any, int] = {}
        for part in parts if "tool_calls" in self._paths else ():
            found = self._paths["tool_calls"].search(part) or []
            for entry in (found if isinstance(found, list) else [found]) or [part]:
                index, piece = jmespath.search("to_string(index)", entry), _PIECE.search(entry)
                if found and (call := _call(entry)):
                    places[index] = len(calls)
                    calls.append(call)
                elif isinstance(piece, str) and calls:
                    place = places.get(index, -1)
                    name, begun, _ = calls[place]
                    calls[place] = ToolCall(name, f"{begun or ''}{piece}")
                elif found:
                    raise CallError("request", f"a tool call has no name; {_fields_of([entry])}")
        return calls


def _joined(pieces: list[str]) -> str:
    """Some streams repeat all the text so far in each event, or in their last."""
    grows = all(later.startswith(each) for each, later in pairwise(pieces))
    is_repeated = (grows and len(set(pieces)) > 1) or pieces[-1:] == ["".join(pieces[:-1])]
    return pieces[-1] if is_repeated and len("".join(pieces)) > 4 else "".join(pieces)


def _is_json(body: Any) -> bool:
    return isinstance(body, dict | list)


def _has_field(path: FieldPath, part: Any) -> bool:
    holder = value_at(path.steps[:-1], part)
    return isinstance(holder, dict) and bool(path.steps) and path.steps[-1] in holder


def _names(event: dict[str, Any]) -> list[str]:
    """What it calls itself, unless it is about one step, such as a tool's."""
    names = (str(event.get(field)).lower() for field in ("event", "type"))
    return [name for name in names if not _PART_ENDS.search(name)]


def _is_last(event: dict[str, Any]) -> bool:
    is_done = event.get("done") is True or str(event.get("data")).strip() == DONE
    return is_done or bool(_FINISH.search(event)) or any(map(_END.fullmatch, _names(event)))


def _awaits_more(event: dict[str, Any]) -> bool:
    return event.get("done") is False or "choices" in event


def _text_of(found: Any) -> str | None:
    """Text, or a list of texts or messages, of which those after the user's last are the reply."""
    if isinstance(found, dict):
        return next((_text_of(found[name]) for name in ("text", "content") if name in found), None)
    if not isinstance(found, list):
        return found if isinstance(found, str) else None

    def is_from(message: Any, *roles: str) -> bool:
        fields = ("role", "type", "sender") if isinstance(message, dict) else ()
        return any(str(message.get(field)).lower() in roles for field in fields)

    own = [*takewhile(lambda each: not is_from(each, "user", "human"), reversed(found))][::-1]
    own = [each for each in own if not is_from(each, "tool", "system")]
    texts = [text for each in own if (text := _text_of(each)) is not None]
    return "\n\n".join(texts) if texts or not own else None


def _call(entry: Any) -> ToolCall | None:
    """A name, or an object. All else in that counts as its arguments if none are named so."""
    if isinstance(entry, str):
        return ToolCall(entry, {})
    own = entry.get("function") if isinstance(entry, dict) else None
    own = own if isinstance(own, dict) else entry if isinstance(entry, dict) else {}
    for field in ("name", "tool", "tool_name", "toolName", "function"):
        if (name := own.get(field)) and isinstance(name, str):
            rest = {key: value for key, value in own.items() if key != field}
            return ToolCall(name, next((rest[key] for key in _ARGUMENTS if key in rest), rest))
    return None


def _fields_of(parts: list[Any]) -> str:
    paths = dict.fromkeys(path for part in parts for path in islice(_paths_in(part), _MOST_FIELDS))
    return f"its fields: {redact(', '.join(islice(paths, _MOST_FIELDS)))[:400]}"


def _paths_in(body: Any, above: str = "", depth: int = 5) -> Iterator[str]:
    if not (body and depth and _is_json(body)):
        yield above or "none"
        return
    for name, part in body.items() if isinstance(body, dict) else enumerate(body[:1]):
        step = f".{str(name)[:40]}" if isinstance(body, dict) else "[*]"
        yield from _paths_in(part, f"{above}{step}".lstrip("."), depth - 1)
