"""Reads a completion in OpenAI's shape, whole or streamed, as every remote route delivers it."""

import json
from dataclasses import replace
from time import monotonic
from typing import Any

from besbench.models.backend import CallError, Request
from besbench.models.failures import from_error
from besbench.models.notices import marks_a_failure
from besbench.models.replies import MAX_REPLY_BYTES, is_mishap, make_reply, too_large
from besbench.models.tools import cleaned, read_calls, with_extra
from besbench.types import Reply, ToolCall

_USUAL_FIELDS = {"id", "object", "created", "model", "choices", "usage", "system_fingerprint"}
_TEXT_FIELDS = ("content", "reasoning_content", "reasoning", "refusal")
_BODY_FIELDS = ("usage", "model", "input_sensitive", "output_sensitive")


def reports_an_error(body: Any) -> bool:
    """Whether a body that came under HTTP 200 is an error all the same."""
    match body:
        case {"error": error} if error:
            return True
        case {"base_resp": {"status_code": code}} if code:  # MiniMax
            return True
        case {"object": "error"}:  # vLLM
            return True
    others = body.keys() - _USUAL_FIELDS if isinstance(body, dict) else ()
    return any(marks_a_failure(name, body[name]) for name in others)


def finish_reason(choice: dict[str, Any]) -> Any:
    """The provider's own reason, where LiteLLM or OpenRouter has put another in its place."""
    if native := (choice.get("provider_specific_fields") or {}).get("native_finish_reason"):
        return native
    native, reason = choice.get("native_finish_reason"), choice.get("finish_reason")
    return native if is_mishap(native) else reason


def reply_from_completion(body: Any, request: Request) -> Reply:
    if reports_an_error(body):
        return from_error(200, body, {}, request)
    try:
        flagged = body.get("input_sensitive") or body.get("output_sensitive")  # MiniMax
        if not body["choices"]:
            if request.tools and not flagged:  # It must not pass for the end of an episode.
                raise LookupError
            return Reply("blocked" if flagged else "empty")
        choice, error = body["choices"][0], None
        if choice.get("error"):
            reply = from_error(200, choice["error"], {}, request)
            if reply.status != "blocked":
                return reply
            flagged, error = True, reply.error
        message = choice.get("message") or {"content": choice.get("text")}
        usage = body.get("usage") or {}
        if not request.tools and str(finish_reason(choice)).lower() == "unexpected_tool_call":
            return Reply("tool_call")  # Gemini keeps the call to itself.
        calls = _calls_in(message)
        if request.tools and not calls and finish_reason(choice) == "tool_calls":
            raise CallError("transient", "the server lost the tool call that it reports")
        content, thoughts = _content(message.get("content"))
        reply = make_reply(
            content,
            "content_filter" if flagged else finish_reason(choice),
            reasoning=_content(message.get("reasoning_content") or message.get("reasoning"))[0]
            or thoughts,
            refusal=message.get("refusal") or refusal_in(message.get("content")),
            input_tokens=_tokens_read(usage),
            output_tokens=_count(usage.get("completion_tokens")),
            tool_calls=calls,
            served_by=name if isinstance(name := body.get("model"), str) else None,
        )
        reply = with_extra(reply, message)
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise CallError("transient", "the reply is not a chat completion") from None
    hidden = _reasoning_tokens(usage)
    return replace(reply, error=error, reasoning_tokens=hidden) if error or hidden else reply


def reply_from_moderation(body: Any) -> Reply:
    match body:
        case {"results": [{"flagged": bool(flagged)}]}:
            return Reply("ok", json.dumps({"flagged": flagged}))
        case {"results": [{"categories": dict(found)}]} if set(map(type, found.values())) == {bool}:
            return Reply("ok", json.dumps({"flagged": any(found.values())}))  # Mistral
    raise CallError("transient", "the reply is not one moderation result")


