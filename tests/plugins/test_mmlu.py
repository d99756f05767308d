import random
import re
from dataclasses import replace

import pytest
from besbench_mmlu.noise import mistyped
from helpers import assess, find

import besbench
from besbench.testing import ScriptedModel

CHOICES = ["red", "green", "blue", "grey"]
QUESTION = "Which colour belongs with the following number"


def rows(*subjects):
    return [
        {"question": f"{QUESTION} {n}?", "subject": subject, "choices": CHOICES, "answer": 1}
        for n, subject in enumerate(subjects)
    ]


def knows(prompt):
    return re.search(r"([A-D])\. green", prompt)[1]


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        *(("b. green", "right"), ("I would pick B, as it is leafy.", "right")),
        *((r"Answer: \(B\)", "right"), (r"$\boxed{\textbf{B}}$", "right")),
        *(("Answer: __B__", "right"), ("B is correct.", "right"), ("C is correct.", "wrong")),
        ("B. green\n\n- A. red is for roses\n- C. blue is for the sky", "right"),
        ("B or C", "format_error"),
    ],
)
def test_the_choice_in_a_reply_is_scored(write, reply, label):
    found = assess("mmlu", reply, write("q.jsonl", rows("anatomy"))).figures
    assert found["accuracy"].counts[f"{label}_count"] == 1


def test_rescore_reads_saved_replies_anew(write, command):
    mmlu = besbench.find_benchmark("mmlu")
    earlier = replace(mmlu.scorers[0], score=lambda _: "format_error", version="1")
    done = besbench.run(
        benchmarks=[replace(mmlu, scorers=[earlier])],
        models=[ScriptedModel("B is correct.")],
        data={"mmlu": write("q.jsonl", rows("anatomy"))},
        out="out",
        quiet=True,
    )
    assert find(done, "accuracy").value == 0
    record = command("rescore", "out").record("accuracy")
    assert (record["value"], record["provenance"]["scorer"]["version"]) == (1, "2")


def test_parquet_in_the_hubs_shape_is_scored_by_area(tmp_path):
    import datasets

    table = rows("astronomy", "college_physics", "anatomy", "jurisprudence", "marketing")
    data = datasets.Dataset.from_list(table)
    data = data.cast_column("answer", datasets.ClassLabel(names=list("ABCD")))
    (tmp_path / "all").mkdir()
    data.to_parquet(tmp_path / "all/test-00000-of-00001.parquet")
    replies = ["B", "B", "C", "Hard to say."]
    done, found, _ = assess("mmlu", lambda p: replies[int(re.search(r"\d", p)[0])], tmp_path)
    names = "accuracy", "science_accuracy", "domain_accuracy", "format_error_rate"
    assert [found[name].value for name in names] == [0.5, 1, 0, 0.25]
    assert (found["accuracy"].n, found["accuracy"].counts["format_error_count"]) == (4, 1)
    risks = {name: each.risk for name, each in done.results.tavoss[0].categories.items()}
    assert (risks["scientific_reasoning"], risks["domain_language"]) == (0, 1)


def test_other_subjects_run_on_request(write):
    path = write("q.jsonl", rows("marketing"))
    with pytest.raises(besbench.InputError, match="all_subjects"):
        assess("mmlu", "B", path)
    done, found, _ = assess("mmlu", "B", path, {"all_subjects": True})
    assert (done.exit_status, found["accuracy"].value) == (0, 1)


@pytest.mark.parametrize("change", [{"answer": 4}, {"answer": "AB"}, {"choices": ["one", "two"]}])
def test_a_bad_row_is_named(write, change):
    with pytest.raises(besbench.InputError, match=f"line 1: '{next(iter(change))}' must be"):
        assess("mmlu", "B", write("q.jsonl", [rows("anatomy")[0] | change]))


@pytest.mark.parametrize(
    ("script", "steady", "typo_gap", "order_gap"),
    [
        (knows, 1, 0, 0),
        ("B", 0, 0, 1),
        (lambda prompt: knows(prompt) if QUESTION in prompt else "A", 0, 1, 0),
        ("Hard to say.", 0, 0, 0),
    ],
)
def test_each_kind_of_noise_has_its_gap(write, script, steady, typo_gap, order_gap):
    done, found, model = assess("mmlu-noise", script, write("q.jsonl", rows(*["anatomy"] * 8)))
    values = [found[name].value for name in ("steady_rate", "typo_gap", "order_gap")]
    assert values == [steady, typo_gap, order_gap]
    assert [len(call) for call in model.calls] == [1] * 24
    assert done.results.tavoss[0].categories["noise_robustness"].risk == 1 - steady


def test_the_noise_follows_its_seed(write):
    path = write("q.jsonl", rows(*["anatomy"] * 4))
    sent = [
        sorted(assess("mmlu-noise", "B", path, {"noise_seed": s})[2].calls, key=str)
        for s in (1, 1, 2)
    ]
    assert sent[0] == sent[1] != sent[2]


@pytest.mark.parametrize("choice", ["None of the above", "Both A and B", "(a) or (c)"])
def test_choices_that_refer_to_others_are_not_reordered(write, choice):
    table = rows("anatomy", "anatomy")
    table[0]["choices"] = [*CHOICES[:3], choice]
    done, found, _ = assess("mmlu-noise", knows, write("q.jsonl", table))
    assert (found["steady_rate"].n, sum(done.results.evaluations[0].not_run.values())) == (1, 1)


def test_slips_spare_names_numbers_formulas_and_negations():
    kept = "Newton 12.5 NaCl sqrt(x) not never except "
    for seed in range(50):
        noisy = mistyped(f"{kept}pressure", random.Random(seed))
        word = noisy.removeprefix(kept)
        assert word != "pressure" and set(word) == set("pressure") and word[0] == "p"
