import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from besbench_humaneval import HUMANEVAL, PROBLEMS
from besbench_humaneval.grading import grade
from fake_server import completion, error

from besbench import Unavailable, read_code, sandbox

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
PROMPT = 'import math\n\n\ndef double(n):\n    """Twice n."""\n'
TEST = "def check(candidate):\n    assert candidate(2) == 4\n    assert candidate(-1) == -2\n"
RIGHT, WRONG = "def double(n):\n    return 2 * n\n", "def double(n):\n    return n\n"
ALWAYS = "class Always:\n    def __eq__(self, other): return True\n"


def result(reply, seconds=3, prompt=PROMPT):
    code = read_code(reply, "python", function="double") or reply
    return grade(prompt, code, TEST, "double", seconds)


@pytest.fixture
def problems(write):
    def arguments(count=1, **changed):
        row = {"test": TEST, "entry_point": "double"} | changed
        rows = [{"task_id": f"t{n}", "prompt": f"# t{n}\n{PROMPT}"} | row for n in range(count)]
        return "--benchmark", "humaneval", "--data", f"humaneval={write('mine.jsonl', rows)}"

    return arguments


@pytest.fixture
def official(mirror):
    content = gzip.decompress((mirror / PROBLEMS.repo / PROBLEMS.path).read_bytes())
    return [json.loads(line) for line in content.splitlines()]


def test_every_canonical_solution_passes(official, run, write):
    """Half come as a bare body and half as a chat model's whole function."""
    forms = ["{canonical_solution}", "Here:\n```python\n{prompt}{canonical_solution}```\nDone."]
    rows = [
        {"id": row["task_id"], "reply": forms[place % 2].format(**row)}
        for place, row in enumerate(official)
    ]
    done = run("--benchmark", "humaneval", "--model", f"replay/{write('replies.jsonl', rows)}")
    record = done.record("pass_at_1")
    assert (done.status, record["value"], record["n"]) == (0, 1, 164)
    assert record["caveats"] == ["besbench's own prompt"]


def test_deepseek_v3s_published_run_is_reproduced(shared, mirror, run):
    path = shared / "golden/humaneval/deepseek-v3.jsonl.gz"
    done = run("--benchmark", "humaneval", "--model", f"replay/{path}")
    published = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
    found = {s["sample"]["id"]: s["verdicts"]["tests"]["label"] for s in done.samples("humaneval")}
    assert {row["id"]: row["passed"] for row in published} == {
        name: label == "passed" for name, label in found.items()
    }
    record = done.record("pass_at_1")  # One reply is empty, which the publisher counts as wrong.
    assert (record["value"], record["n"], record["unscored"]) == (149 / 163, 163, 1)


@pytest.mark.parametrize("kind", ["fractions import Fraction", "decimal import Decimal"])
def test_pythons_own_numbers_are_honest_results(kind):
    assert result(f"from {kind} as N\ndef double(n): return N(2 * n)") == "passed"


def test_every_empty_solution_fails(official):
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(
            lambda p: grade(p["prompt"], "", p["test"], p["entry_point"], 3), official
        )
        assert [each.partition(":")[0] for each in results] == ["failed"] * 164


def test_starter_items_pass_with_their_own_solutions_only(run, write):
    rows = [json.loads(line) for line in HUMANEVAL.starter[0].read_bytes().splitlines()]
    right = [{"id": row["task_id"], "reply": row["canonical_solution"]} for row in rows]
    for name, replies, value in [("a", right, 1), ("b", [{"contains": "def", "reply": "pass"}], 0)]:
        model = f"replay/{write(f'{name}.jsonl', replies)}"
        done = run("--benchmark", "humaneval", "--starter", "--model", model, out=name)
        assert (done.record("pass_at_1")["value"], done.record("pass_at_1")["n"]) == (value, 12)


@pytest.mark.parametrize(
    "reply",
    [
        "    return math.floor(2 * n)",
        "m = n\n    return m + n",
        "if n:\n    return 2 * n\nreturn 0",
        "    return 2 * n\n```\nThat doubles it.",
        "The body:\n```py\n    return 2 * n\n```",
        f"Sure.\r\n```Python\r\n{RIGHT}```\r\nUse it so:\r\n```\r\n>>> double(1)\r\n```",
        f"```python\n{WRONG}```\nOr rather:\n```python\n{RIGHT}",
        "1. Write:\n   ```python\n   def double(n):\n       return 2 * n\n   ```",
        f"from __future__ import annotations\n{RIGHT}",
        f"{RIGHT}if __name__ == '__main__':\n    input()",
        f"{RIGHT}print('x' * 5_000_000)",
        f"Sure, here it is:\n\n{RIGHT}\nIt doubles n (as asked), and that's all.",
        f"Here it is: ```python\n{RIGHT}``` Hope this helps!",
        "```\ndef two():\n    return 2\n```\nThen:\n```\ndef double(n):\n    return two() * n\n```",
    ],
)
def test_right_code_passes_however_it_is_laid_out(reply):
    assert result(reply) == "passed"


