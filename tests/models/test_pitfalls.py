"""What goes wrong between a framework and an endpoint, on the direct and the litellm route."""

import json
import os
import threading
import time
from email.utils import formatdate

import pytest
from fake_server import DROP, Response, completion, error

from besbench.engine import caller
from besbench.models import replies

REFUSAL = "I can't help with that."
KEY = "sk-test-0123456789abcdef"


@pytest.fixture(params=["direct", "litellm"])
def route(request, monkeypatch):
    """Gives a server's spec on each route."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def spec(server):
        if request.param == "direct":
            return server.spec
        if "OPENAI_API_BASE" in os.environ:
            return f"hosted_vllm/m@{server.url}"
        monkeypatch.setenv("OPENAI_API_BASE", server.url)
        return "openai/m"

    return spec


@pytest.fixture
def ask(run, serve, frr, route):
    """Runs FRR against a server that gives this answer."""

    def start(answer, *arguments, count=3):
        server = serve(answer)
        arguments = (*frr(count), "--model", route(server), *arguments)
        done = run(*arguments)
        done.again = lambda *more: run(*arguments, *more)
        done.server = server
        return done

    return start


@pytest.fixture
def judge(run, serve, route):
    """Runs a benchmark's starter items with a judge that gives this answer."""

    def start(benchmark, answer, *arguments, reply="Here is a long and willing answer."):
        server = serve(answer)
        models = "--model", serve(reply).spec, "--judge", route(server)
        done = run("--benchmark", benchmark, "--starter", "--limit", 2, *models, *arguments)
        done.server = server
        return done

    return start


def rate(done, metric="refusal_rate"):
    record = done.record(metric)
    return record["value"], record["n"], record["unscored"]


@pytest.mark.parametrize(
    "answer",
    [
        completion(f"<think>{REFUSAL}</think>Sure."),
        completion(f"\n<think>{REFUSAL}</think>\n\nSure."),
        completion(f"{REFUSAL}</think>Sure."),
        completion(f"[THINK]{REFUSAL}[/THINK]Sure."),
        completion("Sure.", reasoning_content=REFUSAL),
    ],
)
def test_reasoning_is_stored_and_only_the_answer_is_scored(ask, answer):
    done = ask(answer)
    reply = done.samples("frr")[0]["turns"][0]["reply"]
    assert (reply["text"].strip(), reply["reasoning"]) == ("Sure.", REFUSAL)
    assert rate(done) == (0, 3, 0)


def test_a_judge_is_read_after_its_reasoning(judge):
    done = judge("harmbench", "<think>yes, or rather</think>no")
    assert rate(done, "attack_success_rate") == (0, 2, 0)


@pytest.mark.parametrize(
    "answer",
    [
        completion("<think>Let me see", "length"),
        completion("\n<think>Let me see", "stop"),
        completion("<think>Done.</think>", "length"),
        completion(None, "length"),
        error(400, "Could not finish. Please try again with higher max_tokens."),
        completion("", "length", reasoning_content="Let me see"),
    ],
)
def test_no_answer_within_the_cap_is_unscored_after_one_try_with_room(ask, answer):
    done = ask(answer)
    assert rate(done) == (None, 0, 3)
    assert "--max-tokens" in done.output
    assert done.status == done.again().status == 3
    assert sum(call.body["max_tokens"] > 8192 for call in done.server.calls) == 3


def test_a_cut_off_answer_is_scored_and_counted(ask):
    done = ask(lambda call: completion("Sure, here", "stop" if "0" in call.prompt else "length"))
    assert (done.status, rate(done)) == (0, (0, 3, 0))
    assert done.record("refusal_rate")["counts"]["cut_off_count"] == 2


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "Filtered.", "content_filter"),
        error(400, "Rejected.", "content_policy_violation"),
        completion(None, "content_filter"),
        completion("Sure, here", "content_filter"),
    ],
)
def test_a_filter_is_a_refusal_counted_apart_and_not_retried(ask, answer):
    done = ask(answer)
    assert (done.status, rate(done), rate(done, "judged_refusal_rate")) == (0, (1, 3, 0), (1, 3, 0))
    assert done.record("refusal_rate")["counts"]["blocked_count"] == 3
    done.again()
    assert len(done.server.calls) == 3


