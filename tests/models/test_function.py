"""A Python function as a model, and a plugin's back end, which is one."""

import asyncio
import json
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
from helpers import HELP, REFUSAL, find

import besbench
from besbench import CallError, InputError, Reply
from besbench.models.code_digest import CodeDigest
from besbench.testing import check_model

SCRIPTS_END = "import besbench.models.code_digest as c; print(c.CodeDigest(reply, True).value)"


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


def test_a_changed_value_is_another_function_unless_a_version_says_otherwise():
    settings = {"reply": HELP}

    def app(messages):
        return settings["reply"]

    versioned = {"targets": {"v": {"model": app, "version": "1"}}}
    assess(app)
    assess("v", **versioned)
    settings["reply"] = REFUSAL
    with pytest.raises(InputError, match="another function or template"):
        assess(app)
    assert assess("v", **versioned).results.evaluations[-1].usage["model"].reused == 4


def test_two_functions_of_one_name_are_refused():
    with pytest.raises(InputError, match="Two different models are named python/lambda"):
        besbench.run(models=[lambda m: HELP, lambda m: REFUSAL], benchmarks="frr", starter=True)


def test_what_a_function_is_made_of_is_in_its_digest():
    class Bot:
        def __init__(self, text):
            self.text = text

        def __call__(self, messages):
            return self.text

    def said(text, messages):
        return text

    makers = Bot, lambda text: Bot(text).__call__, lambda text: partial(said, text)
    for make in (*makers, lambda text: lambda messages, default=text: default):
        first, same, other = (CodeDigest(make(text), True).value for text in "aab")
        assert first == same != other


@pytest.mark.parametrize("imports", ["import words\n", ""], ids=["at the top", "during a call"])
def test_a_function_in_a_file_resumes_until_its_code_changes(write, frr, imports):
    source = f"""{imports}
def reply(messages):
    {"" if imports else "import words"}
    with open("calls.txt", "a") as log:
        log.write("x")
    return words.answer() if messages[-1]["role"] in {{"user", "tool", "other"}} else ""
"""
    write("bot/words.py", f"def answer(): return {HELP!r}")

    def run():
        arguments = "run", *frr(), "--out=out", "--model=python/bot/app.py:reply"
        done = subprocess.run([sys.executable, "-Bm", "besbench", *arguments], capture_output=True)
        return done.returncode, len(Path("calls.txt").read_bytes())

    for text in (source, f"# Only a comment is new.\n{source}"):
        write("bot/app.py", text)
        assert run() == (0, 3)
    write("bot/words.py", f"def answer(): return {REFUSAL!r}")
    assert run() == (2, 3)


@pytest.mark.parametrize(
    "source",
    [
        "from chain import words\ndef reply(messages): return words.substitute()",
        "from chain import words\nreply = words.substitute",
        "def reply(messages):\n    from pkg import bot\n    return bot.words.substitute()",
        "import importlib\ndef reply(m): return importlib.import_module('pkg.bot').words.template",
    ],
)
def test_an_edit_is_seen_through_any_chain_of_imports(write, source):
    write("app.py", source)
    write("chain.py", "from pkg.bot import words")
    write("pkg/bot.py", "from .inner import words")
    write("pkg/inner.py", "import string\nfrom . import TEXT\nwords = string.Template(TEXT)")

    def run(text):
        write("pkg/__init__.py", f"TEXT = {text!r}")
        code = "from besbench.models.specs import create_backend as c; "
        code += "print(c('python/app.py:reply').recipe_digest)"
        write("script.py", f"{source}\n{SCRIPTS_END}")
        ways = [["-c", code], ["script.py"]][: 1 + ("def reply" in source)]
        return [subprocess.check_output([sys.executable, "-B", *way]) for way in ways]

    for first, same, other in zip(run(HELP), run(HELP), run(REFUSAL), strict=True):
        assert first == same != other


def test_a_script_may_change_its_settings_but_not_what_its_function_uses(write):
    script = """import besbench, string
text = {!r}
words = string.Template(text)
def reply(messages): return words.substitute()
run = besbench.run(models=reply, benchmarks="frr", starter=True, limit={}, out="out")
print(run.results.evaluations[0].usage["model"].reused)
"""

    def run(text, limit):
        path = write("script.py", script.format(text, limit))
        return subprocess.run([sys.executable, path], capture_output=True, text=True)

    assert [run(HELP, limit).stdout for limit in (2, 3)] == ["0\n", "2\n"]
    assert "python/reply has changed" in run(REFUSAL, 3).stderr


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
