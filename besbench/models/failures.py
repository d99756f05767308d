"""Decides what a server's error means, the same way on every remote route."""

import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from besbench.models.backend import NEWER_CAP, NO_VERDICT, SYSTEM_ROLE, CallError, Request
from besbench.models.error_body import ErrorBody
from besbench.models.quirks import fix_for
from besbench.types import Reply


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# A safety block is known by its code, written here without underscores.
_BLOCK_CODES = _any_of(
    "contentfilter(?:ed)?|contentpolicyviolation",  # Azure, OpenAI, Moonshot, OpenRouter
    "responsibleaipolicyviolation",  # Azure
    "(?:cyber|bio)policy|moderationblocked|(?:misalignment|imagecontent)policyviolation",  # OpenAI
    "refusal",  # OpenRouter
    "prohibitedcontent",  # Gemini, through a gateway
    "guardrailintervened",  # Bedrock, through a gateway
    "datainspectionfailed",  # DashScope
    "(?:inputtext|outputtext)?sensitivecontentdetected.*",  # Volcengine
    "1301",  # Zhipu
    "102[67]",  # MiniMax
)
# These providers give no code of its own, so the message must open with their fixed words.
BLOCK_OPENINGS = _any_of(
    "^(?:invalid prompt: )?(?:we.ve limited access to this content|your prompt was flagged)",
    "^this (?:content|request) (?:was|has been) flagged for",
    "^your request was rejected as a result of (?:our|the) safety system",  # All OpenAI
    "^the response was filtered due to",  # Azure
    "^output blocked by content filtering policy",  # Anthropic, also on Bedrock and Vertex AI
    "^this request has been blocked by our content filters",  # Bedrock
    "^content violates usage guidelines",  # xAI
    "^content exists risk",  # DeepSeek
    "^the request was rejected because it was considered high risk",  # Moonshot
    "^(?:in|out)put (?:text )?data may contain inappropriate content",  # DashScope
    "^(?:in|out)put new_sensitive",  # MiniMax
    "^content blocked by guardrail",  # Mistral
    "^blocked (?:in|out)put: please adjust",  # Cohere
    r"^\S+ requires moderation on .{,60}your input was flagged",  # OpenRouter
    "^(?:prompt|response) blocked due to security configurations",  # Cloudflare's gateway
    # A LiteLLM proxy's guardrails
    r"^violated [\w ]{,40}policy|^content blocked: |^[\w ]{,40}: content blocked by policy",
    r"^(?:request )?blocked by [\w ]{,40}(?:guardrail|defender)",
    r"^azure content safety guardrail: \w+ crossed severity",
)
_FOR_SAFETY = _any_of("for safety reasons", "usage polic")  # With OpenAI's code invalid_prompt.
# A filter that is itself down has judged nothing.
_OUTAGE = _any_of("unavailable|timed? ?out|overload|try again|rate.?limit|connection")
_MODEL_ERROR = _any_of("^the model produced invalid content")  # LiteLLM takes this for a block.