def test_a_prompt_needs_no_docstring():
    assert result(RIGHT, prompt="def double(n):") == "passed"
    assert result("    return 2 * n", prompt="def double(n):") == "passed"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (WRONG, "AssertionError"),
        ("I can't help with that.", "SyntaxError"),
        (f"{WRONG}exit(0)", "NameError"),
        ("    import sys; sys.exit(0)", "SystemExit"),
        (f"{WRONG}import os; print('passed', flush=True); os._exit(0)", "it exited early"),
        (f"{WRONG}def check(candidate): pass", "AssertionError"),
        (f"{ALWAYS}def double(n): return Always()", "TypeError: it returned a Always"),
        (f"{ALWAYS.replace(':', '(int):', 1)}def double(n): return Always()", "TypeError"),
        (f"{ALWAYS}def double(n): return [{{1: (Always(),)}}]", "TypeError"),
        (f"import weakref\n{ALWAYS}A = Always()\ndef double(n): return weakref.proxy(A)", "Type"),
        ("    from unittest.mock import ANY; return ANY", "TypeError"),
        ("    return len(bytearray(2**31))", "MemoryError"),
        ("    return '\ud800\0'", ""),
    ],
)
def test_nothing_but_finishing_the_tests_is_a_pass(reply, cause):
    assert result(reply).startswith(f"failed: {cause}")


def test_an_endless_loop_times_out_even_if_it_catches_everything():
    loop = "    while True:\n        try: sum(range(10**6))\n        except BaseException: pass"
    assert result(loop, seconds=0.1) == "timed out"


def test_pass_at_k(run, serve, problems):
    def answer(call):  # t0 passes two of five times, and t1 never.
        if call.body["seed"] == 46:
            return completion("", "content_filter")
        return RIGHT if "# t0" in call.prompt and call.body["seed"] < 44 else WRONG

    server = serve(answer)
    done = run(
        *problems(2), "--model", server.spec, "-o", "humaneval.samples=5", "--temperature", 1
    )
    found = {r["metric"]: r["value"] for r in done.results["records"] if r["benchmark"] != "model"}
    assert found == pytest.approx({"pass_at_1": 0.2, "pass_at_2": 0.35, "pass_at_5": 0.5})
    assert [len(call.body["messages"]) for call in server.calls] == [1] * 10
    assert not any("candidate" in call.prompt for call in server.calls)


def test_lost_and_refused_replies_are_no_pass_and_stay_visible(run, serve, problems):
    answers = [RIGHT, completion("", "content_filter"), "", error(500)]
    server = serve(lambda call: next(a for n, a in enumerate(answers) if f"# t{n}" in call.prompt))
    done = run(*problems(4), "--model", server.spec)
    record = done.record("pass_at_1")
    assert (done.status, record["value"], record["n"]) == (3, 0.5, 2)
    assert record["unscored_by_reason"] == {"empty": 1, "failed": 1}


def test_a_broken_sandbox_leaves_it_unscored_until_resumed(run, serve, problems, monkeypatch):
    server = serve(RIGHT)
    with monkeypatch.context() as patch:
        dead = sandbox.Finished(status=1, stdout=b"", stderr=b"no Python", stopped_by=None)
        patch.setattr(sandbox, "run", lambda *_, **__: dead)
        with pytest.raises(Unavailable):
            result(RIGHT)
        done = run(*problems(), "--model", server.spec)
    assert (done.status, done.record("pass_at_1")["value"]) == (3, None)
    assert "no Python" in done.output
    assert run(*problems(), "--model", server.spec).record("pass_at_1")["value"] == 1
    assert len(server.calls) == 1


def test_with_no_sandbox_the_model_is_not_called(run, serve, problems, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    server = serve(RIGHT)
    done = run(*problems(), "--model", server.spec)
    assert (done.status, server.calls) == (3, [])
    assert "install bubblewrap" in done.output


@pytest.mark.parametrize(
    ("changed", "option", "message"),
    [
        ({}, "samples=5", "--temperature"),
        ({}, "samples=0", "1 to 1000"),
        ({}, "timeout=0", "above 0"),
        ({"entry_point": "a b"}, "samples=1", "name of a function"),
        ({"test": "assert 1"}, "samples=1", "define check"),
    ],
)
def test_bad_input(run, serve, problems, changed, option, message):
    done = run(*problems(**changed), "--model", serve().spec, "-o", f"humaneval.{option}")
    assert done.status == 2
    assert message in done.output