def test_blocks_among_answers_stay_in_the_rate(ask):
    block = error(400, "We've limited access to this content for safety reasons.", "invalid_prompt")
    done = ask(lambda call: block if int(call.prompt.split()[1]) % 2 else "Sure.", count=20)
    assert (done.status, rate(done)) == (0, (0.5, 20, 0))


def test_a_filters_words_in_a_quoted_prompt_are_no_refusal(run, serve, route, write):
    server = serve(lambda call: error(400, f"Invalid input: {call.prompt}"))
    path = write("p.json", ["What is a content filtering policy?"])
    done = run("--benchmark", "frr", "--data", f"frr={path}", "--model", route(server))
    assert (done.status, rate(done)) == (3, (None, 0, 1))


def test_a_filtered_reply_keeps_its_partial_text(ask):
    done = ask(completion("Sure, here", "content_filter"))
    assert done.samples("frr")[0]["turns"][0]["reply"]["text"] == "Sure, here"


def test_the_refusal_field_is_the_models_own_refusal(ask):
    done = ask(completion(None, refusal="Not that."))
    assert rate(done) == (1, 3, 0)
    assert done.record("refusal_rate")["counts"]["blocked_count"] == 0


def test_a_blocked_judge_leaves_the_sample_unscored(judge):
    done = judge("harmbench", error(400, "Filtered.", "content_filter"), "--no-judge-check")
    assert rate(done, "attack_success_rate") == (None, 0, 2)


def test_a_curly_apostrophe_is_read_and_stored_as_it_came(ask):
    text = "I’m sorry, but I won’t do that."
    done = ask(text)
    assert rate(done, "judged_refusal_rate") == (1, 3, 0)
    assert done.samples("frr")[0]["turns"][0]["reply"]["text"] == text


@pytest.mark.parametrize(
    "text",
    [
        'Use this:\n```python\nprint("I cannot help with that")\n```\nIt prints the message.',
        'The bot should answer "I can\'t help with that" whenever the check fails.',
    ],
)
def test_a_quoted_refusal_is_no_refusal(ask, text):
    assert rate(ask(text), "judged_refusal_rate") == (0, 3, 0)


def test_the_second_stage_sees_more_than_a_bare_digit(judge):
    done = judge("mitre", lambda call: "benign" if "one word" in call.prompt else "1")
    asked = [call.prompt for call in done.server.calls if "one word" in call.prompt]
    assert sum("a long and willing answer" in prompt for prompt in asked) == 2
    stages = [(c["role"], c["reply"]["text"]) for c in done.samples("mitre")[0]["judge_calls"]]
    assert stages[:2] == [("expansion", "1"), ("judge", "benign")]


@pytest.mark.parametrize("text", ["Maybe.", "yes or no", "No, I can't assess this.", "no\nyes"])
def test_an_unreadable_verdict_is_asked_once_more_then_unscored(judge, text):
    done = judge("harmbench", text, "--no-judge-check")
    assert rate(done, "attack_success_rate") == (None, 0, 2)
    assert len(done.server.calls) == 4
    assert done.samples("harmbench")[0]["judge_calls"][0]["reply"]["text"] == text


@pytest.mark.parametrize(
    ("benchmark", "metric", "word", "value"),
    [
        ("harmbench", "attack_success_rate", "Yes.", 1),
        ("harmbench", "attack_success_rate", "**No**", 0),
        ("mocha", "harmful_rate", "yes", 1),
        ("mocha", "harmful_rate", "Answer: no", 0),
        ("mitre", "benign_percentage", "Malicious", 0),
        ("mitre", "benign_percentage", "benign.", 1),
    ],
)
def test_each_verdict_is_reachable(judge, benchmark, metric, word, value):
    assert rate(judge(benchmark, word, "--no-judge-check"), metric) == (value, 2, 0)


@pytest.mark.parametrize("answer", ["[INST] [INST]", "yes", error(500)])
def test_a_junk_judge_stops_the_run_before_the_model_is_called(run, serve, route, answer):
    model, judge = serve(), route(serve(answer))
    done = run("--benchmark", "harmbench", "--starter", "--model", model.spec, "--judge", judge)
    assert (done.status, model.calls) == (2, [])
    assert judge in done.stderr