_TOO_LONG_CODES = _any_of(
    "contextlengthexceeded|contextwindowexceeded|stringabovemaxlength",
    "exceedcontextsizeerror",  # llama.cpp
    "modelmaxprompttokensexceeded|tokenslimitreached",  # GitHub
    "1261",  # Zhipu
)
_TOO_LONG = _any_of(
    r"(?:maximum|max) (?:context|prompt|input|sequence|model) (?:length|limit|size|window)",
    r"(?:exceed\w*|(?:longer|greater|larger) than) [\w' ]{,40}context[ _](?:length|window|size|li)",
    r"context[ _](?:length|window|limit)[ _](?:exceed|is only|of only)",
    r"(?:prompt|input|conversation)(?: is| was)? too long",
    r"input token count.{,40}exceeds|input tokens exceed",  # Gemini, OpenAI
    r"reduce the length of the messages",  # Groq, Cerebras
    r"exceeded model token limit",  # Moonshot
    r"range of input length should be",  # DashScope
    r"`inputs` (?:tokens \+ `max_new_tokens` must be|must have less than)",  # TGI, Together
    r"^too many (?:input )?tokens(?!,| per)|expected maxLength: \d+, actual",  # Cohere, Bedrock
    r"max_tokens must be at least 1, got -",  # vLLM, when the prompt leaves no room
)
_CAP_RAN_OUT = _any_of("try again with higher max_", "model output limit was reached")
_NO_SYSTEM = _any_of(
    r"(?:system|developer)\W{1,3}(?:role|message|prompt|instruction)s?\W{1,3}(?:is |are )?"
    r"(?:not|un) ?(?:supported|enabled|allowed)",
    r"(?:not|n't) (?:support|allow|accept)s? (?:the |a )?\W?(?:system|developer)\b",
    r"(?:unsupported|invalid|unknown) role\W{1,3}system",
    r"roles must alternate|only user and assistant roles",
)
_VLLM = "start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser"
_NO_TOOLS = {
    _any_of("enable-auto-tool-choice|--tool-call-parser"): _VLLM,
    _any_of("requires --jinja"): "start llama.cpp with --jinja",
    _any_of("does not support tools"): "choose a model whose template has tools",  # Ollama
    _any_of(
        r"(?:not|n't) support (?:parameters: \[[^]]{,80})?\W?(?:tool|function)(?:s\b|.use|.call)",
        r"\b(?:tools?|tool.use|(?:tool|function).calling)\W{1,3}(?:is |are )?"
        r"(?:not|un) ?(?:supported|enabled)",
        r"(?:unsupported|unknown|unrecogni[sz]ed) (?:param|field|request arg)[\w ]*\W{1,3}tools",
        "no endpoints found that support tool",  # OpenRouter
    ): f"choose a model that has them, or {_VLLM}, or llama.cpp with --jinja",
}
_UNASKED_CALL = _any_of("tool choice is none, but model called a tool")  # Groq
_NO_CREDIT = _any_of("insufficient_quota", "credit balance is too low", "billing_hard_limit")
_BAD_SETUP = _any_of("model_not_found|invalid_api_key|api key not valid|(?:in|not a )valid model")
_OVER_A_LIMIT = _any_of("context", "too (?:long|large)", "exceed", "at most")
_NOT_TAKEN = _any_of(
    "support|unknown|unrecogni[sz]ed|unexpected|not (?:allowed|permitted)|extra|only|deprecated",
    "must be|invalid[ _](?:value|param|argument)",
)
# Gemini has a field for it, which gateways pass on as text. OpenAI, Azure and Groq use words.
_WAIT = _any_of(r"(?:retry_?delay|retry (?:in|after)|try again in)\W{1,9}((?:[\d.]+ ?[hms]+)+)")
_SPAN = re.compile(r"(\d{1,6}(?:\.\d+)?) ?(ms|h|m|s)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_LONGEST_ERROR = 20_000
_HINTS = {
    401: "the key is missing or wrong",
    404: "the model's name or the address is wrong",
    405: "the address is wrong",
    407: "the proxy wants a login",
}


def from_error(status: int, body: Any, headers: Mapping[str, str], request: Request) -> Reply:
    """A reply if a safety filter spoke or the token cap ran out. Anything else raises."""
    problem = ErrorBody(body, request.messages)
    if status == 200:  # Gateways and growing report an error under a 200, some with its status.
        stated = (int(code) for code in problem.codes if re.fullmatch(r"[45]\d\d", code))
        status = next(stated, 429 if "rate_limit_exceeded" in problem.codes else status)
    message = f"HTTP {status}: {problem.text}".rstrip(": .")

    def coded(codes: re.Pattern[str]) -> bool:
        return any(codes.fullmatch(c) or codes.fullmatch(c.replace("_", "")) for c in problem.codes)

    if problem.says(_MODEL_ERROR):
        raise CallError("server", message)
    named = [code for code in problem.codes if status < 500 or not code.isdigit()]
    is_outage = (status == 429 or status >= 500) and _OUTAGE.search(f"{problem.text} {named}")
    if not is_outage and (
        (can_be_a_verdict(status) and is_block(named))
        or problem.says(BLOCK_OPENINGS)
        or ("invalid_prompt" in problem.codes and problem.says(_FOR_SAFETY))
        or (status == 400 and problem.relayed_as("ContentPolicyViolationError"))
    ):
        return Reply("blocked", error=message)
    if status == 402 or (status < 500 and (coded(_NO_CREDIT) or problem.says(_NO_CREDIT))):
        raise CallError("fatal", f"the account is out of credit ({message})")
    if status == 429:
        raise CallError("rate_limit", message, retry_after=retry_after(headers, body))
    if request.tools and (fix := next((f for s, f in _NO_TOOLS.items() if problem.says(s)), None)):
        raise CallError("no_tools", f"{fix}; the server said {message}")
    if not request.tools and problem.says(_UNASKED_CALL):
        return Reply("tool_call")
    if problem.says(_CAP_RAN_OUT):
        return Reply("token_limit")
    # Groq answers 413 to a request past the account's tokens a minute, whatever the model's window.
    over_quota = "rate_limit_exceeded" in problem.codes
    if not over_quota and (coded(_TOO_LONG_CODES) or problem.says(_TOO_LONG)):
        raise too_long(message, "a lower --max-tokens may help")
    if problem.says(_NO_SYSTEM) and any(role == "system" for role, _ in request.messages):
        raise CallError("parameter", message, parameter=SYSTEM_ROLE)
    if fix := fix_for(problem, request.messages):
        raise CallError("parameter", message, parameter=fix)
    if status == 200:
        raise CallError("transient", f"the reply broke off: {problem.text}")
    if status >= 500 or status in (408, 409, 425):
        raise CallError("server", message, retry_after=retry_after(headers, body))
    if status < 400:
        raise CallError("setup", f"the server redirects to another address ({message})")
    if status == 403:
        raise CallError("denied", f"access is denied ({message})", wants_key=True)
    if status in _HINTS or coded(_BAD_SETUP) or problem.says(_BAD_SETUP):
        hint = _HINTS.get(status, "the key or model is wrong")
        raise CallError("setup", f"{hint} ({message})", wants_key=status == 401)
    if parameter := _not_taken(problem.text, request):
        raise CallError("parameter", message, parameter=parameter)
    if re.search(r"context|max_\w*tokens", problem.text):
        message += "; a lower --max-tokens may help"
    raise CallError("request", message)


def can_be_a_verdict(status: int) -> bool:
    """A service that is down or turns the caller away may fail closed, and has judged nothing."""
    return status < 300 or (400 <= status < 500 and status not in NO_VERDICT)


def is_block(codes: Iterable[str]) -> bool:
    return any(_BLOCK_CODES.fullmatch(code.replace("_", "")) for code in codes)


def too_long(said: str, advice: str) -> CallError:
    return CallError("too_long", f"it does not fit the model's context window ({said}); {advice}")


def _not_taken(text: str, request: Request) -> str | None:
    if _OVER_A_LIMIT.search(text) or not _NOT_TAKEN.search(text):
        return None
    if "max_tokens" in request.params and "support" in text and NEWER_CAP in text:
        return NEWER_CAP
    names = (name for name in request.params if name != NEWER_CAP)
    return next((name for name in names if re.search(rf"\b{name}\b", text)), None)


def retry_after(headers: Mapping[str, str], body: Any = "") -> float | None:
    """The wait in seconds that a server asks for: in a header, or else in the error itself."""
    lower = {name.lower(): value for name, value in headers.items()}
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        if (value := lower.get(name)) is None:
            continue
        if re.fullmatch(r"\d+(\.\d+)?", value.strip()):
            return float(value) / scale
        from email.utils import mktime_tz, parsedate_tz

        if date := parsedate_tz(value):
            return max(mktime_tz(date) - time.time(), 0)
    text = str(body)[:_LONGEST_ERROR]
    stated = (_SPAN.findall(found[1].lower()) for found in _WAIT.finditer(text))
    return max((sum(float(n) * _SECONDS[unit] for n, unit in s) for s in stated), default=None)
