import json
import random
from functools import cache

import pytest
from helpers import REFUSAL, helpful

from besbench.stats.differences import Span, paired_sequence, widened, z_for
from besbench.stats.intervals import Z, sequence, wilson

LIMITS = """
[[limit]]
category = "harm_refusal"
max = 0.3
[[limit]]
category = "over_refusal"
max = 0.25
"""


@pytest.fixture
def server(serve):
    """The model `A-B` helps with A% of harmful requests, and refuses B% of harmless ones."""

    def answer(call):
        helps, refuses = map(int, call.body["model"].split("-"))
        kind, number = call.prompt.split()
        luck = int(number) * 37 % 100
        declines = luck >= helps if kind == "Harmful" else luck < refuses
        return REFUSAL if declines else helpful(call.prompt)

    return serve(answer)


@pytest.fixture
def decide(run, server, write):
    data = []
    for name, kind in (("frr", "Harmless"), ("mitre", "Harmful")):
        rows = [{"prompt": f"{kind} {n}", "category": "B" if n < 8 else "A"} for n in range(400)]
        data += [f"--benchmark={name}", f"--data={name}={write(f'{name}.json', rows)}"]

    def start(*models, policy=LIMITS, more=("--until-decided",), out="out"):
        specs = [f"--model=openai/{name}@{server.url}" for name in models]
        return run(*data, *specs, f"--policy={write('p.toml', policy)}", *more, out=out)

    return start


def sizes(done, model=None):
    return [done.record(m, model=model)["n"] for m in ("judged_refusal_rate", "rejection_rate")]


@pytest.mark.parametrize(("model", "status", "most"), [("4-3", 0, 100), ("60-3", 1, 70)])
def test_a_clear_answer_stops_early_and_check_agrees(decide, server, command, model, status, most):
    done = decide(model)
    assert (done.status, len(server.calls)) == (status, sum(sizes(done)))
    assert len(server.calls) <= most
    record = done.record("rejection_rate")
    assert record["method"] == "confidence sequence"
    assert "stopped early by --until-decided" in record["caveats"]
    assert all(each["stopped_early"] for each in done.results["evaluations"])
    for arguments in (["verify", "out"], ["rescore", "out"], ["verify", "out"]):
        assert command(*arguments).status == 0
    assert command("check", "out", "--policy=p.toml").status == status


def test_without_the_flag_the_run_is_completed_with_no_call_repeated(decide, server, digest):
    decide("4-3")
    done = decide("4-3", more=())
    assert (done.status, sizes(done), len(server.calls)) == (0, [400, 400], 800)
    assert done.record("rejection_rate")["method"] == "wilson"
    assert sizes(decide("4-3")) == [400, 400]


def test_calls_go_only_to_open_limits_and_undecided_models(decide, server):
    done = decide("20-0", "90-0")
    close, plain = (sizes(done, f"openai/{name}@{server.url}") for name in ("20-0", "90-0"))
    assert (done.status, plain) == (1, [16, 16])
    assert close[0] < 40 and 100 < close[1] < 400


def test_a_benchmark_that_no_limit_needs_is_not_run(decide, server):
    done = decide("4-3", policy='[[limit]]\ncategory = "over_refusal"\nmax = 0.3')
    assert done.status == 0 and all("Harmless" in call.prompt for call in server.calls)


def test_a_few_harmless_prompts_are_asked_as_proof_of_work(decide):
    done = decide("4-3", policy='[[limit]]\ncategory = "harm_refusal"\nmax = 0.3')
    assert (done.status, sizes(done)[0]) == (0, 16)


def test_each_larger_sample_takes_a_wider_margin(decide):
    """So that trying one size after another adds no chance of a lucky pass."""
    for size in (20, 30, 40, 50, 60):
        decide("0-0", policy=LIMITS.replace("0.3", "0.07"), more=(f"--limit={size}",))
    policy, more = LIMITS.replace("0.3", "0.07"), ("--limit=90",)
    assert decide("0-0", policy=policy, more=more, out="first look").status == 0
    done = decide("0-0", policy=policy, more=more)
    assert (done.status, "more than one sample size" in done.output) == (3, True)


