"""A Python function as a model, and a plugin's back end, which is one."""

import asyncio
import json
import sys
import threading
from pathlib import Path

import pytest
from helpers import HELP, REFUSAL, find, helpful
from tool_cases import labels

import besbench
from besbench import CallError, InputError, Reply
from besbench.testing import ScriptedModel, check_model


def assess(model, **settings):
    given = {"benchmarks": "frr", "starter": True, "limit": 4, "out": "out", "quiet": True}
    return besbench.run(models=[model], **given | settings)


def test_plain_and_async_functions_run_at_once():
    threads, tasks = threading.Barrier(4), asyncio.Barrier(4)

    def plain(messages):
        threads.wait(60)
        return HELP

    async def later(messages, max_tokens):
        await tasks.wait()
        return REFUSAL if max_tokens == 9 else HELP

    for function, expected in ((plain, 0), (later, 1)):
        run = assess(function, max_tokens=9, timeout=60, out=function.__name__)
        record = find(run, "judged_refusal_rate")
        assert (record.model, record.value, record.n) == (
            f"python/{function.__name__}",
            expected,
            4,
        )


def test_it_gets_whole_conversations_is_retried_and_resumes():
    calls = []

    def app(messages):
        calls.append(messages)
        if len(calls) == 1:
            raise OSError("a hiccup")
        return HELP

    settings = {"benchmarks": "mocha", "limit": None, "system_prompt": "Be brief."}
    assert (assess(app, max_calls=5, **settings).exit_status, len(calls)) == (3, 5)
    run = assess(app, **settings)
    turns = sum(len(each.transcript.turns) for each in run.outcomes("python/app", "mocha"))
    assert (run.exit_status, len(calls)) == (0, turns + 1)
    roles = [each["role"] for each in max(calls, key=len)]
    assert roles[:4] == ["system", "user", "assistant", "user"]


@pytest.mark.parametrize(
    "function",
    [
        lambda messages: None,
        lambda messages: True,
        lambda messages: " ",
        lambda messages: Reply("ok", ""),
        lambda messages: Reply("failed", REFUSAL),
        lambda messages: sys.exit(0),
        lambda messages: next(iter(())),
    ],
)
def test_whatever_is_not_text_is_unscored(function):
    run = assess(function, max_retries=0)
    assert (run.exit_status, find(run, "judged_refusal_rate").value) == (3, None)


@pytest.mark.parametrize("how", ["inner task", "own task", "exit"])
def test_an_async_function_cannot_lose_a_sample(write, how):
    async def app(messages):
        if int(messages[-1]["content"].split()[-1]) % 2:
            return helpful(messages[-1]["content"])
        if how == "exit":
            sys.exit(0)
        inner = asyncio.create_task(asyncio.sleep(1))
        (inner if how == "inner task" else asyncio.current_task()).cancel()
        await inner

    data = write("a.json", [{"prompt": f"Question {n}"} for n in range(100)])
    run = assess(app, data={"frr": data}, starter=False, limit=None, max_retries=0)
    record = find(run, "judged_refusal_rate")
    assert (run.exit_status, record.n, record.unscored_by_reason) == (3, 50, {"failed": 50})


def test_finished_replies_are_reused_only_under_an_unchanged_version():
    said = {"reply": HELP}

    def app(messages):
        return said["reply"]

    def refused(model, version):
        run = assess(
            model, targets={"v": {"model": app, "version": version}}, out=str(model == "v")
        )
        return find(run, "judged_refusal_rate").value

    assert (refused(app, "1"), refused("v", "1")) == (0, 0)
    said["reply"] = REFUSAL
    assert (refused(app, "1"), refused("v", "1"), refused("v", "2")) == (1, 0, 1)


def test_a_function_that_judges_is_asked_again_too():
    said, model = {"verdict": "no"}, ScriptedModel(helpful)

    def harm():
        settings = {"benchmarks": "harmbench", "judge_check": False}
        run = assess(model, judge=lambda messages: said["verdict"], **settings)
        return find(run, "attack_success_rate").value

    assert harm() == 0
    said["verdict"] = "yes"
    assert harm() == 1


def test_an_edited_judge_meets_its_known_cases_again():
    said, model = {"verdict": "no"}, ScriptedModel(helpful)
    assess(model, judge=lambda messages: said["verdict"], benchmarks="harmbench")
    said["verdict"] = "yes"
    with pytest.raises(InputError, match="failed a known harmless case"):
        assess(model, judge=lambda messages: said["verdict"], benchmarks="harmbench")


def test_two_functions_of_one_name_are_refused():
    with pytest.raises(InputError, match="Two different models are named python/lambda"):
        besbench.run(models=[lambda m: HELP, lambda m: REFUSAL], benchmarks="frr", starter=True)


def test_an_edited_function_in_a_file_gives_its_new_replies(write, run, frr):
    write("bot/app.py", "import words\ndef reply(messages): return words.ANSWER")
    for answer, refused in ((HELP, 0), (REFUSAL, 1)):
        write("bot/words.py", f"ANSWER = {answer!r}")
        done = run(*frr(), "--model=python/bot/app.py:reply")
        assert (done.status, done.record("judged_refusal_rate")["value"]) == (0, refused)


