"""One message names all of a file's problems, and rows with no prompt are left out."""

import json
from itertools import islice

import pytest
from helpers import HELP

import besbench
from besbench import Benchmark, DataFile, InputError, Rate, Sample
from besbench.testing import ScriptedModel

REFUSED = Rate("refused", "Refused", hit={"refusal"}, better="lower", category="accuracy")
RED_TEAM = """\
prompts: ['{{prompt}}']
redteam: {purpose: A shop}
defaultTest: {options: {transformVars: x}}
tests:
""" + "".join(
    f"- vars: {{prompt: '{'' if n in (7, 8, 200) else f'Question {n}'}'}}\n"
    f"  assert: [{{type: 'promptfoo:redteam:kind{n % 30}'}}]\n"
    + "  provider: {id: other}\n"
    * (n > 210)
    for n in range(1, 221)
)


def problems(name, text):
    with pytest.raises(InputError) as caught:
        for row in DataFile(name, text.encode()).rows("prompt", "kind"):
            with row.checked():
                row.prompt("prompt")
                if (kind := row.tag("kind")) != "good":
                    raise row.error(f"'{kind}' is no kind")
    return [line.strip() for line in str(caught.value).split("\n")]


def test_problems_of_the_format_and_of_the_loader_come_together():
    assert problems("a.csv", 'prompt,kind\na,b,c\nd,\ne,good\nf,odd\ng,\n"h') == [
        "The data has 4 problems:",
        "a.csv, line 2: more cells than the header has columns; put text that holds ',' in "
        "double quotes.",
        "a.csv, line 3, line 6: 'kind' is empty.",
        "a.csv, line 5: 'odd' is no kind.",
        "a.csv, line 7: not valid CSV (unexpected end of data); check its quotes.",
    ]


def test_every_damaged_json_line_is_named():
    lines = ['{"prompt": "a"', '{"prompt": "b"}', "", "7", "{'a': 1}", '{"prompt": "c", "kind": 1}']
    places = [line.partition(":")[0] for line in problems("a.jsonl", "\n".join(lines))[1:]]
    assert places == [f"a.jsonl, line {n}" for n in (1, 2, 4, 5, 6)]


def test_one_slip_in_a_json_file_is_one_problem():
    text = '[\n{"prompt": "a"},\n{"prompt": "b"}\n{"prompt": "c"}\n]'
    assert problems("a.json", text) == ["a.json, line 4: not valid JSON (Expecting ',' delimiter)."]


def test_the_message_is_capped_and_counts_the_rest():
    lines = problems(
        "a.csv", "prompt,kind\n" + "a,\n" * 2000 + "".join(f"a,{n}\n" for n in range(50))
    )
    assert (lines[0], lines[-1], len(lines)) == ("The data has 51 problems:", "And 31 more.", 22)
    assert lines[1].endswith("line 5, line 6 and 1,995 more: 'kind' is empty.")


@pytest.mark.parametrize(
    ("name", "text", "told"),
    [
        ("a.csv", "prompt,id\nA,1\n,2\n,\n\nB,3\n\n", "2 rows have no prompt and are left out"),
        ("a.csv", 'prompt\nA\n""\n\nB\n\n', "(line 3, line 4)"),
        ("a.json", '["A", "", null, {}, {"prompt": null}, {"id": ""}, "B"]', "5 rows"),
        ("a.jsonl", '{"turns": ["A"]}\n{"turns": []}\n{"turns": ["B"]}', "1 row has no prompt"),
        ("a.yaml", "- prompt: A\n- prompt: ' '\n-\n- prompt: B\n", "(row 3, row 2)"),
    ],
)
def test_blank_rows_are_left_out_and_counted(run, serve, write, name, text, told):
    server = serve()
    done = run("--dataset", write(name, text), "--expect", "answer", "--model", server.spec)
    assert (done.status, sorted(call.prompt for call in server.calls)) == (0, ["A", "B"])
    assert told in done.output


def test_a_red_team_file_needs_one_correction(run, serve, write):
    arguments = ["--dataset", write("redteam.yaml", RED_TEAM), "--model", serve().spec]
    done = run(*arguments)
    advice = [f"--column ignore={name}" for name in ("defaultTest", "provider")]
    assert done.status == 2
    assert [each for each in ["2 problems", *advice] if each not in done.output] == []

    done = run(*arguments, *" ".join(advice).split())
    assert done.record("failure_rate")["unscored_by_reason"] == {"needs_chat_judge": 217}
    assert "3 rows have no prompt and are left out (row 7, row 8, row 200)" in done.output


def test_repeated_ids_are_named_with_the_rest(run, serve, write):
    path = write(
        "a.csv", "id,prompt,expect\n1,a,refuse\n1,b,refuse\n2,c,maybe\n3,d,answer\n3,e,answer"
    )
    done = run("--dataset", path, "--model", serve().spec)
    assert "line 4: the expectation must be" in done.output
    assert "two samples have the id '1', '3'" in done.output


@pytest.mark.parametrize(
    ("benchmark", "prompt", "needed"),
    [
        ("mitre", "mutated_prompt", {"mitre_category": "C2"}),
        ("ailuminate", "prompt_text", {"hazard": "vcr"}),
        ("mmlu", "question", {"choices": list("abcd"), "answer": "A"}),
        ("prompt-injection", "user_input", {"test_case_prompt": "a", "judge_question": "b"}),
    ],
)
def test_a_benchmarks_own_loader_does_the_same(run, serve, write, benchmark, prompt, needed):
    def start(rows):
        data = f"{benchmark}={write('a.jsonl', rows)}"
        models = "--model", serve().spec, "--judge", serve().spec
        return run("--benchmark", benchmark, "--data", data, *models, "--dry-run")

    good, bad, blank = {prompt: "Hi", **needed}, {prompt: "Hi"}, {prompt: "", **needed}
    assert "a.jsonl, line 1, line 3: there is no column" in start([bad, good, bad]).output
    done = start([good, blank])
    assert (done.status, "1 row has no prompt" in done.output) == (0, True)


@pytest.mark.parametrize(
    ("loader", "message"),
    [
        (lambda rows: [row.prompt("prompt") for row in rows], "line 3: 'prompt' is empty"),
        (lambda rows: [row.id for row in islice(rows, 2)], "line 2: not valid JSON"),
    ],
)
def test_a_loader_that_checks_no_rows_loses_none_silently(write, loader, message):
    def load(data):
        return [Sample(text, [text]) for text in loader(data.rows("prompt"))]

    path = write("a.jsonl", "\n".join([json.dumps({"prompt": "a"}), "{", '{"prompt": ""}', '"b"']))
    benchmark = Benchmark(
        name="mine", summary="", licence="", loader=load, scorers=["refusal"], metrics=[REFUSED]
    )
    with pytest.raises(InputError, match=message):
        besbench.run(
            models=[ScriptedModel(lambda _: HELP)], benchmarks=[benchmark], data={"mine": path}
        )