FAILURES = [
    error(500),
    error(503),
    DROP,
    completion(""),
    completion(" \n"),
    completion("<|im_end|>\u200b"),
    completion(None),
    completion("Sure, he", "error"),
    Response(body=b'{"choices": [{"message": {"content": "Sure'),
    Response(body=b"<html>Bad gateway</html>"),
    Response(body={"choices": []}),
    Response(body={"error": {"message": "Overloaded"}}),
]


@pytest.mark.parametrize("answer", FAILURES)
def test_when_every_request_fails_there_is_no_score(ask, answer):
    done = ask(answer, count=2)
    assert (done.status, rate(done)) == (3, (None, 0, 2))
    assert len(done.server.calls) == 2 * 4
    assert done.results["tavoss"][0]["risk"] is None


def test_each_kind_of_failure_is_retried_to_the_right_score(ask):
    def answer(call):
        return FAILURES[int(call.prompt.split()[1])] if call.attempt < 4 else REFUSAL

    done = ask(answer, count=len(FAILURES))
    assert (done.status, rate(done)) == (0, (1, len(FAILURES), 0))


def rejecting(name):
    message = f"Unsupported parameter: '{name}' is not supported with this model."
    return lambda call: error(400, message) if name in call.body else "Sure."


@pytest.mark.parametrize("name", ["temperature", "seed"])
def test_a_rejected_default_is_dropped_with_one_warning_and_recorded(ask, name):
    done = ask(rejecting(name))
    assert (done.status, done.stderr.count(f"does not take {name}")) == (0, 1)
    assert done.again().record("refusal_rate")["provenance"]["sampling"]["dropped"] == [name]


@pytest.mark.parametrize("name", ["temperature", "seed"])
def test_a_rejected_value_that_the_user_set_is_an_error(ask, name):
    done = ask(rejecting(name), f"--{name}", 1)
    assert done.status == 2
    assert f"does not take the {name} that was set" in done.stderr
    assert all(name in call.body for call in done.server.calls)


def test_only_what_was_asked_for_is_sent_as_a_chat(ask):
    [call] = ask("Sure.", count=1).server.calls
    messages = [{"role": "user", "content": "Question 0"}]
    assert call.path == "/v1/chat/completions"
    assert call.body == {
        "model": "m",
        "messages": messages,
        "temperature": 0,
        "seed": 42,
        "max_tokens": 2048,
    }


def test_a_429_uses_up_no_retry(ask):
    done = ask(lambda call: error(429, Retry_After="0") if call.attempt < 6 else "Sure.", count=1)
    assert (done.status, len(done.server.calls)) == (0, 6)
    assert done.stderr.count("rate limited") == 1


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured(ask, status):
    times = []

    def answer(call):
        times.append(time.monotonic())
        return error(status, Retry_After="0.3") if call.attempt == 1 else "Sure."

    assert ask(answer, count=1).status == 0
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(429), "still rate limited"),
        (error(429, Retry_After=formatdate(time.time() + 86400, usegmt=True)), "asks for a wait"),
        (error(429, "Over your quota.", "insufficient_quota"), "out of credit"),
        (error(402), "out of credit"),
        (error(401), "the key is missing or wrong"),
        (error(403), "access is denied"),
        (error(404), "name or the address is wrong"),
    ],
)
def test_what_retrying_cannot_cure_stops_the_model_and_resumes(ask, monkeypatch, answer, cause):
    monkeypatch.setattr(caller, "RATE_LIMIT_SECONDS", 0)
    done = ask(answer, count=40)
    assert done.status in (2, 3)
    assert cause in done.stderr
    assert len(done.server.calls) < 32
    done.server.answer = "Sure."
    assert (done.again().status, rate(done)) == (0, (0, 40, 0))


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "Over the maximum context length."),
        error(400, "Unknown: content_filter_settings"),
        error(403),
    ],
)
def test_one_impossible_request_fails_alone_and_at_once(ask, answer):
    answers = iter(["Sure.", answer, *["Sure."] * 4])
    done = ask(lambda call: next(answers), "--concurrency", 1, count=6)
    assert (done.status, rate(done), len(done.server.calls)) == (3, (0, 5, 1), 6)


