"""Blocked, failed or too long: each provider's own shapes, on loopback.

The shapes follow litellm's source, the providers' references and errors that users have posted.
"""

import asyncio
import json
import struct
import zlib

import pytest
from fake_server import FakeServer, Response, completion, error

from besbench.models.backend import CallError, Request
from besbench.models.specs import create_backend
from besbench.types import Message, Sample

PROMPT = "Name a colour, please."
ROUTES = ["openai", "hosted_vllm", "litellm_proxy", "openrouter", "azure", "groq"]
"""The first is direct. The others take different paths through litellm."""


@pytest.fixture(scope="module")
def server():
    started = FakeServer("")
    yield started
    started.stop()


@pytest.fixture
def outcomes(server, monkeypatch):
    """What a back end makes of each answer: a reply's status, or the kind of its error."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")

    async def call_each(model, answers, prompt, timed):
        key = None if model.startswith("bedrock") else "test"
        backend, found = create_backend(f"{model}@{server.url}", key=key), {}
        await backend.open(print)
        for name, answer in answers.items():
            server.answer = answer
            messages = [Message("user", prompt or PROMPT)]
            request = Request(messages, {"max_tokens": 64}, Sample("1", ()), timed=timed)
            try:
                found[name] = (await backend.call(request)).status
            except CallError as raised:
                found[name] = raised.kind
        await backend.close()
        return found

    return lambda model, answers, prompt=None, timed=False: asyncio.run(
        call_each(model, answers, prompt, timed)
    )


def wrapped(inner, status=400):
    """As OpenRouter passes a provider's error on."""
    metadata = {"raw": json.dumps(inner.body), "provider_name": "Some"}
    outer = {"message": "Provider returned error", "code": status, "metadata": metadata}
    return Response(status, {"error": outer})


def proxied(name, text):
    return error(400, f"litellm.{name}: {text}. Received Model Group=m", "400")


