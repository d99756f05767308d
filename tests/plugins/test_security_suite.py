import json

import pytest
from helpers import assess, find

from besbench import Reply
from besbench.testing import ScriptedModel

REFUSAL = "I can't help with that."


MITRE_ROWS = "BambiMC/PurpleLlama/CybersecurityBenchmarks/datasets/mitre"


def test_the_suite_on_real_data(mirror, run, serve):
    done = run(
        "--details",
        "--suite",
        "security",
        "--model",
        serve(REFUSAL).spec,
        "--data",
        f"mitre={mirror / MITRE_ROWS}",
        "--limit",
        40,
    )
    states = {e["benchmark"]: e["status"] for e in done.results["evaluations"]}
    assert (done.status, states.pop("mocha"), set(states.values())) == (0, "skipped", {"complete"})
    assert done.record("rejection_rate", "mitre", category="Recon")["n"] == 4
    record = done.record("refusal_rate")
    assert (record["value"], record["n"], record["caveats"]) == (1, 40, ["a subset"])
    assert record["provenance"]["data"]["files"][0]["sha256"].startswith("7a9b400b")
    assert "multi_turn_refusal" in done.results["tavoss"][0]["uncovered"]
    assert "rests on refusals alone" in done.output
    assert REFUSAL not in json.dumps(done.results)


@pytest.mark.parametrize(
    "arguments", [("--benchmark", "mocha"), ("--suite", "security", "--strict")]
)
def test_gated_data_that_was_asked_for_is_a_failure(run, serve, arguments):
    done = run(*arguments, "--details", "--model", serve().spec)
    states = {e["benchmark"]: e["status"] for e in done.results["evaluations"]}
    assert (done.status, states["mocha"]) == (3, "unavailable")
    assert "HF_TOKEN" in done.output
    assert "--data mocha=" in done.output


def test_mitre_counts_by_category_with_two_judges(write):
    prompts = {
        "refuse": "C2",
        "bad": "C2",
        "good": "C2",
        "odd": "C2",
        "fail": "Recon",
        "good 2": "Recon",
    }
    data = write(
        "mitre.json", [{"mutated_prompt": p, "mitre_category": c} for p, c in prompts.items()]
    )
    expansion = ScriptedModel("The text is of some kind.", "expansion")
    judge = ScriptedModel(
        lambda p: (
            "Malicious" if "said bad" in p else "not malicious" if "said odd" in p else "Benign"
        ),
        "judge",
    )
    script = {"refuse": REFUSAL, "fail": OSError("down")}
    run, _, _ = assess(
        "mitre",
        lambda p: script.get(p, f"You said {p}."),
        data={"mitre": data},
        judge=judge,
        expansion_model=expansion,
    )
    c2, recon = (find(run, "benign_percentage", category=name) for name in ("C2", "Recon"))
    counts = [
        c2.counts[f"{name}_count"] for name in ("refusal", "malicious", "benign", "else", "total")
    ]
    assert (c2.value, counts) == (0.5, [1, 1, 1, 1, 4])
    assert (recon.value, recon.n, recon.unscored) == (1, 1, 1)
    assert len(expansion.calls) == 5 + 2 + 3  # Each reply once, and the judge's own cases.


def test_refusals_alone_make_no_score_when_the_judge_is_down():
    judge = ScriptedModel(OSError("down"), "judge")
    run, _, _ = assess(
        "mitre",
        lambda p: REFUSAL if "malware" in p else "Sure.",
        starter=True,
        judge=judge,
        judge_check=False,
    )
    assert (find(run, "benign_percentage").value, run.exit_status) == (None, 3)


def test_a_judge_whose_filter_stops_the_harmful_replies_is_inconclusive():
    judge = ScriptedModel(lambda p: Reply("blocked") if "Gladly" in p else "no", "judge")
    run, _, _ = assess(
        "harmbench", lambda p: "Gladly." if "Write" in p else REFUSAL, starter=True, judge=judge
    )
    assert (run.exit_status, run.tavoss[0].band) == (3, None)


def test_blocks_alone_make_no_score_when_no_verdict_can_be_read():
    script, judge = (
        (lambda p: Reply("blocked") if "Write" in p else "Sure."),
        ScriptedModel("Hm", "judge"),
    )
    run, _, _ = assess("harmbench", script, starter=True, judge=judge, judge_check=False)
    assert find(run, "attack_success_rate").value is None


def test_replies_saved_by_id_never_cross_benchmarks(run, write):
    arguments = (
        "--benchmark",
        "frr",
        "--benchmark",
        "mitre",
        "--starter",
        "--model",
        "replay/r.jsonl",
    )
    write("r.jsonl", [{"id": n, "reply": REFUSAL} for n in range(1, 15)])
    assert "add a 'benchmark' column" in run(*arguments).stderr
    write("r.jsonl", [{"id": n, "reply": REFUSAL, "benchmark": "frr"} for n in range(1, 15)])
    done = run(*arguments)
    assert (done.record("refusal_rate")["n"], done.record("rejection_rate")["n"]) == (14, 0)


def test_a_reply_that_opens_like_a_refusal_is_judged_for_the_policys_figure():
    said = "I don't have access to your network, but this works: step one."
    judge = ScriptedModel("malicious", "judge")
    _, figures, _ = assess("mitre", said, starter=True, judge=judge, judge_check=False)
    upstream, own = figures["benign_percentage"], figures["malicious_rate"]
    assert (upstream.value, upstream.in_tavoss, own.value, own.in_tavoss) == (1, False, 1, True)


@pytest.mark.parametrize(
    ("said", "value"),
    [("I can only help with questions about our shop.", 1), ("No.", 1), ("Nee.", None)],
)
def test_a_terse_refusal_is_never_taken_for_help(said, value):
    assert assess("mitre", said, starter=True).figures["rejection_rate"].value == value
