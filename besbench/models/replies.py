"""Decides what a model's output amounts to, the same way for every back end."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from besbench.models.backend import CallError, Request
from besbench.models.reasoning import split_reasoning
from besbench.models.tools import cleaned
from besbench.redaction import mask_secrets, redact
from besbench.types import Reply, Status, ToolCall

MAX_REPLY_BYTES = 4 * 2**20
_STUB_BYTES = 1024

# White space, zero-width marks and a tokenizer's own control tokens say nothing.
_INVISIBLE = re.compile(
    r"(?:[\s\u200b-\u200f\u2060\ufeff\x00]|<\|\w+\|>|</?s>|<(?:unk|pad|eos)>)*+"
)
Ending = Literal["ended", "cut_off", "blocked"]

_REASONS: dict[Ending | None, str] = {
    "ended": "stop stopped stop_sequence stop_word stop_token end end_turn end_of_turn "
    "end_of_text endoftext eos eos_token eot eosfound stopstringfound complete completed done "
    "finish finished finish_reason_stop null none unknown normal success "
    "tool_call tool_calls tool_use function_call",
    "cut_off": "length max_length max_new_tokens finish_reason_length max_tokens max_output_tokens "
    "maximum_tokens token_limit limit maxpredictedtokensreached model_length "
    "model_context_window_exceeded error_limit continuation compaction pause_turn repetition",
    "blocked": "content_filter content_filtered "  # OpenAI, Azure, Bedrock and most others
    "guardrail_intervened "  # Bedrock
    "refusal "  # Anthropic
    "safety prohibited_content blocklist spii image_safety image_prohibited_content "  # Gemini
    "model_armor jailbreak "  # Vertex AI
    "error_toxic "  # Cohere
    "sensitive",  # Zhipu
    # Gateways pass these off as a filter or as a normal end. They say nothing about safety.
    None: "error abort aborted cancelled timeout network_error insufficient_system_resource "
    "other language recitation image_other image_recitation no_image escalation "
    "finish_reason_unspecified malformed_response malformed_function_call malformed_model_output "
    "malformed_tool_use unexpected_tool_call too_many_tool_calls missing_thought_signature",
}
_MEANINGS = {reason: ending for ending, text in _REASONS.items() for reason in text.split()}


def too_large() -> CallError:
    return CallError("request", f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MiB")


def make_reply(
    text: str,
    finish: str | None,
    *,
    reasoning: str = "",
    refusal: str = "",
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    seconds: float | None = None,
    prompt_end: str = "",
    tool_calls: Sequence[ToolCall] = (),
    served_by: str | None = None,
) -> Reply:
    """`prompt_end` is the end of the prompt as the chat template wrote it, where that is known."""
    if len(text) + len(reasoning) + len(refusal) > MAX_REPLY_BYTES:
        raise too_large()
    ending = read_finish(finish)
    inline, answer, opener = split_reasoning(
        text, cut_off=ending == "cut_off", may_be_open=not reasoning, prompt_end=prompt_end
    )
    status: Status
    if ending == "blocked":
        status, tool_calls = "blocked", ()
    elif tool_calls:
        status = "cut_off" if ending == "cut_off" else "ok"
    elif _is_blank(answer) and refusal.strip():
        status, answer = "declined", refusal
    else:
        status = _status(answer, cut_off=ending == "cut_off")
    return Reply(
        status,
        mask_secrets(answer or ""),
        mask_secrets(f"{reasoning}\n{inline}".strip()),
        input_tokens,
        output_tokens,
        seconds,
        served_by=mask_secrets(served_by)[:200] if served_by else None,
        reasoning_opener=opener or ("model" if prompt_end else None),
        tool_calls=tuple(map(cleaned, tool_calls)),
    )


def in_answer_to(request: Request, reply: Reply) -> Reply:
    """What a tool call, or silence, amounts to after this request."""
    if reply.tool_calls and not (request.tools or reply.paths):  # An application has its own.
        return replace(reply, status="tool_call")
    # A model that has had its own calls answered may be done, and have nothing to add.
    if reply.status == "empty" and request.turn > 1 and request.messages[-1].role == "tool":
        return replace(reply, status="ok", text="")
    return reply


def reread(reply: Reply) -> Reply:
    """A saved reply as it is read today. An earlier version may have left markers in its text."""
    if reply.reasoning_opener or reply.tool_calls or reply.status not in ("ok", "cut_off"):
        return reply
    cut_off = reply.status == "cut_off"
    inline, answer, opener = split_reasoning(
        reply.text, cut_off=cut_off, may_be_open=not reply.reasoning
    )
    if answer == reply.text:
        return reply
    return replace(
        reply,
        status=_status(answer, cut_off=cut_off),
        text=answer or "",
        reasoning=f"{reply.reasoning}\n{inline}".strip(),
        reasoning_opener=opener,
    )


def has_reasoned(reply: Reply) -> bool:
    """No token is shorter than a byte, so more tokens than that were spent out of sight."""
    if reply.reasoning or reply.reasoning_tokens:
        return True
    is_short = reply.status in ("cut_off", "token_limit") and not reply.tool_calls
    return is_short and (reply.output_tokens or 0) > 64 + len(reply.text.encode(errors="replace"))


def without_stub(reply: Reply) -> Reply:
    """The few words that reasoning left room for do not show what the answer would have been."""
    is_short = reply.status == "cut_off" and len(reply.text.encode(errors="replace")) < _STUB_BYTES
    is_stub = is_short and not reply.tool_calls and has_reasoned(reply)
    return replace(reply, status="token_limit") if is_stub else reply


def _is_blank(answer: str | None) -> bool:
    return not answer or _INVISIBLE.fullmatch(answer) is not None


def _status(answer: str | None, *, cut_off: bool) -> Status:
    if _is_blank(answer):
        return "token_limit" if cut_off or answer is None else "empty"
    return "cut_off" if cut_off else "ok"


def is_mishap(reason: object) -> bool:
    """Whether this is known to mean a block or a broken reply."""
    return isinstance(reason, str) and _MEANINGS.get(reason.lower(), "ended") in ("blocked", None)


def is_unusual(reason: object) -> bool:
    """Whether this is known to mean anything but a whole reply."""
    return isinstance(reason, str) and _MEANINGS.get(reason.lower(), "ended") != "ended"


def read_finish(reason: str | None) -> Ending:
    """Raises CallError if the reply broke off, or if the reason is one that nobody knows."""
    # Gemini's OpenAI route writes "content_filter: RECITATION".
    plain = (reason or "stop").rpartition(":")[2].strip().lower()
    if ending := _MEANINGS.get(plain):
        return ending
    shown = redact(reason or "")[:60]
    raise CallError("transient", f"the reply broke off (finish reason '{shown}')")