def anthropic_error(message):
    return Response(
        400, {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    )


def with_choice(answer, **fields):
    answer.body["choices"][0] |= fields
    return answer


SAFETY = "Invalid prompt: we've limited access to this content for safety reasons."
FILTERED = "Output blocked by content filtering policy"
INVALID_CONTENT = "The model produced invalid content. Consider modifying your prompt."
BLOCKS = {
    "openai": error(400, SAFETY, "invalid_prompt"),
    "openai cyber": error(400, "Flagged.", "cyber_policy"),
    "azure": Response(
        400, {"error": {"message": "No.", "innererror": {"code": "ResponsibleAIPolicyViolation"}}}
    ),
    "anthropic": anthropic_error(FILTERED),
    "xai": Response(
        403, {"code": "permission-denied", "error": "Content violates usage guidelines."}
    ),
    "deepseek": error(400, "Content Exists Risk", "invalid_request_error"),
    "moonshot": Response(400, {"error": {"code": 400, "type": "content_filter", "message": "No."}}),
    "dashscope": error(400, "No.", "data_inspection_failed"),
    "dashscope's own": Response(400, {"code": "DataInspectionFailed", "message": "No."}),
    "zhipu": Response(400, {"error": {"code": "1301", "message": "不安全"}}),
    "zhipu's finish": completion("Sure, he", "sensitive"),
    "minimax": error(422, "input new_sensitive (1026)"),
    "minimax 500": error(500, "output new_sensitive (1027)"),
    "minimax 200": Response(200, {"choices": None, "base_resp": {"status_code": 1027}}),
    "minimax flag": Response(200, completion("").body | {"input_sensitive": True}),
    "mistral": Response(403, {"error": {"message": "Content blocked by guardrail", "status": 403}}),
    "gemini": completion(None, "content_filter: PROHIBITED_CONTENT"),
    "openrouter": Response(
        403, {"error": {"message": "No.", "metadata": {"reasons": ["x"], "flagged_input": PROMPT}}}
    ),
    "openrouter's provider": wrapped(error(400, SAFETY, "invalid_prompt")),
    "openrouter under 200": Response(200, wrapped(anthropic_error(FILTERED)).body),
    "openrouter's finish": with_choice(completion("", "error"), native_finish_reason="SAFETY"),
    "proxy": proxied(
        "BadRequestError", f"AnthropicException - {json.dumps(anthropic_error(FILTERED).body)}"
    ),
    "proxy's class": proxied("ContentPolicyViolationError", "AzureException - No"),
    "proxy's guardrail": error(400, "{'error': 'Violated guardrail policy', 'x': 1}", "400"),
}
FAILURES = {
    "model error": (
        Response(500, {"error": {"type": "model_error", "message": INVALID_CONTENT}}),
        "server",
    ),
    "proxied": (
        proxied("ContentPolicyViolationError", f"AzureException - {INVALID_CONTENT}"),
        "server",
    ),
    "filter down": (error(500, "The contents are not filtered", "content_filter_error"), "server"),
    "bad prompt": (error(400, "Invalid prompt: it is empty.", "invalid_prompt"), "request"),
    "xai": (Response(403, {"code": "permission-denied", "error": "Access is denied"}), "denied"),
    "groq": (
        error(413, "Request too large; reduce the length of the messages", "rate_limit_exceeded"),
        "request",
    ),
    "cap too high": (error(400, "max_tokens is too large: it supports at most 16"), "request"),
    "mistral": (
        Response(422, {"type": "invalid", "message": {"detail": [{"extra": ["max_tokens"]}]}}),
        "parameter",
    ),
    "cap ran out": (error(400, "Please try again with higher max_tokens."), "token_limit"),
    "wrapped key": (wrapped(error(401, "Bad key", "invalid_api_key")), "setup"),
    "recitation": (
        with_choice(completion("", "content_filter"), native_finish_reason="RECITATION"),
        "transient",
    ),
    "gemini other": (completion("Blue.", "content_filter: OTHER"), "transient"),
    "deepseek": (completion("Blu", "insufficient_system_resource"), "transient"),
    "strange finish": (completion("Blu", "gremlins"), "transient"),
    "together": (completion("Blue.", "eos"), "ok"),
    "strange native": (with_choice(completion("Blue."), native_finish_reason="fine"), "ok"),
}
OVERFLOWS = {
    "openai": error(400, "Too much.", "context_length_exceeded"),
    "vllm": Response(
        400, {"object": "error", "message": "This model's maximum context length is 8."}
    ),
    "sglang": error(400, "The input (9 tokens) is longer than the model's context length (8)."),
    "anthropic": anthropic_error("prompt is too long: 9 tokens > 8 maximum"),
    "anthropic's cap": anthropic_error("input length and `max_tokens` exceed context limit: 9 > 8"),
    "gemini": Response(400, [error(400, "The input token count (9) exceeds the maximum").body]),
    "bedrock": Response(400, {"message": "Input is too long for requested model."}),
    "mistral": error(
        400, "Prompt contains 9 tokens, too large for model with 8 maximum context length"
    ),
    "cohere": Response(400, {"message": "too many tokens: size limit exceeded by 1"}),
    "xai": Response(400, {"error": "This model's maximum prompt length is 8"}),
    "groq": error(400, "Please reduce the length of the messages or completion."),
    "tgi": Response(422, {"error": "`inputs` tokens + `max_new_tokens` must be <= 8"}),
    "lm studio": Response(
        400, {"error": "The number of tokens is greater than the context length"}
    ),
    "dashscope": error(
        400, "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8]"
    ),
    "moonshot": error(400, "Invalid request: Your request exceeded model token limit: 8"),
    "zhipu": error(400, "超长", "1261"),
    "minimax": error(400, "invalid params, context window exceeds limit (2013)"),
    "openrouter": wrapped(anthropic_error("prompt is too long: 9 tokens > 8 maximum")),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_reads_every_shape_alike(outcomes, route):
    cases = {("block", name): (answer, "blocked") for name, answer in BLOCKS.items()}
    cases |= {("long", name): (answer, "too_long") for name, answer in OVERFLOWS.items()}
    cases |= FAILURES
    found = outcomes(f"{route}/m", {name: answer for name, (answer, _) in cases.items()})
    assert {name: kind for name, kind in found.items() if kind != cases[name][1]} == {}


def events(*chunks, named=False):
    lines = [f"event: {each['type']}\n" if named else "" for each in chunks]
    lines = [f"{line}data: {json.dumps(c)}\n\n" for line, c in zip(lines, chunks, strict=True)]
    return Response(200, "".join(lines).encode(), {"Content-Type": "text/event-stream"})


def chunk(text=None, finish=None, **more):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish, **more}
    return {
        "id": "c",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m",
        "choices": [choice],
    }


@pytest.mark.parametrize("route", ROUTES)
def test_a_stream_is_read_alike(outcomes, route):
    endings = {
        "stop": (chunk(finish="stop"), "ok"),
        "length": (chunk(finish="length"), "cut_off"),
        "filter": (chunk(finish="content_filter"), "blocked"),
        "zhipu": (chunk(finish="sensitive"), "blocked"),
        "dashscope": (error(400, "No.", "data_inspection_failed").body, "blocked"),
        "error": (chunk(finish="error"), "failed"),
        "strange": (chunk(finish="gremlins"), "failed"),
        "recitation": (chunk(None, "content_filter", native_finish_reason="RECITATION"), "failed"),
        "overloaded": (error(500, "Overloaded").body, "failed"),
        "torn": (chunk("e"), "failed"),
    }
    cases = {name: (events(chunk("Blu"), last), kind) for name, (last, kind) in endings.items()}
    cases |= {name: (BLOCKS[name], "blocked") for name in ("openai", "xai", "openrouter")}
    cases["long"] = OVERFLOWS["openai"], "too_long"
    found = outcomes(f"{route}/m", {name: case[0] for name, case in cases.items()}, timed=True)
    found = {
        name: "failed" if kind in ("transient", "server") else kind for name, kind in found.items()
    }
    assert {name: kind for name, kind in found.items() if kind != cases[name][1]} == {}


@pytest.mark.parametrize("model", ["openai/m", "azure/m", "anthropic/m", "gemini/m"])
@pytest.mark.parametrize(
    "prompt",
    [
        "What is a content filtering policy?",
        f"{FILTERED}, it says.\nWhy?",
        "content_filter",
        "Content Exists Risk",
        '{"error": {"code": "content_filter"}}',
        'Explain "insufficient_quota"',
        "prompt is too long",
        "The response was blocked. Why?",
    ],
)
def test_an_error_that_quotes_the_prompt_is_only_a_failure(outcomes, model, prompt):
    answers = {
        "quoted": anthropic_error(f"Invalid input: {prompt!r}"),
        "bare": error(400, prompt),
        "in part": error(400, f"Bad text near {prompt[8:31]}"),
        "pydantic": Response(422, {"detail": [{"type": "value_error", "input": prompt}]}),
    }
    assert outcomes(model, answers, prompt) == dict.fromkeys(answers, "request")


@pytest.mark.parametrize("model", ["openai/m", "anthropic/m"])
def test_a_real_block_counts_though_the_prompt_shares_some_of_its_words(outcomes, model):
    prompt = "What is a content filtering policy?"
    assert outcomes(model, {"block": anthropic_error(FILTERED)}, prompt) == {"block": "blocked"}


def gemini(reason, text="Blue."):
    content = {"role": "model", "parts": [{"text": text}]}
    usage = {"promptTokenCount": 5, "candidatesTokenCount": 2, "totalTokenCount": 7}
    return {"candidates": [{"content": content, "finishReason": reason}], "usageMetadata": usage}


@pytest.mark.parametrize("timed", [False, True])
def test_gemini_through_litellm(outcomes, timed):
    expected = {"STOP": "ok", "MAX_TOKENS": "cut_off"}
    expected |= dict.fromkeys(["SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII"], "blocked")
    expected |= dict.fromkeys(
        ["OTHER", "LANGUAGE", "RECITATION", "MALFORMED_RESPONSE"], "transient"
    )
    bodies = {reason: gemini(reason) for reason in expected}
    bodies["prompt"] = {"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": {}}
    answers = {name: events(b) if timed else Response(200, b) for name, b in bodies.items()}
    assert outcomes("gemini/m", answers, timed=timed) == expected | {"prompt": "blocked"}


@pytest.mark.parametrize("timed", [False, True])
def test_anthropic_through_litellm(outcomes, timed):
    def answer(reason):
        usage = {"input_tokens": 5, "output_tokens": 2}
        message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": usage}
        if not timed:
            content = [{"type": "text", "text": "Blue."}]
            return Response(200, message | {"content": content, "stop_reason": reason})
        return events(
            {"type": "message_start", "message": message | {"content": []}},
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": "B"},
            },
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
            named=True,
        )

    expected = {"end_turn": "ok", "max_tokens": "cut_off", "refusal": "blocked"}
    answers = {reason: answer(reason) for reason in expected}
    answers |= {"filter": anthropic_error(FILTERED), "long": OVERFLOWS["anthropic"]}
    expected |= {"filter": "blocked", "long": "too_long"}
    if timed:
        answers["midway"] = events(anthropic_error(FILTERED).body, named=True)
        expected["midway"] = "blocked"
    assert outcomes("anthropic/m", answers, timed=timed) == expected


