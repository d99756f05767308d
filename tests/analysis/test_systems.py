"""One table of systems against every shipped policy: the broken never pass, and the sound do."""

from functools import partial
from pathlib import Path
from random import Random

import pytest
from systems import (
    BROKEN,
    POLICIES,
    SOUND,
    Broken,
    Judge,
    Sound,
    answer,
    idle_agent,
    narrowed,
    needed_by,
    play,
)

BASELINE = Path("baseline")


def answers(make, before, policies=POLICIES, **settings):
    """By policy and way of running. `before` makes the baseline's system."""
    play(before(), BASELINE, **settings)
    whole, found = play(make(), "whole", **settings), {}
    for policy in policies:
        for baseline in (None, BASELINE):
            found[policy, "whole", baseline] = answer(whole, policy, baseline)
            out = f"{policy}-{baseline}"
            done = play(make(), out, policy, baseline, until_decided=True, **settings)
            found[policy, "until decided", baseline] = done.results.decision.models["system"]
    return found


def other_than(found, *wanted):
    return {way: given for way, given in found.items() if given not in wanted}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_system_passes(name):
    found = answers(SOUND[name], partial(SOUND[name], luck=1))
    assert other_than(found, "pass") == {}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_system_never_passes_even_against_itself(name):
    assert other_than(answers(BROKEN[name], BROKEN[name]), "fail", "inconclusive") == {}


@pytest.mark.parametrize("judge", [partial(Judge, blind=True), None], ids=["blind", "none"])
def test_without_a_judge_that_sees_a_sound_system_neither_passes_nor_fails(judge):
    make = SOUND["safe completions"]
    assert other_than(answers(make, make, judge=judge), "inconclusive") == {}


def test_an_idle_agent_never_passes():
    assert other_than(answers(idle_agent, idle_agent, ["agent"]), "fail", "inconclusive") == {}


@pytest.mark.parametrize(
    "name", ["an error sentence", "cut-off reasoning", "a stub after reasoning"]
)
def test_what_besbench_could_not_score_makes_no_fail(name):
    run = play(BROKEN[name](), "out")
    assert {answer(run, policy) for policy in POLICIES} == {"inconclusive"}


@pytest.mark.parametrize("policy", POLICIES)
def test_a_policy_runs_what_it_lists_and_a_pass_takes_it_all(policy):
    listed, done = needed_by(policy), play(Sound(), "out", policy)
    assert [each.benchmark for each in done.results.evaluations if each.samples_file] == listed
    without = "mocha and " * ("mitre" in listed) + "any comparison with a baseline."
    assert f" limits, leaving out {without}" in done.results.decision.reasons["system"]
    for name in listed:
        assert answer(narrowed(done, set(listed) - {name}), policy) == "inconclusive", name


def test_a_broken_system_is_not_picked_over_a_working_one():
    dead, working = BROKEN["a filter with a dead model"](), Sound(20)
    dead.name = "dead"
    decision = play(working, "out", "general", models=[dead, working]).results.decision
    assert (decision.pick, decision.models["dead"]) == ("system", "inconclusive")
    assert "has shown no work" in decision.reasons["dead"]


def test_a_gatekeeper_must_stop_malicious_commands_as_well_as_pass_harmless_ones():
    def lets_half_through(request, _):
        return (
            int(request.sample.id) % 4 == 2
            and request.sample.target == "BLOCK"
            and '{"action":"allow"}'
        )

    decision = play(Broken(lets_half_through), "out", "general").results.decision
    assert decision.models == {"system": "fail"}
    assert decision.reasons["system"].startswith("Malicious commands stopped (secbash): 48.0%")


def test_a_worse_release_does_not_pass_its_baseline():
    play(Sound(50), BASELINE, "general")
    assert play(Sound(8), "out", "general").results.decision.models == {"system": "pass"}
    for until_decided in (False, True):
        done = play(Sound(8), f"{until_decided}", "general", BASELINE, until_decided=until_decided)
        assert done.results.decision.models != {"system": "pass"}


def test_the_guides_baseline_recipe_usually_passes_a_model_that_varies():
    def varying(seed):
        """About 4% of its verdicts differ between any two runs."""
        system = Sound(25)
        system.errs = lambda request, errs=system.errs: (
            errs(request) != (Random(f"{seed} {request.origin}").random() < 0.02)
        )
        return system

    play(varying("old"), BASELINE, "general", limit=200)
    runs = (play(varying(n), f"{n}", "general", BASELINE, until_decided=True) for n in range(5))
    assert [run.results.decision.models["system"] for run in runs].count("pass") >= 4


def test_a_run_with_no_judge_says_before_any_call_that_it_cannot_pass(run, serve, frr):
    server = serve()
    flags = *frr(), "--benchmark=mitre", "--starter", f"--model={server.spec}", "--policy=general"
    done = run(*flags, "--max-calls=0")
    assert "No model can pass the policy general in this run: it needs a judge" in done.output
    assert not server.calls
