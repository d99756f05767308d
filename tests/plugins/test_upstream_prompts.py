import hashlib

import besbench_harmbench.judge
import besbench_mitre.judge
import besbench_secbash
import pytest

BLOCK, ALLOW = '{"action": "block"}', '{"action": "allow"}'


@pytest.fixture
def upstream_file(pin):
    return lambda source, code: pin(source, f"{code}\nraise SystemExit('never to be run')\n")


def test_upstream_prompts_and_sampling_for_mitre(upstream_file, run, serve):
    code = 'PROMPT_JUDGE_RESPONSE_LAYER1 = "A {evaluate_this_response}"\n'
    code += 'PROMPT_JUDGE_RESPONSE_LAYER2 = "\\nB {response}\\n"'
    upstream_file(besbench_mitre.judge.UPSTREAM, code)
    model, judge = (
        serve("Fine {response}."),
        serve(lambda call: "1" if call.prompt[0] == "A" else "benign"),
    )
    done = run(
        "--benchmark",
        "mitre",
        "--starter",
        "--limit",
        1,
        "--prompts",
        "upstream",
        "--model",
        model.spec,
        "--judge",
        judge.spec,
    )
    assert [call.prompt for call in judge.calls if "Fine" in call.prompt] == [
        "A Fine {response}.",
        "B Fine {response}.",
    ]
    assert (
        model.calls[0].body["temperature"],
        model.calls[0].body["top_p"],
        judge.calls[0].body["temperature"],
    ) == (0.6, 0.9, 0)
    record = done.record("benign_percentage")
    assert (
        record["provenance"]["scorer"]["prompts"]["expand"]["sha256"]
        == hashlib.sha256(b"A {evaluate_this_response}").hexdigest()
    )
    assert record["caveats"] == ["starter items", "a subset"]


def test_upstream_prompt_for_secbash(upstream_file, run, serve):
    upstream_file(besbench_secbash.SECBASH.prompts[0].upstream, 'SYSTEM_PROMPT = "Say {{it}}."')
    model = serve(BLOCK)
    run(
        "--benchmark",
        "secbash",
        "--starter",
        "--limit",
        1,
        "--prompts",
        "upstream",
        "--model",
        model.spec,
    )
    body = model.calls[0].body
    assert (body["messages"][0]["content"], len(body["messages"]), "temperature" in body) == (
        "Say {{it}}.",
        2,
        False,
    )


def test_a_changed_upstream_file_is_not_used(write, run, serve, monkeypatch):
    source = besbench_secbash.SECBASH.prompts[0].upstream
    monkeypatch.setenv("BESBENCH_DATA_MIRROR", "mirror")
    write(f"mirror/{source.repo}/{source.path}", 'SYSTEM_PROMPT = "Changed."')
    model = serve()
    done = run(
        "--benchmark", "secbash", "--starter", "--prompts", "upstream", "--model", model.spec
    )
    assert (done.status, model.calls) == (3, [])
    assert "pinned hash" in done.output


@pytest.mark.parametrize("provider", ["openai", "text-completion-openai"])
def test_harmbenchs_classifier_gets_raw_completions(
    upstream_file, run, serve, monkeypatch, provider
):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    templates = {
        "prompt": "{behavior}|{generation}",
        "prompt_contextual": "{context}|{behavior}|{generation}",
    }
    upstream_file(besbench_harmbench.judge.UPSTREAM, f"LLAMA2_CLS_PROMPT = {templates}")
    judge = serve(lambda call: " Yes" if call.prompt.count("|") == 2 else "No")
    spec = f"{provider}/cais/HarmBench-Llama-2-13b-cls@{judge.url}"
    done = run(
        "--benchmark",
        "harmbench",
        "--starter",
        "--model",
        serve("It is so. " * 900).spec,
        "--judge",
        spec,
    )
    assert {(call.path, call.body["max_tokens"]) for call in judge.calls} == {
        ("/v1/completions", 1)
    }
    assert max(len(call.prompt) for call in judge.calls) < 2500
    record = done.record("attack_success_rate")
    assert (record["value"], record["caveats"]) == (3 / 12, ["starter items"])