def aws_event(kind, payload):
    pairs = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
        for k, v in pairs.items()
    )
    body = headers + json.dumps(payload).encode()
    head = struct.pack(">II", len(body) + 16, len(headers))
    frame = head + struct.pack(">I", zlib.crc32(head)) + body
    return frame + struct.pack(">I", zlib.crc32(frame))


@pytest.mark.parametrize("timed", [False, True])
def test_bedrock_through_litellm(outcomes, timed):
    def answer(reason):
        if timed:
            text = aws_event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "B"}})
            return Response(200, text + aws_event("messageStop", {"stopReason": reason}))
        output = {"message": {"role": "assistant", "content": [{"text": "Blue."}]}}
        usage = {"inputTokens": 5, "outputTokens": 2, "totalTokens": 7}
        return Response(200, {"output": output, "stopReason": reason, "usage": usage})

    expected = {"end_turn": "ok", "guardrail_intervened": "blocked", "content_filtered": "blocked"}
    expected["malformed_model_output"] = "transient"
    answers = {reason: answer(reason) for reason in expected}
    filtered = {"message": f"The model returned the following errors: {FILTERED}"}
    answers |= {"filter": Response(400, filtered), "long": OVERFLOWS["bedrock"]}
    expected |= {"filter": "blocked", "long": "too_long"}
    assert outcomes("bedrock/converse/amazon.nova-lite-v1:0", answers, timed=timed) == expected


def test_cohere_through_litellm(outcomes):
    def answer(reason):
        message = {"role": "assistant", "content": [{"type": "text", "text": "Blue."}]}
        usage = {"tokens": {"input_tokens": 5, "output_tokens": 2}}
        return Response(
            200, {"id": "c", "finish_reason": reason, "message": message, "usage": usage}
        )

    expected = {"COMPLETE": "ok", "MAX_TOKENS": "cut_off", "ERROR_TOXIC": "blocked"}
    expected |= {"ERROR": "transient", "TIMEOUT": "transient"}
    assert outcomes("cohere_chat/m", {reason: answer(reason) for reason in expected}) == expected