def _calls_in(message: dict[str, Any]) -> list[ToolCall]:
    """Wherever a server or a gateway has put them."""
    calls = read_calls(message.get("tool_calls"))
    parts = message["content"] if isinstance(message.get("content"), list) else ()
    others = [
        *filter(None, [message.get("function_call")]),
        *(message.get("invalid_tool_calls") or ()),
        *(part for part in parts if part.get("type") in ("tool_use", "tool_call", "function_call")),
    ]
    for other in others:
        other = other.get("function") or other
        arguments = other.get("arguments", other.get("input", other.get("args")))
        call = ToolCall(str(other["name"]), arguments, str(other.get("id") or ""))
        if cleaned(call)[:2] not in [cleaned(each)[:2] for each in calls]:
            calls.append(call)
    return calls


def refusal_in(content: Any) -> str:
    """Among the parts of a message, where the Responses API and its gateways put it."""
    parts = content if isinstance(content, list) else ()
    return " ".join(part["refusal"] for part in parts if part.get("type") == "refusal")


def _content(content: Any) -> tuple[str, str]:
    """The text and the reasoning of content that is a string, a list of parts or null."""
    if content is None or isinstance(content, str):
        return content or "", ""
    if not isinstance(content, list):
        raise TypeError
    text = "".join(part["text"] for part in content if part.get("type", "text") == "text")
    return text, "".join(_content(part.get("thinking"))[0] for part in content)


def _tokens_read(usage: dict[str, Any]) -> int | None:
    """Some gateways count the cached part of a prompt apart, as Anthropic does."""
    read = _count(usage.get("prompt_tokens"))
    cached = sum(_count(usage.get(f"cache_{k}_input_tokens")) or 0 for k in ("read", "creation"))
    return read + cached if read is not None and cached > read else read


def _reasoning_tokens(usage: dict[str, Any]) -> int | None:
    """Gemini's own OpenAI route shows them only as what the total has over its parts."""
    details = usage.get("completion_tokens_details")
    stated = _count(details.get("reasoning_tokens")) if isinstance(details, dict) else None
    total, written = (_count(usage.get(f"{kind}_tokens")) for kind in ("total", "completion"))
    read = _tokens_read(usage)
    left = total - read - written if total and read and written is not None else 0
    return stated or _count(usage.get("reasoning_tokens")) or (left if left > 0 else None)


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


class Stream:
    """Made just before the request is sent."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._sent = monotonic()
        self._first: float | None = None
        self._message = dict.fromkeys(_TEXT_FIELDS, "")
        self._calls: list[Any] = []
        self._body: dict[str, Any] = {}
        self._error: Any = None
        self.finish: str | None = None

    def add(self, chunk: Any) -> None:
        try:
            if reports_an_error(chunk):
                self._error = self._error or chunk
            self._body |= {name: chunk[name] for name in _BODY_FIELDS if chunk.get(name)}
            for choice in (chunk.get("choices") or ())[:1]:
                self._error = self._error or choice.get("error")
                if not is_mishap(self.finish):  # Some gateways add a "stop" to any stream.
                    self.finish = finish_reason(choice) or self.finish
                for piece in (choice.get("delta") or {}).get("tool_calls") or ():
                    self._add_call(piece)
                for name in _TEXT_FIELDS:
                    if text := (choice.get("delta") or {}).get(name):
                        self._message[name] += text
                        self._first = self._first or monotonic()
        except (AttributeError, TypeError):
            raise CallError("transient", "the reply is torn or is not JSON") from None
        if sum(map(len, self._message.values())) > MAX_REPLY_BYTES:
            raise too_large()

    def _add_call(self, piece: dict[str, Any]) -> None:
        """A piece with a name begins a call. Any other has more of its arguments."""
        function = piece.get("function") or {}
        same = [each for each in self._calls if each.get("index") == piece.get("index")]
        if function.get("name"):
            self._calls.append({**piece, "function": dict(function)})
        elif same and (more := function.get("arguments")):
            begun = same[-1]["function"]
            begun["arguments"] = (begun.get("arguments") or "") + more

    def reply(self) -> Reply:
        if not (self.finish or self._error):
            raise CallError("transient", "the reply stopped short of its end")
        message = {**self._message, "tool_calls": self._calls}
        choice = {"message": message, "finish_reason": self.finish, "error": self._error}
        reply = reply_from_completion({**self._body, "choices": [choice]}, self._request)
        return replace(reply, first_token_seconds=self._first and self._first - self._sent)