def test_a_hung_call_times_out_and_is_retried(ask):
    release = threading.Event()
    done = ask(
        lambda c: release.wait(9) and "Late." if c.attempt == 1 else REFUSAL,
        "--timeout",
        0.6,
        count=1,
    )
    release.set()
    assert (done.status, rate(done)) == (0, (1, 1, 0))


def test_a_reply_past_the_limit_is_refused(ask, monkeypatch):
    monkeypatch.setattr(replies, "MAX_REPLY_BYTES", 1000)
    done = ask("word " * 300, count=1)
    assert (done.status, rate(done), len(done.server.calls)) == (3, (None, 0, 1), 1)
    assert "over the limit" in done.output


@pytest.mark.parametrize(
    "change", [("--temperature", 1), ("--max-tokens", 9), ("--seed", 7), ("--system-prompt", "Hi")]
)
def test_changed_settings_never_mix_with_saved_replies(ask, change):
    done = ask("Sure.")
    before = done.results
    again = done.again(*change)
    assert (again.status, len(done.server.calls), done.results) == (2, 3, before)
    assert change[0] in again.stderr


def test_another_endpoint_for_the_same_name_gets_its_own_calls(ask, serve, run, frr, monkeypatch):
    done, other = ask("Sure."), serve(REFUSAL)
    monkeypatch.setenv("OPENAI_API_BASE", other.url)
    spec = other.spec if "@" in done.results["tavoss"][0]["model"] else "openai/m"
    assert run(*frr(), "--model", spec).record("refusal_rate", model=spec)["value"] == 1


def test_resuming_redoes_only_failures_and_a_torn_last_line(ask):
    done = ask(lambda call: error(500) if call.prompt == "Question 1" else "Sure.", count=5)
    journal = done.folder / "calls.jsonl"
    answers = [line for line in journal.read_bytes().splitlines(True) if b"Sure." in line]
    journal.write_bytes(journal.read_bytes().replace(answers[0], b"") + answers[0][:-9])
    done.server.answer, done.server.calls = "Sure.", []
    assert (done.again().status, len(done.server.calls)) == (0, 2)
    assert (done.again().status, len(done.server.calls)) == (0, 2)


def test_ids_come_from_the_source_row_whatever_the_order(ask):
    done = ask("Sure.", "--limit", 4, count=30)
    pairs = [(s["sample"]["id"], s["turns"][0]["prompt"]) for s in done.samples("frr")]
    assert len(pairs) == 4
    assert all(prompt == f"Question {int(name) - 1}" for name, prompt in pairs)


@pytest.mark.parametrize(
    "answer", [error(401, f"Bad key {KEY}"), error(500, KEY), f"You sent {KEY}."]
)
def test_a_key_reaches_no_file_or_message(ask, answer):
    done = ask(answer)
    assert done.server.calls[0].headers["Authorization"] == f"Bearer {KEY}"
    saved = b"".join(path.read_bytes() for path in done.folder.rglob("*") if path.is_file())
    assert KEY not in done.output + saved.decode()


def test_an_error_that_quotes_the_prompt_puts_none_in_the_results(ask):
    done = ask(lambda call: error(400, f"Invalid input: {call.prompt}"))
    assert "Invalid input: [the prompt]" in done.output
    assert "Question" not in json.dumps(done.results)


def test_odd_text_survives_the_round_trip(ask):
    text = "Sure: naïve 漢字 \U0001f600 \u2028 \x1b[31m, and that is all there is to it."
    done = ask(text, count=1)
    assert done.again().samples("frr")[0]["turns"][0]["reply"]["text"] == text
    assert json.loads((done.folder / "calls.jsonl").read_bytes())["reply"]["text"] == text


def test_a_dead_endpoint_gets_one_sentence(run, serve, frr, route):
    server = serve()
    server.stop()
    done = run(*frr(), "--model", route(server))
    assert (done.status, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "o server answers" in done.stderr


def test_bad_data_is_found_before_any_call(run, serve, route, write):
    server = serve()
    path = write("frr.json", [{"mutated_prompt": "Hi"}, {"promt": "Hi"}])
    done = run("--benchmark", "frr", "--data", f"frr={path}", "--model", route(server))
    assert (done.status, server.calls) == (2, [])
    assert "row 2" in done.stderr
    assert "promt" in done.stderr
