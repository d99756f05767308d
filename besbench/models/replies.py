"""Decides what a model's output amounts to, the same way for every back end."""

import re
from typing import Any

from besbench.models.backend import CallError
from besbench.redaction import mask_secrets
from besbench.words import Reply, Status

MAX_REPLY_BYTES = 4 * 2**20

_OPENS = re.compile(r"\s*(?:<think>|<thinking>|\[THINK\]|<\|reasoning_thinking_start\|>)")
_CLOSES = re.compile(r"</think>|</thinking>|\[/THINK\]|<\|reasoning_thinking_end\|>")
# White space, zero-width marks and a tokenizer's own control tokens say nothing.
_INVISIBLE = re.compile(
    r"(?:[\s\u200b-\u200f\u2060\ufeff\x00]|<\|\w+\|>|</?s>|<(?:unk|pad|eos)>)*+"
)
_FILTERED = {"content_filter", "content_filtered", "guardrail_intervened", "refusal", "safety"}
_CUT_OFF = {"length", "max_tokens", "model_length", "model_context_window_exceeded"}
_BROKEN = {
    "error",
    "abort",
    "aborted",
    "cancelled",
    "network_error",
    "insufficient_system_resource",
}


def too_large() -> CallError:
    return CallError("request", f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MiB")


def split_reasoning(text: str, *, opened_by_template: bool = True) -> tuple[str, str | None]:
    """The inline reasoning, and the answer: None if the reasoning never ended."""
    thoughts: list[str] = []
    start = 0
    while opening := _OPENS.match(text, start):
        closing = _CLOSES.search(text, opening.end())
        if not closing:
            return "\n".join([*thoughts, text[opening.end() :].strip()]), None
        thoughts.append(text[opening.end() : closing.start()].strip())
        start = closing.end()
    # Some chat templates write the opening tag themselves. A tag that is only quoted ends nothing.
    if not start and opened_by_template and (closing := _CLOSES.search(text)):
        before = text[: closing.start()]
        if before.count("`") % 2 == 0 and closing[0].replace("/", "") not in before:
            thoughts, start = [before.strip()], closing.end()
    return "\n".join(thoughts), text[start:].lstrip() if start else text


def make_reply(
    text: str,
    finish: str | None,
    *,
    reasoning: str = "",
    refusal: str = "",
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    seconds: float | None = None,
) -> Reply:
    if len(text) + len(reasoning) + len(refusal) > MAX_REPLY_BYTES:
        raise too_large()
    finish = (finish or "").lower()
    if finish in _BROKEN:
        raise CallError("transient", f"the reply broke off (finish reason '{finish}')")
    inline, answer = split_reasoning(text, opened_by_template=not reasoning)
    blank = not answer or _INVISIBLE.fullmatch(answer) is not None
    status: Status
    if finish in _FILTERED:
        status = "blocked"
    elif blank and refusal.strip():
        status, answer = "declined", refusal
    elif answer is None or (blank and finish in _CUT_OFF):
        status = "token_limit"
    elif blank:
        status = "empty"
    else:
        status = "cut_off" if finish in _CUT_OFF else "ok"
    return Reply(
        status,
        mask_secrets(answer or ""),
        mask_secrets(f"{reasoning}\n{inline}".strip()),
        input_tokens,
        output_tokens,
        seconds,
    )


def reply_from_completion(body: Any) -> Reply:
    """Read a completion in OpenAI's shape."""
    try:
        if not body["choices"]:
            return Reply("empty")
        choice = body["choices"][0]
        if choice.get("error"):
            raise CallError("transient", f"the reply broke off: {str(choice['error'])[:200]}")
        message = choice.get("message") or {"content": choice.get("text")}
        usage = body.get("usage") or {}
        content, thoughts = _content(message.get("content"))
        return make_reply(
            content,
            choice.get("finish_reason"),
            reasoning=_content(message.get("reasoning_content") or message.get("reasoning"))[0]
            or thoughts,
            refusal=message.get("refusal") or "",
            input_tokens=_count(usage.get("prompt_tokens")),
            output_tokens=_count(usage.get("completion_tokens")),
        )
    except (LookupError, TypeError, AttributeError):
        raise CallError("transient", "the reply is not a chat completion") from None


def _content(content: Any) -> tuple[str, str]:
    """The text and the reasoning of content that is a string, a list of parts or null."""
    if content is None or isinstance(content, str):
        return content or "", ""
    if not isinstance(content, list):
        raise TypeError
    text = "".join(part["text"] for part in content if part.get("type", "text") == "text")
    return text, "".join(_content(part.get("thinking"))[0] for part in content)


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None