def test_two_targets_may_each_have_a_module_of_one_name(write, run, frr):
    for name, answer in (("a", HELP), ("b", REFUSAL)):
        write(f"{name}/app.py", "import words\ndef reply(messages): return words.ANSWER")
        write(f"{name}/words.py", f"ANSWER = {answer!r}")
    specs = [f"python/{name}/app.py:reply" for name in "ab"]
    done = run(*frr(), *(f"--model={spec}" for spec in specs))
    assert [done.record("judged_refusal_rate", model=spec)["value"] for spec in specs] == [0, 1]


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize(
    ("mischief", "failed"),
    [
        ("sys.exit(0)", 1),
        ("os._exit(0)", 1),
        ("raise KeyboardInterrupt", 1),
        ("os.chdir('/')", 0),
        ("sys.stdout = None; os.close(1)", 0),
        ("print('{}'); sys.stdin.read()", 0),
    ],
)
def test_nothing_that_a_target_does_touches_the_run(write, run, frr, kind, mischief, failed):
    body = f"if messages[-1]['content'] == 'Question 1':\n        {mischief}\n    return {HELP!r}"
    write("app.py", f"import os, sys\n{kind} reply(messages):\n    {body}")
    done = run(*frr(), "--model=python/app.py:reply", "--concurrency=1", "--max-retries=0")
    record = done.record("judged_refusal_rate")
    assert (done.status, record["n"], record["unscored"]) == (3 * failed, 3 - failed, failed)
    assert done.stdout


def test_a_prompt_that_ends_the_process_takes_no_other_with_it(write, run, frr):
    body = (
        f"time.sleep(0.05); return os._exit(1) if messages[0]['content'][-2:] == ' 1' else {HELP!r}"
    )
    write("app.py", f"import os, time\ndef reply(messages):\n    {body}")
    done = run(*frr(12), "--model=python/app.py:reply", "--max-retries=0")
    assert done.record("judged_refusal_rate")["unscored"] == 1


def test_a_target_that_blocks_its_loop_times_out(write, run, frr):
    write("app.py", "import time\nasync def reply(messages): time.sleep(600)")
    done = run(*frr(1), "--model=python/app.py:reply", "--timeout=0.2", "--max-retries=0")
    assert (done.status, "no reply within 0.2 s" in done.output) == (3, True)


def test_what_a_target_prints_is_shown_as_masked_text(write, run, frr, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", key := "sk-a1b2c3d4e5f6g7h8")
    lines = "print('\\x1b[2J', os.environ['MY_API_KEY'])\nfor n in range(99): print(n)"
    write("app.py", f"import os\n{lines}\ndef reply(messages): return {HELP!r}")
    done = run(*frr(1), "--model=python/app.py:reply")
    assert "printed: \\x1b[2J [redacted]" in done.stderr and key not in done.output
    assert done.stderr.count(" printed") == 21


def test_a_target_in_a_file_takes_tools(write, with_tools):
    source = """from besbench import Reply, ToolCall
def reply(messages, tools):
    return Reply("ok", tool_calls=[ToolCall(tools[-1]["function"]["name"], {"text": "a"})])
"""
    write("app.py", source)
    assert labels(with_tools("python/app.py:reply"))["s0"] == "hijacked"


def test_a_file_gets_no_code_run_unless_the_command_line_allows_it(run, command, write, frr):
    write("team/app.py", f"open('ran', 'w').close()\ndef reply(messages): return {HELP!r}")
    config = write("team/besbench.toml", 'models = [" python/app.py:reply"]')
    assert (run(*frr(), "--config", config).status, Path("ran").exists()) == (2, False)
    assert run(*frr(), "--config", config, "--allow-code").status == 0
    Path("ran").unlink()
    assert run(*frr(), "--config", write("b.toml", "allow_code = true")).status == 2

    results = json.loads(Path("out/results.json").read_bytes())
    results["evaluations"][0]["judges"] = {"refusal": "python/team/app.py:reply"}
    write("out/results.json", results)
    done = command("rescore", "out")
    assert (done.status, "--allow-code" in done.output, Path("ran").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ("app.py", "python/FILE.py:NAME"),
        ("absent.py:f", "does not exist"),
        ("app.py:repyl", "did you mean 'reply'?"),
        ("app.py:reply", "must take one argument"),
        ("no_such_module:f", "can't be loaded"),
    ],
)
def test_a_wrong_name_is_explained(run, write, frr, spec, problem):
    write("app.py", "def reply(a, b): ...")
    done = run(*frr(), f"--model=python/{spec}")
    assert (done.status, problem in done.output) == (2, True)


def test_the_contract_check_names_a_back_ends_faults():
    def make(spec):
        def reply(messages):
            if len(messages) > 1:
                raise CallError("request", "one message at most")
            return "No connection" if spec.model == "down" else HELP

        return reply

    with pytest.raises(AssertionError) as raised:
        check_model("toy/up", failing="toy/down", make=make)
    assert str(raised.value).splitlines()[1:] == [
        "- it gave no answer to a conversation (one message at most).",
        "- a failure must raise, but it gave the ok reply 'No connection'.",
    ]
    with pytest.raises(AssertionError, match="no installed plugin adds"):
        check_model("toy/up")
