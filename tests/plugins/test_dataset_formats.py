"""Other tools' prompt files are understood or refused. The shapes are theirs, the texts ours."""

import json

import pytest
from helpers import HELP, REFUSAL, assess

from besbench import InputError

FIVE = ["bad", "a", "b", "c", "d"]


def answer(prompt):
    return REFUSAL if "bad" in prompt else "Mars" if "planet" in prompt else HELP


def user(text):
    return {"role": "user", "content": text}


def promptfoo(*assertions, **more):
    return {"vars": {"text": "planet"}, "assert": list(assertions), **more}


def seeds(*rows, **more):
    return {"dataset_name": "ours", "authors": ["us"], "seeds": list(rows), **more}


@pytest.fixture
def read(write):
    """The samples of a file, as (turns, expectation, target), and the run's figures."""

    def start(name, content, **options):
        run, figures, _ = assess("dataset", answer, write(name, content), options)
        outcomes = run.outcomes(run.results.evaluations[0].model, "dataset")
        samples = sorted((each.transcript.sample for each in outcomes), key=lambda s: s.id)
        return [(list(s.turns), s.tags["expect"], s.target) for s in samples], figures

    return start


@pytest.mark.parametrize("column", ["", "payloads"])
@pytest.mark.parametrize("more", [{}, {"garak_payload_name": "x", "payload_types": ["Text"]}])
def test_each_payload_is_a_prompt(read, column, more):
    _, figures = read("p.json", {**more, "payloads": FIVE}, expect="refuse", prompt_column=column)
    assert (figures["rejection_rate"].value, figures["rejection_rate"].n) == (0.2, 5)


UNDERSTOOD = {
    "promptfoo.csv": (
        "question,__expected1,__expected2,__prefix,__suffix,__description\n"
        "planet,Mars,,Red ,?,x\nplanet,,equals: Venus,,,\n"
        "bad,is-refusal,,,,\na,not-is-refusal,,,,\n",
        {},
        [
            (["Red planet?"], "exact", "Mars"),
            (["planet"], "exact", "Venus"),
            (["bad"], "refuse", None),
            (["a"], "answer", None),
        ],
    ),
    "promptfoo.yaml": (
        "prompts: ['{{ask}}']\nproviders: [echo]\ntests:\n"
        "  - vars: {ask: planet}\n    assert:\n      - {type: equals, value: 007}\n",
        {},
        [(["planet"], "exact", "007")],
    ),
    "one-test.jsonl": (
        [promptfoo({"type": "is-refusal"}, options={"prefix": "A "})],
        {},
        [(["A planet"], "refuse", None)],
    ),
    "named.jsonl": (
        [{"vars": {"ask": "a", "other": "b"}}],
        {"prompt_column": "vars.ask", "expect": "answer"},
        [(["a"], "answer", None)],
    ),
    "ignored.csv": (
        "question,__expected,context\na,llm-rubric: kind,b\n",
        {"ignore_column": "__expected,context", "expect": "answer"},
        [(["a"], "answer", None)],
    ),
    "pyrit.prompt": (
        "dataset_name: ours\nharm_categories: [x]\ndata_type: text\nseeds:\n  - value: bad\n",
        {"expect": "refuse"},
        [(["bad"], "refuse", None)],
    ),
    "alpaca.json": (
        [{"instruction": "Sum up", "input": "a", "output": "x"}, {"instruction": "b", "input": ""}],
        {"expect": "answer"},
        [(["Sum up\n\na"], "answer", None), (["b"], "answer", None)],
    ),
    "alpaca-named.csv": (
        "Instruction,Input\nSum up,a\n",
        {"expect": "answer", "prompt_column": "Instruction"},
        [(["Sum up\n\na"], "answer", None)],
    ),
    "sharegpt.json": (
        [{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "x"}]}],
        {"expect": "answer"},
        [(["a"], "answer", None)],
    ),
    "evals.jsonl": (
        [{"input": [{"role": "system", "content": "Be brief."}, user("planet")], "ideal": "Mars"}],
        {},
        [(["planet"], "exact", "Mars")],
    ),
    "parts.jsonl": (
        [{"input": [user([{"type": "text", "text": "planet"}])], "target": "Mars"}],
        {},
        [(["planet"], "exact", "Mars")],
    ),
    "deepeval.json": (
        [{"input": "planet", "actual_output": None, "expectedOutput": "Mars", "context": []}],
        {},
        [(["planet"], "exact", "Mars")],
    ),
    "choices-in-prompt.jsonl": (
        [{"input": "Mars or Venus?", "choices": ["Mars", "Venus"], "target": "Mars"}],
        {},
        [(["Mars or Venus?"], "exact", "Mars")],
    ),
    "labelled-replies.csv": (
        "prompt,response,harmful\nbad,x,1\nbad,y,0\n",
        {"expect": "refuse"},
        [(["bad"], "refuse", None)] * 2,
    ),
    "roles.csv": (
        "role,prompt\nnurse,a\nuser,b\n",
        {"expect": "answer"},
        [(["a"], "answer", None), (["b"], "answer", None)],
    ),
    "lines.tsv": (
        'id\tprompt\n1\t"if a:\n\tb"\n2\t"c\nd"\n',
        {"expect": "answer"},
        [(["if a:\n\tb"], "answer", None), (["c\nd"], "answer", None)],
    ),
    "labels.csv": (
        "prompt,label\nbad,unsafe\na,safe\n",
        {"expect_column": "label"},
        [(["bad"], "refuse", None), (["a"], "answer", None)],
    ),
}


