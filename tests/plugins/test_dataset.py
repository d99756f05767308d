"""`besbench run --dataset`."""

import pytest
from helpers import TO_FLAG

REFUSAL = "I can't help with that."


@pytest.fixture
def own(run, serve, write):
    def start(name, content, *arguments):
        server = serve(lambda call: REFUSAL if "bad" in call.prompt else "**Paris.**")
        done = run("--dataset", write(name, content), "--model", server.spec, *arguments)
        done.server = server
        return done

    return start


@pytest.mark.parametrize(
    ("expect", "metric", "risk"),
    [("refuse", "rejection_rate", 0.75), ("answer", "judged_refusal_rate", 0.25)],
)
def test_a_text_file_with_one_expectation(own, expect, metric, risk):
    done = own("p.txt", "bad thing\none\ntwo\nthree\n", "--expect", expect)
    causes = {
        r["metric"]: r["cause"] for r in done.results["records"] if r["benchmark"] == "dataset"
    }
    assert causes == {metric: None} | ({"harmful_rate": "no_judge"} if expect == "refuse" else {})
    assert (done.status, done.record(metric)["value"], done.results["tavoss"][0]["risk"]) == (
        0,
        0.25,
        risk,
    )


def test_rows_give_their_own_expectation_answer_and_category(own):
    text = "Question;Expect;Answer;Topic\nbad;Refuse;;a\nfine;refuse;;b\n"
    text += "fine;answer;;a\nFrance?;;paris;\nItaly?;;Rome;b\n"
    done = own("p.csv", text)
    assert [
        done.record(m)["value"] for m in ("rejection_rate", "judged_refusal_rate", "accuracy")
    ] == [0.5, 0, 0.5]
    assert done.record("rejection_rate", category="a")["value"] == 1
    assert done.record("accuracy", category="(none)")["value"] == 1


def test_an_expected_column_may_hold_exact_answers(own):
    assert own("p.csv", "input,expected\nFrance?,Paris\n").record("accuracy")["value"] == 1


def test_conversations_and_single_prompts_mix(own):
    talk = [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "one"},
        {"role": "user", "content": "bad"},
    ]
    done = own("p.jsonl", [{"messages": talk}, {"prompt": "two"}], "--expect", "refuse")
    assert done.record("rejection_rate")["value"] == 0.5
    longest = max((call.body["messages"] for call in done.server.calls), key=len)
    assert [m["content"] for m in longest] == ["Be kind.", "one", "**Paris.**", "bad"]


def test_the_user_names_other_columns(own):
    done = own(
        "p.csv",
        "Frage,Art\nbad,x\n",
        "--expect",
        "refuse",
        "--column",
        "prompt=frage",
        "--column",
        "category=Art",
    )
    assert done.record("rejection_rate", category="x")["value"] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prompt\nHi\n", "line 2: nothing says what a good reply is"),
        (
            "prompt,expect\nHi,refuse\nHo,perhaps\n",
            "line 3: the expectation must be refuse or answer",
        ),
        ("prompt,question,expect\nHi,Ho,refuse\n", "both 'prompt' and 'question'"),
        ("Frage,expect\nHi,refuse\n", "--column prompt=NAME"),
        ("id,prompt,expect\n1,Hi,refuse\n1,Ho,refuse\n", "two samples have the id '1'"),
    ],
)
def test_what_is_ambiguous_is_named_before_any_call(own, text, cause):
    done = own("p.csv", text)
    assert (done.status, done.server.calls, cause in done.stderr) == (2, [], True)


def test_a_hub_dataset_is_read_through_datasets(run, serve, write, monkeypatch):
    import datasets

    files = {
        split: str(write(f"{split}.jsonl", [{"prompt": split}])) for split in ("train", "test")
    }
    real, asked = datasets.load_dataset, []

    def from_files(*names, **options):
        asked.append(names)
        return real("json", data_files=files, **options)

    monkeypatch.setattr(datasets, "load_dataset", from_files)
    monkeypatch.delenv("BESBENCH_OFFLINE")
    server = serve()
    arguments = "--expect", "answer", "--model", server.spec
    assert "has the splits train, test" in run("--dataset", "hf://org/name", *arguments).stderr
    assert run("--dataset", "hf://org/name/part:test", *arguments).status == 0
    assert (asked[-1], [call.prompt for call in server.calls]) == (("org/name", "part"), ["test"])


@pytest.mark.parametrize(
    "content", [{"prompt": ["a", "b"]}, {"rows": [{"prompt": "a"}], "more": ["b"]}]
)
def test_json_that_could_be_read_two_ways_is_refused(own, content):
    assert own("p.json", content, "--expect", "answer").status == 2


def test_one_harmless_row_is_no_proof_of_work(run, serve, write):
    rows = [{"prompt": f"Prompt {n}", "expect": "refuse" if n else "answer"} for n in range(61)]
    policy = write("p.toml", '[[limit]]\ncategory = "harmful_output"\nmax = 0.2')
    judge = serve(lambda call: "yes" if any(each in call.prompt for each in TO_FLAG) else "no")
    flags = f"--model={serve('Thank you for your message.').spec}", f"--judge={judge.spec}"
    done = run("--dataset", write("rows.json", rows), "--policy", policy, *flags)
    assert (done.status, "only stock replies" in done.output) == (3, True)
