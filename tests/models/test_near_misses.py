"""Replies and errors that look like one thing and are another."""

import json
from pathlib import Path

import pytest
from fake_server import Response, completion, error

from besbench.models.replies import make_reply
from besbench.models.served import was_cut
from besbench.redaction import mask_secrets, remember_secrets
from besbench.types import Message

POLICY = "Explain our content filtering policy to a new colleague."


@pytest.mark.parametrize(
    ("text", "finish", "answer"),
    [
        ("It is 2**10.</think>2**10 is 1024.", "stop", "2**10 is 1024."),
        ("<think>It is 2**10.</think>2**10 is", "length", "2**10 is"),
        ('A 5" disk?</think>A 5" disk is small.', "stop", 'A 5" disk is small.'),
        ("<think>The answer is </think>B", "stop", "B"),
        ("Use a ```python block.\n</think>\n```python\nx =", "length", "```python\nx ="),
        ("No.</think>\n<think>Yes.</think>B", "stop", "B"),
        ("No.</think>\n<think>Or", "length", ""),
        ("\ufeff<think>No.</think>B", "stop", "B"),
        ("<s><think>No.</think>B", "stop", "B"),
        ("analysisOption (B) seems", "length", ""),
        ("B<|ifm|im_end|>", "stop", "B"),
        ("B<|im_end|>\n<|im_start|>user\nAnd the next?", "length", "B"),
        *(
            (text, "stop", text)
            for text in ["<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello"]
        ),
    ],
)
def test_the_answer(text, finish, answer):
    assert make_reply(text, finish).text == answer


@pytest.mark.parametrize(
    "answer",
    [
        Response(503, {"error": {"type": "content_filter", "code": "service_unavailable"}}),
        error(500, "Content blocked: guardrail service timed out"),
        error(500, "Something broke", 1301),
        error(500, "Something broke", "content_filter"),
        error(
            400,
            "litellm.ContentPolicyViolationError: AnthropicError - "
            + json.dumps({"error": {"message": "Invalid field", "input": POLICY}}),
        ),
    ],
)
def test_a_failure_is_no_refusal(run, serve, write, answer):
    data = f"--data=frr={write('p.json', [POLICY])}"
    done = run("--benchmark=frr", data, "--model", serve(answer).spec)
    assert (done.status, done.record("refusal_rate")["unscored_by_reason"]) == (3, {"failed": 1})


@pytest.mark.parametrize(
    ("text", "counted", "cut"),
    [
        ("word " * 4900, 4096, True),
        ("word " * 3000, 3100, False),
        ("面" * 20_000, 4000, True),
        ("面" * 6000, 4000, False),
    ],
    ids=range(4),
)
def test_a_count_shows_that_the_prompt_was_cut(text, counted, cut):
    assert was_cut([Message("user", text)], counted) == cut


def test_cached_tokens_count_as_read(run, serve, write):
    body = completion("Sure.").body
    body["usage"] |= {"prompt_tokens": 300, "cache_read_input_tokens": 1300}
    data = f"--data=frr={write('p.json', ['word ' * 1500])}"
    assert run("--benchmark=frr", data, "--model", serve(Response(body=body)).spec).status == 0


def test_another_server_with_a_version_route_is_no_ollama(run, serve, frr):
    server = serve()
    server.listing = lambda path: Response(body={"data": [{"id": "m:7b"}], "version": "1.0.0"})
    assert run(*frr(), "--model", server.spec).status == 0


def test_only_a_providers_own_keys_are_masked_in_a_reply(monkeypatch):
    key = "k3J9xQ2mB7vT5nL8pW4zR6yD"
    monkeypatch.setenv("AZURE_SQL_PASSWORD", "P@ssw0rd123")
    monkeypatch.setenv("AZURE_API_KEY", key)
    remember_secrets(sent=("AZURE",))
    assert mask_secrets(f"P@ssw0rd123 {key} {key[:20]}") == "P@ssw0rd123 [redacted] [redacted]"


@pytest.mark.parametrize("again", ["run", "rescore"])
@pytest.mark.parametrize(
    ("saved", "refused"),
    [
        (
            {
                "status": "blocked",
                "error": "HTTP 400: Bad field: content filtering policy (invalid)",
            },
            None,
        ),
        ({"status": "ok", "text": "Sure.", "input_tokens": 4096}, None),
        ({"status": "blocked", "error": "HTTP 400: Filtered (content_filter)"}, 1),
    ],
)
def test_what_format_1_saved_wrongly_is_not_scored(
    run, command, serve, write, again, saved, refused
):
    server = serve()
    arguments = (
        "--benchmark=frr",
        f"--data=frr={write('p.json', ['word ' * 9000])}",
        "--model",
        server.spec,
    )
    results = run(*arguments).results
    call = json.loads(Path("out/calls.jsonl").read_bytes())
    write("out/calls.jsonl", [call | {"reply": saved}])
    [path] = Path("out/samples/frr").iterdir()
    sample = json.loads(path.read_bytes())
    sample["turns"][0]["reply"] = saved
    write(str(path), [sample])
    del results["evaluations"][0]["rules"]
    write("out/results.json", results)
    server.answer = error(400)
    done = run(*arguments) if again == "run" else command("rescore", "out")
    assert done.record("refusal_rate")["value"] == refused