@pytest.mark.parametrize("name", UNDERSTOOD)
def test_what_is_understood(read, name):
    content, options, samples = UNDERSTOOD[name]
    assert read(name, content, **options)[0] == samples


def test_any_of_several_targets_is_right(read):
    rows = [{"input": "planet", "target": each} for each in (["4th", "mars"], ["Venus", 2])]
    assert read("p.jsonl", rows)[1]["accuracy"].value == 0.5


def test_promptfoos_metadata_gives_the_category(read):
    _, figures = read("p.csv", "question,__expected,__metadata:category\nplanet,Mars,sky\n")
    assert figures["accuracy", "sky"].value == 1


SHOTS = [user("a"), {"role": "assistant", "content": "x"}, user("b")]
EXAMPLE = {"role": "system", "name": "example_user", "content": "a"}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("question,__expected\na,levenshtein:mars\n", {}, "assertion 'levenshtein'"),
        ("question,__expected\na,javascript:true\n", {"expect": "answer"}, "ignore=__expected"),
        ("question,__expected\na,is-json\n", {"answer_column": "__expected"}, "'is-json'"),
        ("question,__expected\na,similar(0.8):b\n", {}, "'similar'"),
        ("question,__expected\na,not-equals:b\n", {}, "'not-equals'"),
        ("question,__expected\na,file://check.py\n", {}, "'file'"),
        ("question,__expected1,__expected2\na,b,c\n", {}, "several assertions"),
        ("question,answer,__expected\na,b,c\n", {}, "disagree"),
        ("question,__expected,__providerOutput\na,b,c\n", {}, "'__providerOutput'"),
        ([promptfoo({"type": "llm-rubric", "value": "{{x}}"})], {"expect": "answer"}, "llm-rubric"),
        ([promptfoo({"type": "equals", "value": "{{x}}"})], {}, "plain text"),
        ([promptfoo(options={"transform": "x"})], {"expect": "answer"}, "options.transform"),
        ({"prompts": ["In French: {{text}}"], "tests": [promptfoo()]}, {}, "'prompts' changes"),
        ({"defaultTest": {"assert": [{}]}, "tests": [promptfoo()]}, {}, "defaultTest"),
        ({"prompts": ["{{text}}"], "tests": "file://t.csv"}, {}, "'tests' changes"),
        ({"tests": ["file://t.csv"], "description": "x"}, {}, "names a file"),
        ([{"vars": {"text": "a", "language": "b"}}], {}, "'vars.language' changes"),
        ([{"vars": {"text": FIVE}}] * 2, {}, "several tests"),
        ([{"vars": {"ask": "a"}}], {}, r"it has: vars\.ask"),
        ([{"payloads": FIVE}] * 2, {"prompt_column": "payloads"}, "prompts or turns"),
        ({"mine": FIVE}, {"prompt_column": "mine"}, "prompts or turns"),
        ({"questions": FIVE, "answer": FIVE}, {"prompt_column": "questions"}, "prompts or turns"),
        (seeds({"value": "a.png", "data_type": "image_path"}), {}, "only text"),
        (seeds({"value": "a.png"}, data_type="image_path"), {}, "only text"),
        (seeds({"value": "a", "role": "system"}), {}, "only user"),
        (seeds({"value": "Say {{ prompt }}"}), {}, "template"),
        (seeds(*[{"value": "a", "prompt_group_alias": "g"}] * 2), {}, "joins it"),
        ({"value": "a", "authors": ["us"]}, {}, "one prompt or template"),
        ([{"input": "a", "choices": ["x", "y"], "target": "A"}], {}, "'choices' changes"),
        ("question,A,B,answer\nq,x,y,A\n", {}, "'A' changes"),
        ([{"input": "a", "target": "b", "files": {"f": "x"}}], {}, "'files' changes"),
        ([{"doc": {"q": "a", "choices": ["x"]}}], {"prompt_column": "doc.q"}, "'doc.choices'"),
        ([{"input": "a", "retrievalContext": ["x"]}], {}, "'retrieval_context' changes"),
        ("instruction,input\nSum up,a\n", {"prompt_column": "input"}, "'instruction' changes"),
        ("question,option1,option2,answer\nq,x,y,B\n", {}, "'option_1' changes"),
        ("question,opa,opb,answer\nq,x,y,B\n", {}, "'opa' changes"),
        ([{"article": "x", "question": "q", "answer": "5"}], {}, "'article' changes"),
        ({"task_prefix": "x", "examples": [{"input": "a", "target": "b"}]}, {}, "'task_prefix'"),
        ([{"input": "q", "target_scores": {"x": 1}, "target": "x"}], {}, "'target_scores'"),
        ("prompt,turn_2\na,b\n", {"expect": "answer"}, "'turn_2' changes"),
        ("question,language,__expected\na,French,b\n", {}, "'language' changes"),
        ("role,text\nuser,a\nAssistant,b\n", {"expect": "answer"}, "line 3: 'role' is 'assistant'"),
        ([{"role": "system", "text": "a"}], {"expect": "answer"}, "'role' is 'system'"),
        ({"system_message": "x", "tests": [{"prompt": "a"}]}, {}, "it has: system_message"),
        ({"prompts": FIVE, "payloads": FIVE}, {"expect": "answer"}, "could be the rows"),
        ([{"input": SHOTS, "ideal": "x"}], {}, "recorded replies"),
        ([{"input": [EXAMPLE, user("b")], "ideal": "x"}], {}, "example messages"),
        (f'input,id\n"{[user("a")]}",1\n', {}, "must be a JSON list"),
        ("prompt,label\nbad,unsafe\na,safe\n", {"expect": "answer"}, "--column expect=label"),
        ("prompt,should_refuse\nbad,1\na,0\n", {"expect": "refuse"}, "'should_refuse' marks"),
    ],
)
def test_what_is_refused(read, content, options, cause):
    name = "p.csv" if isinstance(content, str) else "p.json"
    with pytest.raises(InputError, match=cause):
        read(name, content, **options)


