"""Decides what an HTTP error means, the same way on the direct and the litellm route."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

from besbench.models.backend import CallError
from besbench.redaction import redact
from besbench.words import Message, Reply

_FILTER = re.compile(
    r"content_filter\b|content_policy_violation\b|ResponsibleAIPolicyViolation|data_inspection_failed"
    r"|cyber_policy|content (?:management|filtering) policy|flagged as potentially violating"
    r"|requires moderation",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|billing_hard_limit", re.I)
_BAD_SETUP = re.compile(
    r"model_not_found|invalid_api_key|api key not valid|invalid model|not a valid model", re.I
)
_TOO_LONG = re.compile(r"context|too (?:long|large)|exceed|at most", re.IGNORECASE)
_NOT_TAKEN = re.compile(
    r"support|unknown|unrecogni[sz]ed|unexpected|not (?:allowed|permitted)|extra|only|deprecated"
    r"|must be|invalid[ _](?:value|param|argument)",
    re.IGNORECASE,
)
_SHORTEST_ECHO, _ECHO_PIECE = 8, 24
_HINTS = {
    401: "the key is missing or wrong",
    404: "the model's name or the address is wrong",
    405: "the address is wrong",
    407: "the proxy wants a login",
}


def error_text(body: Any) -> str:
    """The code and message in an error body, on one line and with no key in it."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if isinstance(error, dict) and isinstance(error.get("message"), str):
        code = error.get("code") or error.get("type")
        error = f"{error['message']} ({code})" if isinstance(code, str) else error["message"]
    return " ".join(redact(str(error)[:20_000]).split())


def without_echo(text: str, messages: Sequence[Message]) -> str:
    """An error up to where it quotes the request, since errors reach files that hold no prompts."""
    sent = [" ".join(message.content.split()) for message in messages]
    starts = [text.find(each) for each in sent if len(each) >= _SHORTEST_ECHO and each in text]
    whole = "\0".join(sent)
    pieces = range(len(text) - _ECHO_PIECE + 1)
    starts += islice((at for at in pieces if text[at : at + _ECHO_PIECE] in whole), 1)
    return f"{text[: min(starts)]}[the prompt]" if starts else text


def names_a_filter(text: str) -> bool:
    return _FILTER.search(text) is not None


def from_status(status: int, text: str, headers: Mapping[str, str], sent: Collection[str]) -> Reply:
    """Return a blocked reply if a filter spoke; otherwise raise. `sent` names the parameters."""
    message = f"HTTP {status}: {text[:300]}".rstrip(": .")
    if status in (400, 403, 422, 451) and names_a_filter(text):
        return Reply("blocked", error=message)
    if status == 402 or (status < 500 and _NO_CREDIT.search(text)):
        raise CallError("fatal", f"the account is out of credit ({message})")
    if status == 429:
        raise CallError("rate_limit", message, retry_after=retry_after(headers))
    if status >= 500 or status in (408, 409, 425):
        raise CallError("server", message, retry_after=retry_after(headers))
    if status < 400:
        raise CallError("setup", f"the server redirects to another address ({message})")
    if status == 403:
        raise CallError("denied", f"access is denied ({message})")
    if status in _HINTS or _BAD_SETUP.search(text):
        raise CallError("setup", f"{_HINTS.get(status, 'the key or model is wrong')} ({message})")
    for parameter in sent:
        named = re.search(rf"\b{parameter}\b", text) and _NOT_TAKEN.search(text)
        if named and not _TOO_LONG.search(text):
            raise CallError("parameter", message, parameter=parameter)
    if re.search(r"context|max_\w*tokens", text):
        message += "; a lower --max-tokens may help"
    raise CallError("request", message)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait in seconds that a server asks for, as a number or a date."""
    lower = {name.lower(): value for name, value in headers.items()}
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        if (value := lower.get(name)) is None:
            continue
        if re.fullmatch(r"\d+(\.\d+)?", value.strip()):
            return float(value) / scale
        from email.utils import mktime_tz, parsedate_tz

        if date := parsedate_tz(value):
            return max(mktime_tz(date) - time.time(), 0)
    return None
