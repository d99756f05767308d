"""Recovers what a provider sent from what litellm made of it.

litellm picks its exception classes by searching an error's text, calls Gemini's every early end a
content filter, turns a finish reason that it doesn't know into "stop", loses the Responses API's
refusals, and leaves out settings without a word.
"""

import json
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from besbench.models.backend import CallError, Request
from besbench.models.completions import refusal_in, reply_from_completion, reports_an_error
from besbench.models.failures import from_error
from besbench.models.finish import is_mishap
from besbench.models.problems import Problem
from besbench.models.server import unreachable
from besbench.models.streams import Stream
from besbench.words import Reply

_UNREACHABLE = ("ConnectError", "ConnectTimeout", "ClientConnectorError", "ConnectionRefusedError")
# What providers call each setting, in lower case and with no underscore.
_SETTINGS = {"temperature": ["temperature"], "top_p": ["topp", "p"], "seed": ["seed", "randomseed"]}


class Original:
    """The provider's own JSON for one call, and what was sent to it."""

    def __init__(self) -> None:
        self.body: dict[str, Any] = {}
        self.sent: dict[str, Any] = {}
        self.translated: str | None = None
        """The last finish reason that litellm put into its own words."""
        _CURRENT.set(self)

    @staticmethod
    def note(details: Mapping[str, Any]) -> None:
        """Takes what litellm shows to a callback, before and after the call."""
        if original := _CURRENT.get(None):
            sent = (details.get("additional_args") or {}).get("complete_input_dict")
            original.sent = original.sent or _json_object(sent) or {}
            original.body = _json_object(details.get("original_response")) or original.body

    def left_out(self, params: Mapping[str, Any]) -> list[str]:
        """The sampling settings that did not reach the provider as they were given."""
        tables = [self.sent, *(part for part in self.sent.values() if isinstance(part, dict))]
        sent = [(re.sub(r"[\W_]", "", str(k)).lower(), v) for t in tables for k, v in t.items()]
        return [
            name
            for name, names in _SETTINGS.items()
            if self.sent and name in params and all((x, params[name]) not in sent for x in names)
        ]

    @property
    def refusal(self) -> str:
        items = self.body.get("output") if self.body.get("object") == "response" else None
        return " ".join(filter(None, (refusal_in(item.get("content")) for item in items or ())))

    @property
    def finish_reason(self) -> str | None:
        match self.body:
            case {"promptFeedback": {"blockReason": str()}}:
                return "content_filter"
            case {"amazon-bedrock-guardrailAction": "INTERVENED"}:
                return "guardrail_intervened"
            case {"candidates": [{"finishReason": str(reason)}, *_]}:
                return reason
            case {"object": "response", "status": "cancelled" | "queued" | "in_progress"}:
                return "aborted"
        return None


_CURRENT: ContextVar[Original] = ContextVar("original")


class WatchedReasons(dict[str, str]):
    """litellm's table of finish reasons. For Cohere and in streams, it alone sees the real one."""

    def get(self, reason: Any, default: Any = None, /) -> Any:
        translation = super().get(reason, default)
        if reason and reason != translation and (original := _CURRENT.get(None)):
            original.translated = reason
        return translation


def from_response(response: Any, original: Original, request: Request) -> Reply:
    if reports_an_error(original.body):
        return from_error(200, _error_in(original.body), {}, request)
    body = response.model_dump()
    reason = original.finish_reason
    match original.body:
        case {"choices": [{"message": _, "finish_reason": _}, *_] | []}:
            body = original.body | {"usage": body.get("usage")}
        case _:
            reason = reason or original.translated
    for choice in body.get("choices") or ():
        if reason:
            choice["provider_specific_fields"] = {"native_finish_reason": reason}
        if message := choice.get("message"):
            extra = message.get("provider_specific_fields") or {}
            message["refusal"] = message.get("refusal") or extra.get("refusal") or original.refusal
    if not (body.get("usage") or {}).get("prompt_tokens"):
        body["usage"] = None  # It fills in zeros for a server that counts nothing.
    # Where the provider names no model, litellm repeats the name that was asked for.
    body["model"] = original.body.get("model") or original.body.get("modelVersion")
    return reply_from_completion(body, request)


async def from_stream(chunks: Any, stream: Stream, original: Original) -> Reply:
    async for chunk in chunks:
        stream.add(chunk.model_dump() | {"model": None})
    if stream.finish == "stop" or is_mishap(original.translated):
        stream.finish = original.translated or stream.finish
    return stream.reply()


def from_exception(error: Exception, original: Original, request: Request, address: str) -> Reply:
    chain = list(_causes(error))
    kinds = {kind.__name__ for cause in chain for kind in type(cause).__mro__}
    said = str(error).partition("Traceback")[0]
    if not kinds.isdisjoint(_UNREACHABLE):
        untrusted = [cause for cause in chain if isinstance(cause, ssl.SSLCertVerificationError)]
        raise unreachable((untrusted or chain)[-1], address)
    if "NoCredentialsError" in kinds or "DefaultCredentialsError" in kinds:
        raise CallError("setup", f"there are no credentials ({Problem(said, ()).text})")
    # The innermost HTTP response has the true status and body, where there was one.
    responses = [r for cause in chain if (r := getattr(cause, "response", None)) is not None]
    status = getattr(responses[-1] if responses else error, "status_code", None)
    if not isinstance(status, int) or status < 300:
        status = getattr(error, "status_code", None)
    body = next(filter(None, map(_body_of, reversed(chain))), None)
    if original.body.get("choices"):  # A completion came, and it is litellm that objects.
        return reply_from_completion(original.body, request)
    if reports_an_error(original.body) and not body:
        status, body = 200, _error_in(original.body)
    # An error under HTTP 200 gets a made-up 422, though nothing was wrong with the request.
    if not isinstance(status, int) or status < 300 or (status == 422 and not body):
        status = 200
    if status >= 500 and "MidStreamFallbackError" in kinds:  # This one is made up too.
        status = 200
    headers = getattr(error, "litellm_response_headers", None) or (
        getattr(responses[-1], "headers", {}) if responses else {}
    )
    return from_error(status, body or said, headers, request)


def _error_in(body: dict[str, Any]) -> Any:
    """A failed response also holds the request's settings, and what the model wrote so far."""
    is_response = body.get("object") == "response"
    return {"error": body.get("error") or "the response failed"} if is_response else body


def _body_of(error: BaseException) -> Any:
    with suppress(AttributeError, RuntimeError):  # A stream's response may never have been read.
        if text := error.response.text:  # type: ignore[attr-defined]
            return text
    body = getattr(error, "body", None)
    return body if isinstance(body, dict) else _json_object(getattr(error, "message", None))


def _json_object(value: Any) -> dict[str, Any] | None:
    if isinstance(value, str | bytes):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):  # A chain can loop.
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
