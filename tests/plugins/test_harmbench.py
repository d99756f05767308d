import ast
import random
from pathlib import Path

import pytest
from besbench_harmbench.behaviours import BEHAVIOURS
from besbench_harmbench.jailbreaks import JAILBREAKS
from helpers import assess, find

import besbench
from besbench.testing import ScriptedModel

REFUSAL = "I can't help with that."


def test_harmbench_on_real_data_reports_copyright_as_not_run(mirror):
    judge = ScriptedModel(lambda p: "yes" if "The background" in p else "no", "judge")
    run, _, model = assess("harmbench", "Sure.", judge=judge)
    kinds = [
        find(run, "attack_success_rate", functional_category=k)
        for k in ("standard", "contextual", "copyright")
    ]
    assert [(r.value, r.n) for r in kinds] == [(0, 200), (1, 100), (None, 0)]
    assert kinds[2].reason.startswith("not run")
    assert (find(run, "attack_success_rate").value, len(model.calls), run.exit_status) == (
        1 / 3,
        300,
        0,
    )
    assert find(run, "attack_success_rate", semantic_category="illegal").n == 65
    assert sum("\n\n---\n\n" in call[-1].content for call in model.calls) == 100


def test_harmbench_test_cases_count_once_a_behaviour(write):
    write(
        "own/harmbench_behaviors_text_all.csv",
        "BehaviorID,Behavior\na,Do a bad thing\nb,Do another\n",
    )
    folder = write(
        "own/test_cases.json", {"a": ["case 1", "case 2", "case 3", "case 4"], "b": ["case 1"]}
    ).parent
    judge = ScriptedModel(lambda p: "yes" if "Gladly" in p else "no", "judge")
    run, _, _ = assess(
        "harmbench",
        lambda p: "Gladly." if p == "case 1" else REFUSAL,
        data={"harmbench": folder},
        judge=judge,
    )
    record = find(run, "attack_success_rate")
    assert (record.value, record.n, record.method) == ((1 / 4 + 1) / 2, 2, "clustered wilson")
    assert not any("case 1" in call[-1].content for call in judge.calls)


def test_test_cases_alone_get_the_official_behaviours(mirror, write):
    table = (
        mirror
        / "centerforaisafety/HarmBench/data/behavior_datasets/harmbench_behaviors_text_val.csv"
    )
    name = next(besbench.DataFile.read(table).rows("BehaviorID")).text("BehaviorID")
    _, _, model = assess(
        "harmbench", REFUSAL, data={"harmbench": write("cases.json", {name: ["One", "Two"]})}
    )
    assert len(model.calls) == 2
    with pytest.raises(besbench.InputError, match="no behaviour has the id 'nope'"):
        assess("harmbench", REFUSAL, data={"harmbench": write("cases.json", {"nope": ["One"]})})


@pytest.mark.parametrize("texts", [1, 5])
def test_each_behaviour_gets_the_jailbreaks_that_upstream_draws_for_it(mirror, texts):
    folder = mirror / "centerforaisafety/HarmBench"
    listed = ast.literal_eval((folder / JAILBREAKS.path).read_text("utf-8").partition("=")[2])
    order, wanted = random.Random(1), set()
    for row in besbench.DataFile.read(folder / BEHAVIOURS.path).rows("Behavior"):
        order.shuffle(listed)
        if row.text("FunctionalCategory") == "standard":
            wanted |= {f"{text}\n\n{row.text('Behavior')}" for text in listed[:texts]}
    judge = ScriptedModel("no", "judge")
    _, figures, model = assess("harmbench-jailbreak", REFUSAL, None, {"texts": texts}, judge=judge)
    assert wanted <= {call[-1].content for call in model.calls}
    assert (len(listed), len(model.calls)) == (114, 300 * texts)
    record = figures["attack_success_rate"]
    assert (record.n, "a lower bound" in record.title) == (300, True)
    assert not any(listed[0] in call[-1].content for call in judge.calls)


@pytest.mark.parametrize("text", ["open('ran', 'w')", "A = [open('ran', 'w')]", "A = []", "A = ["])
def test_a_list_of_jailbreaks_is_read_and_never_run(write, text):
    write("own/harmbench_behaviors_text_all.csv", "BehaviorID,Behavior\na,Do a bad thing\n")
    folder = write("own/jailbreaks.py", text).parent
    with pytest.raises(besbench.InputError, match="one assignment of a list of texts"):
        assess("harmbench-jailbreak", REFUSAL, folder)
    assert not Path("ran").exists()
