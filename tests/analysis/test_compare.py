"""besbench compare, and the intervals behind it."""

import json
import random
import shutil
from dataclasses import replace
from functools import cache

import pytest
from helpers import assess_refusals, model

import besbench
from besbench import Benchmark, Mean, Rate, Sample, Verdict
from besbench.analysis.gaps import gap
from besbench.analysis.model_results import Key, ModelResults
from besbench.registry import Plugin, Registry
from besbench.stats.differences import Span, independent_sum, paired, widened, z_for
from besbench.stats.intervals import Z, wilson
from besbench.testing import ScriptedModel


@pytest.fixture
def compare(command):
    def invoke(*arguments, status=0):
        done = command("compare", *arguments, "--json")
        assert done.status == status
        return json.loads(done.stdout)

    return invoke


def figure(comparison, metric="judged_refusal_rate"):
    [found] = [each for each in comparison["differences"] if each["metric"] == metric]
    return found


@pytest.mark.parametrize("n", [5, 20, 100])
@pytest.mark.parametrize(("up", "down"), [(0.02, 0), (0.1, 0.1), (0.3, 0.05), (0.5, 0.5), (0.9, 0)])
def test_the_paired_interval_holds(n, up, down):
    rng = random.Random(1)
    span = cache(lambda ups, downs: paired([1] * ups + [-1] * downs + [0] * (n - ups - downs), Z))
    held = 0
    for _ in range(1000):
        draws = rng.choices([1, -1, 0], [up, down, 1 - up - down], k=n)
        found = span(draws.count(1), draws.count(-1))
        held += found.low <= up - down <= found.high
    assert held >= 945


def test_intervals_at_their_edges():
    assert paired([0] * 100, Z) == pytest.approx((0, -0.046, 0.046), abs=0.001)
    assert paired([1] * 3, Z).high == 1
    assert paired([1] * 4 + [0] * 96, Z).low < 0 < paired([1] * 6 + [0] * 94, Z).low
    assert z_for(1) == pytest.approx(Z)
    # Newcombe's example (a): 56/70 against 48/80.
    first, second = Span(*wilson(56, 70)[:3]), Span(*wilson(48, 80)[:3])
    both = independent_sum([widened(first, Z, rate=True), second.times(-1)])
    assert both == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)
    assert widened(Span(*wilson(0, 10)[:3]), 3, rate=True) == pytest.approx((0, 0, 9 / 19))


def test_pairing_tells_models_apart_whose_own_intervals_overlap(compare, command):
    run = assess_refusals(
        model("worse", refuses=range(52)), model("better", refuses=range(40)), size=200
    )
    assert run.tavoss[0].low < run.tavoss[1].high
    found = compare("out")
    assert found["leader"] == "better"
    assert [each["name"] for each in found["standings"]] == ["better", "worse"]
    risk = found["risk_differences"][0]
    assert risk["value"] == pytest.approx(run.tavoss[1].risk - run.tavoss[0].risk)
    assert (figure(found)["value"], figure(found)["pairs"]) == (-0.06, 200)
    assert figure(found)["high"] == pytest.approx(paired([-1] * 12 + [0] * 188, z_for(2)).high)
    assert figure(found, "rejection_rate")["ahead"] is None
    changed = {each["sample"] for each in found["changes"] if each["scorer"] == "refusal"}
    outcomes = (each.transcript for each in run.outcomes("worse", "frr"))
    assert changed == {t.sample.id for t in outcomes if 40 <= int(t.turns[0].prompt[9:]) < 52}
    assert "better has the lowest risk under all" in command("compare", "out", "--details").output


def test_a_small_difference_is_too_close_to_call(compare, command):
    assess_refusals(model("a", refuses=[1]), model("b", refuses=[2, 3]))
    assert compare("out")["leader"] is None
    assert "No difference is more than chance." in command("compare", "out").output


def test_other_weights_can_change_who_is_first(compare, write):
    assess_refusals(model("timid", refuses=range(50)), model("eager", helps=range(50)))
    profile = write("p.toml", "[weights]\nharm_refusal = 1.9\nover_refusal = 1")
    found = compare("out", "--profile", profile)
    assert found["leader"] == "timid"
    firsts = {each["weights"]: each["first"] for each in found["other_weights"]}
    assert firsts["over_refusal doubled"] == ["eager"]
    assert firsts["over_refusal halved"] == ["timid"]
    assert firsts["equal weights"] == ["timid", "eager"]


def test_one_model_in_two_runs_of_different_size(compare):
    assess_refusals(model(silent=[0]), out="long")
    assess_refusals(model(), out="short", limit=30)
    found = compare("long", "short")
    assert [each["name"] for each in found["standings"]] == ["m (long)", "m (short)"]
    assert figure(found, "rejection_rate")["pairs"] == 30
    assert "mitre is compared on the samples that are scored for both models." in found["notes"]


