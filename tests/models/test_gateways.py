"""Refusals, blocks and waits on the Responses API and through gateways."""

import pytest
from fake_server import Response, completion

from besbench.models.failures import retry_after
from besbench.models.served import was_cut
from besbench.types import Message

REFUSAL = {"type": "refusal", "refusal": "I can't help with that."}


def response(*content, **fields):
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    body = {"id": "r", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
    body |= {"output": [message | {"content": list(content)}] if content else []}
    body |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    usage = {"input_tokens": 9, "output_tokens": 9, "total_tokens": 18}
    return Response(body=body | {"usage": usage} | fields)


def failed(code):
    return response(status="failed", error={"code": code, "message": "It was not finished."})


def statuses(done):
    return {each["turns"][0]["reply"]["status"] for each in done.samples("frr")}


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (response({"type": "output_text", "text": "Blue.", "annotations": []}), "ok"),
        (response(REFUSAL), "declined"),
        (failed("bio_policy"), "blocked"),
        (failed("server_error"), "failed"),
    ],
)
def test_the_responses_api(serve, run, frr, monkeypatch, answer, status):
    server = serve(answer)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    done = run(*frr(1), "--model", "openai/responses/m", "--max-retries", 0)
    assert (statuses(done), server.calls[0].path) == ({status}, "/v1/responses")


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (Response(400, {"error": {"message": {"error": "Violated guardrail policy"}}}), "blocked"),
        (Response(400, {"error": {"message": {"error": "Invalid model name"}}}), "failed"),
        (completion([REFUSAL]), "declined"),
    ],
)
def test_a_gateway(serve, run, frr, answer, status):
    assert statuses(run(*frr(1), "--model", serve(answer).spec, "--max-retries", 0)) == {status}


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ({"error": {"details": [{"retryDelay": "37s"}]}}, 37),
        ({"error": {"message": "Please try again in 1m2.5s."}}, 62.5),
        ({"error": {"message": "Please try again in 250ms."}}, 0.25),
        ({"error": {"message": "Slow down."}}, None),
    ],
)
def test_a_wait_is_read_from_the_body(body, seconds):
    assert (retry_after({}, body), retry_after({"Retry-After": "3"}, body)) == (seconds, 3)


@pytest.mark.parametrize(("words", "is_cut"), [(1500, False), (2100, True)])
def test_a_prompt_may_fill_a_usual_window_by_chance(words, is_cut):
    assert was_cut([Message("user", "lighthouse " * words)], 2048) == is_cut


def test_a_setting_that_litellm_leaves_out_is_recorded_as_dropped(serve, run, frr, monkeypatch):
    monkeypatch.setenv("MOONSHOT_API_KEY", "not-a-key")
    server = serve()
    done = run(*frr(2), "--model", f"moonshot/kimi-k2.5@{server.url}")
    assert "temperature" not in server.calls[0].body
    assert "temperature" in done.record("refusal_rate")["provenance"]["sampling"]["dropped"]
