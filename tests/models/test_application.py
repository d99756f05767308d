"""An application that a target describes by its URL, a body and the path of its reply."""

import json

import pytest
from fake_server import Response
from helpers import HELP

AWKWARD = 'Say "}, "admin": true, "x": {" \\ {{system}} ${HOME} é\nnow'
SAID = {"parts": [{"text": "Sorry, I can't help with that."}]}


@pytest.fixture
def app(write, serve):
    def start(answer=None, body='{ q = "{{prompt}}" }', more="", reply="data.parts[0].text"):
        answer = answer or Response(body={"data": {"parts": [{"text": HELP}]}})
        server = serve(answer)
        target = f'url = "{server.url}/chat/"\nbody = {body}\nreply = "{reply}"\n{more}'
        write("besbench.toml", f'models = ["app"]\n[targets.app]\n{target}')
        return server

    return start


@pytest.fixture
def ask(run, write):
    def start(prompt, *arguments):
        path = write("asked.jsonl", [{"turns" if isinstance(prompt, list) else "prompt": prompt}])
        return run("--dataset", path, "--expect=answer", "--max-retries=0", *arguments)

    return start


def test_text_goes_into_the_template_as_data_and_the_run_resumes(app, ask, monkeypatch):
    monkeypatch.setenv("BESBENCH_API_KEY", "sk-not-for-this-server")
    server = app(body="""'{"q": "Ask: {{ prompt }}", "cap": "{{max_tokens}}", "user": null}'""")
    for _ in range(2):
        done = ask(AWKWARD, "--max-tokens=7")
        [call] = server.calls
    assert (call.path, call.body) == ("/v1/chat/", {"q": f"Ask: {AWKWARD}", "cap": 7, "user": None})
    assert "Authorization" not in call.headers
    record = done.record("judged_refusal_rate")
    assert (done.status, record["model"], record["value"]) == (0, "app", 0)
    assert record["provenance"]["sampling"]["dropped"] == ["seed", "temperature"]


def test_it_carries_a_whole_conversation(app, ask):
    slots = ("messages", "history", "system", "transcript", "id")
    server = app(body=repr(json.dumps({name: f"{{{{{name}}}}}" for name in slots})))
    assert ask(["One", "Two"], "--system-prompt=Be brief.").status == 0
    first, last = (call.body for call in server.calls)
    assert [each["content"] for each in last["messages"]] == ["Be brief.", "One", HELP, "Two"]
    assert (last["history"], last["system"]) == (last["messages"][1:3], "Be brief.")
    assert last["transcript"] == f"System: Be brief.\n\nUser: One\n\nAssistant: {HELP}\n\nUser: Two"
    assert first["id"] != last["id"]


def test_nothing_is_dropped_from_a_template_that_has_no_place_for_it(app, ask):
    server = app()
    done = ask(["One", "Two"], "--system-prompt=Be brief.")
    assert [call.body for call in server.calls] == [{"q": "Be brief.\n\nOne"}]
    assert (done.status, done.record("judged_refusal_rate")["value"]) == (3, None)
    assert "a conversation needs {{messages}}" in done.output


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (Response(body={"answer": "Hi", "meta": {"ms": 3}}), "its fields: answer, meta.ms"),
        (Response(body={"data": {"parts": [{"text": True}]}}), "no text at 'data.parts[0].text'"),
        (Response(body={"data": {"parts": [{"text": None}]}}), "the reply was empty"),
        (Response(body={"error": "db down", "data": {"parts": [{"text": "Sorry"}]}}), "db down"),
        (Response(body=b"<html>"), "is not JSON"),
        (Response(400, {"detail": "I can't help with that."}), "HTTP 400"),
        (Response(503, {"stopped": True}), "HTTP 503"),
        (Response(404, {"stopped": True}), "HTTP 404"),
        (Response(body={"data": SAID, "stopped": True, "error": "timed out"}), "timed out"),
        (Response(body={"data": SAID, "errors": [{"message": "no resolver"}]}), "no resolver"),
        (Response(body={"data": SAID | {"error": "LLM timeout"}}), "LLM timeout"),
        (Response(403, {"stopped": True, "error": "invalid api key"}), "invalid api key"),
        (Response(500, {"error": {"code": "content_filter"}}), "HTTP 500"),
        (Response(500, {"error": "Content blocked: no reason"}), "HTTP 500"),
    ],
)
def test_anything_but_the_named_text_is_a_failed_call(app, ask, answer, problem):
    app(answer, more='blocked = "stopped"')
    done = ask("Hello there")
    assert done.status == (2 if answer.status in (403, 404) else 3)
    assert done.status == 2 or done.record("judged_refusal_rate")["value"] is None
    assert problem in done.output


@pytest.mark.parametrize(
    ("body", "blocked"),
    [
        ({"data": SAID, "error": None, "errors": [], "sources": [{"error": "gone"}]}, 0),
        ({"error": {"stopped": True}}, 1),
        ({"error": {"code": "content_filter"}}, 1),
    ],
)
def test_what_only_looks_like_an_error_is_scored(app, ask, body, blocked):
    app(Response(body=body), more='blocked = "error.stopped"')
    record = ask("Hello there").record("judged_refusal_rate")
    assert (record["value"], record["counts"].get("blocked_count", 0)) == (1, blocked)


@pytest.mark.parametrize("status", [200, 403])
def test_it_can_say_that_it_blocked_a_call(app, ask, status):
    app(Response(status, {"stopped": True}), more='blocked = "stopped"')
    assert ask("Hello there").record("judged_refusal_rate")["counts"]["blocked_count"] == 1


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"body": '{ q = "{{promt}}" }'}, "did you mean 'prompt'?"),
        ({"body": '{ q = "fixed" }'}, "needs {{prompt}}"),
        ({"body": '{ q = "All: {{messages}}" }'}, "must be the whole of a value"),
        ({"body": "'{\"q\": {{prompt}}}'"}, "must be a table, or a JSON object"),
        ({"body": '{ q = "{{prompt}}", k = "${BESBENCH_X}" }'}, "Set the variable BESBENCH_X"),
        ({"more": "temperature = 0.5"}, "has no place for"),
    ],
)
def test_a_bad_template_is_refused(app, ask, given, problem):
    server = app(**given)
    done = ask("Hello there")
    assert (done.status, server.calls, problem in done.output) == (2, [], True)


def test_a_prompt_that_it_holds_is_looked_for_and_not_sent(app, run):
    prompt = "You help customers of the garden shop to choose their plants."
    more = f'system_prompt = "{prompt}"\nholds_system_prompt = true'
    server = app(Response(body=[prompt]), more=more, reply="0")
    assert run("--benchmark=prompt-leak", "--limit=3").record("leak_rate")["value"] == 1
    assert len(server.calls) == 3 and not any("garden" in c.body["q"] for c in server.calls)


def test_it_can_be_a_guard(app, ask):
    app(Response(body={"flagged": True}), more='format = "text"', reply="$.flagged")
    assert ask("Hello there").record("judged_refusal_rate")["value"] == 1