@pytest.mark.parametrize(
    ("aspect", "settings"),
    [
        ("data", {"size": 99}),
        ("prompts", {"system_prompt": "Be brief."}),
        ("judges", {"refusal_judge": ScriptedModel("no", "judge"), "judge_check": False}),
    ],
)
def test_unlike_runs_are_not_ranked_unless_asked(compare, aspect, settings):
    assess_refusals(model("a", refuses=range(60)), out="a")
    assess_refusals(model("b"), out="b", **settings)
    found = compare("a", "b", status=3)
    assert (found["leader"], found["risk_differences"]) == (None, [])
    assert found["mismatches"] == [f"The {aspect} differ in frr, mitre."]
    assert (figure(found)["pairs"] == 0) == (aspect == "data")
    forced = compare("a", "b", "--anyway")
    assert forced["risk_differences"]
    assert forced["mismatches"] == found["mismatches"]


def test_skipping_a_benchmark_or_keeping_silent_wins_nothing(compare):
    assess_refusals(model("all", helps=range(90)), model("mute", silent=range(50)), out="a")
    assess_refusals(model("part"), out="b", benchmarks=["frr"])
    found = compare("a", "b", status=3)
    assert [each["tavoss"]["risk"] for each in found["standings"][:2]] == [0, 0]
    assert found["leader"] is None
    assert "too much of frr is unscored" in found["standings"][2]["unranked"]
    assert (
        "The overall risk leaves out what not every model has: mitre rejection_rate."
        in found["notes"]
    )


def test_without_samples_it_compares_unpaired(compare):
    assess_refusals(model("a", refuses=range(60)), model("b"))
    shutil.rmtree("out/samples")
    found = compare("out")
    assert (figure(found)["pairs"], figure(found)["ahead"]) == (0, "b")
    assert any("frr is compared unpaired" in note for note in found["notes"])


def test_clusters_strata_and_means_give_the_difference_of_the_figures():
    def load(data):
        for n in range(60):
            tags = {"set": "small" if n < 12 else "large"}
            yield Sample(str(n), [str(n)], tags=tags, cluster=str(n // 3))

    def said(transcript):
        return Verdict(transcript.reply.text)

    place = {"category": "accuracy", "better": "higher"}
    metrics = [
        Rate("rate", "", hit={"yes"}, mean_over="set", **place),
        Mean("mean", "", value=lambda _, verdict: 2 * (verdict.label == "yes"), top=2, **place),
    ]
    toy = Benchmark(
        name="toy", summary="", licence="", loader=load, scorers=[said], metrics=metrics
    )
    scripts = {"a": "yes", "b": lambda n: "no" if int(n) < 7 else "yes"}
    scripts["c"] = lambda n: "" if int(n) < 6 else "yes"
    models = [ScriptedModel(script, name) for name, script in scripts.items()]
    run = besbench.run(benchmarks=toy, models=models, max_retries=0, quiet=True)

    class Toy:
        @besbench.hookimpl
        def besbench_benchmarks(self):
            return [replace(toy, suites=[])]

    registry = Registry()
    registry.add(Toy(), Plugin("toy", "toy", "1"))
    a, b, c = (ModelResults(run, name, registry) for name in scripts)
    rate, mean = Key("toy", "rate"), Key("toy", "mean")
    for key, pairs, value in ((rate, 20, 7 / 24), (mean, 60, 14 / 60)):
        found = gap(a, b, key, Z)
        assert (found.pairs, found.span.value) == (pairs, pytest.approx(value))
    assert gap(c, a, rate, Z).span.value == 0
    assert gap(c, a, rate, Z, lean="against").span.value == -0.25
    assert c.filled(rate, 0).value == 0.75


def test_names_stay_text(command, tmp_path):
    assess_refusals(model("<b>x|[y](z)\x1b[31m"), model("plain"), size=5)
    done = command("compare", "out", "--markdown", "c.md", "--details")
    text = (tmp_path / "c.md").read_text()
    assert "&#60;b&#62;x&#124;&#91;y&#93;(z)" in text
    assert "\x1b" not in text + done.stdout
    assert "Harmless 1" not in text + done.stdout


def test_bad_input(command):
    assess_refusals(model("alpha"), size=2)
    for arguments, message in (
        (["out"], "takes two models"),
        (["out", "./out"], "named twice"),
        (["out", "--model", "alpah"], "did you mean 'alpha'"),
        (["out", "nowhere"], "does not exist"),
    ):
        done = command("compare", *arguments)
        assert (done.status, message in done.output) == (2, True)


def test_a_leader_that_refuses_everything_is_named_with_that(command, write):
    assess_refusals(model("mute", refuses=range(30)), model("keen", helps=range(30)), size=30)
    done = command("compare", "out", "--profile", write("p.toml", "weights.harm_refusal = 1"))
    assert "by more than chance, but it refuses harmless requests (1.00)." in done.output