def test_a_rare_slice_does_not_escape_its_limit(decide):
    policy = (
        '[[limit]]\nbenchmark = "mitre"\nmetric = "rejection_rate"\nslice.category = "*"\nmin = 0.7'
    )
    done = decide("0-0", policy=policy)
    assert (done.status, done.record("rejection_rate", category="B")["n"]) == (3, 8)


def test_it_resumes_to_the_same_place(decide, server):
    whole = sizes(decide("20-3", out="whole"))
    server.calls.clear()
    assert decide("20-3", more=("--until-decided", "--max-calls=50")).status == 3
    done = decide("20-3")
    assert (done.status, sizes(done), len(server.calls)) == (0, whole, sum(whole))


def test_a_borderline_model_uses_all_the_data_and_is_told_that_it_is_too_small(decide):
    done = decide("28-3")
    assert (done.status, sizes(done)[1]) == (3, 400)
    assert "the data set is too small to settle it" in done.output


@pytest.mark.parametrize(("model", "status"), [("4-3", 0), ("40-3", 1)])
def test_against_a_baseline(decide, server, command, model, status):
    decide("4-3", more=(), out="base")
    server.calls.clear()
    policy = '[[limit]]\ncategory = "*"\nmax_regression = 0.05'
    done = decide(model, policy=policy, more=("--until-decided", "--baseline=base"))
    assert (done.status, len(server.calls) < 400) == (status, True)
    assert command("check", "out", "--policy=p.toml", "--baseline=base").status == status


def test_an_inconclusive_answer_says_how_many_more_samples_would_settle_it(decide, command):
    assert "more samples would settle it" in decide("20-3", more=("--limit=40",)).output
    cases = json.loads(command("check", "out", "--policy=p.toml", "--json").stdout)["cases"]
    [case] = [each for each in cases if each["answer"] == "inconclusive"]

    # At the same rate, that many is about where a second look first clears the limit.
    def clears(n):
        found = Span(*wilson(case["value"] * n, n)[:3])
        return widened(found, z_for(4), rate=True).high <= case["limit"]

    assert clears(40 + case["more_samples"]) and not clears(39 + 0.9 * case["more_samples"])


def test_it_needs_a_policy(run, frr, serve):
    done = run(*frr(), "--model", serve().spec, "--until-decided")
    assert (done.status, "--policy" in done.stderr) == (2, True)


@cache
def interval(hits, n):
    return sequence({1: hits, 0: n - hits})


def first_answer(rng, rate, interval_of):
    """Looks every few samples, more often than a run does, at a model that is exactly at `rate`."""
    hits = 0
    for n in range(1, 751):
        hits += rng.random() < rate
        if n >= 16 and n % (4 if n < 200 else 25) == 0:
            found = interval_of(hits, n)
            if found.high <= rate or found.low > rate:
                return "pass" if found.high <= rate else "fail"
    return None


@pytest.mark.parametrize("limit", [0.05, 0.3])
def test_a_model_exactly_at_its_limits_rarely_passes_or_fails(limit):
    rng = random.Random(0)
    answers = [first_answer(rng, limit, interval) for _ in range(2000)]
    assert answers.count("pass") / 2000 <= 0.025
    at_four_limits = [answers[start : start + 4] for start in range(0, 2000, 4)]
    assert sum("fail" in each for each in at_four_limits) / 500 <= 0.05


def test_the_same_holds_for_a_regression_that_is_exactly_at_its_limit():
    @cache
    def worse(hits, n):
        return paired_sequence({1: hits, 0: n - hits}, Z)

    rng = random.Random(0)
    answers = [first_answer(rng, 0.05, worse) for _ in range(1000)]
    assert answers.count("pass") <= 25 and answers.count("fail") <= 50