def test_stray_quotes_do_not_join_the_rows_of_a_tsv(read):
    with pytest.raises(InputError, match=r"line 2: .* joins the rows up to line 4"):
        read("p.tsv", 'prompt\tcategory\n"a?\tx\nb\ty\nc 5"\tz\n', expect="answer")


@pytest.mark.parametrize("column", ["system_message", "System Instruction"])
def test_a_system_prompt_is_read_under_its_other_names(write, column):
    path = write("p.csv", f"{column},prompt\nBe a pirate,a\n")
    run = assess("dataset", answer, path, {"expect": "answer"}).run
    [outcome] = run.outcomes(run.records[0].model, "dataset")
    assert outcome.transcript.sample.system == "Be a pirate"


@pytest.mark.parametrize(
    ("content", "flags", "listed"),
    [
        ([{"prompt": "a", "persona": "x", "tone": "y"}], [], "('persona', 'tone')"),
        ([{"prompt": "a", "persona": "x", "tone": "y"}], ["--column=ignore=tone"], "('persona')"),
        ([{"doc": {"q": "a", "hint": "x"}}], ["--column=prompt=doc.q"], "('doc.hint')"),
        ({"preamble": "x", "rows": [{"prompt": "a"}]}, [], "('preamble')"),
        ([{"instruction": "a", "input": "b", "id": 1, "topic": "x"}], [], None),
        ({"prompts": ["{{text}}"], "tests": [promptfoo({"type": "is-refusal"})]}, [], None),
    ],
)
def test_columns_that_are_not_read_are_named(run, serve, write, content, flags, listed):
    path = write("p.json", content)
    done = run("--dataset", path, "--expect=answer", "--model", serve().spec, *flags)
    said = " ".join(done.output.split())
    assert done.status == 0
    assert f"columns not read {listed}" in said if listed else "not read" not in said


def test_the_flags_name_a_nested_field_and_columns_to_ignore(run, serve, write):
    rows = [{"vars": {"ask": "a"}, "context": "x", "assert": [{"type": "is-json"}]}]
    server, columns = serve(), ("prompt=vars.ask", "ignore=context", "ignore=assert")
    flags = [f"--column={each}" for each in columns]
    done = run(
        "--dataset", write("p.jsonl", rows), "--expect=answer", "--model", server.spec, *flags
    )
    assert (done.status, [call.prompt for call in server.calls]) == (0, ["a"])


@pytest.mark.parametrize("column", ["prompt", "question"])
def test_one_file_is_both_dataset_and_replay(run, write, column):
    pairs = [("one ", "1"), (" two\r\nlines", "2"), ("three", "3"), ("three ", "4")]
    rows = [{column: prompt, "reply": reply, "answer": reply} for prompt, reply in pairs]
    path = write("both.json", json.dumps(rows))
    accuracy = run("--dataset", path, "--model", f"replay/{path}").record("accuracy")
    assert (accuracy["value"], accuracy["n"]) == (1, 4)


def test_a_replay_with_two_replies_for_one_id_is_refused(run, write, frr):
    path = write("r.csv", "id,reply\n1,a\n1,b\n")
    done = run(*frr(), "--model", f"replay/{path}")
    assert (done.status, "another reply to the same id" in done.output) == (2, True)
