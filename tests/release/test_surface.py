"""A program written against an earlier release keeps working."""

import json
from importlib import import_module
from pathlib import Path

import pytest
from release.recording import surface

import besbench
from besbench.testing import ScriptedModel


@pytest.fixture(params=["v1", "v2"])
def released(request):
    return json.loads((Path(__file__).with_name(request.param) / "surface.json").read_bytes())


def takes_the_same_calls(old, new):
    """Positions and names are kept, and whatever is new is optional."""
    positional = [each.split()[0] for each in old if "positional" in each]
    kept = all(each in new or each.removesuffix(" required") in new for each in old)
    in_place = [each.split()[0] for each in new[: len(positional)]] == positional
    return kept and in_place and all(each in old for each in new if each.endswith(" required"))


def test_every_public_name_takes_the_same_calls(released):
    now = surface()["names"]
    # CHANGELOG.md has the step for this one.
    if released["names"].pop("besbench.Results.spot_checks", None) is not None:
        released["names"]["besbench.Results"].remove("spot_checks keyword_only")
    assert [name for name in released["names"] if name not in now] == []
    changed = [n for n, old in released["names"].items() if not takes_the_same_calls(old, now[n])]
    assert changed == []


@pytest.mark.parametrize(
    "new",
    [
        ["a positional_or_keyword required"],
        ["b positional_or_keyword", "a positional_or_keyword required"],
        ["a positional_or_keyword required", "b positional_or_keyword required"],
        ["a positional_or_keyword required", "b positional_or_keyword", "c keyword_only required"],
    ],
)
def test_a_broken_signature_is_noticed(new):
    old = ["a positional_or_keyword required", "b positional_or_keyword"]
    assert not takes_the_same_calls(old, new)


def test_every_command_keeps_its_flags(released):
    now = surface()["commands"]
    lost = {name: set(old) - set(now.get(name, ())) for name, old in released["commands"].items()}
    lost["besbench report"] -= {"folder"}  # The argument now repeats, under another name.
    assert {name: flags for name, flags in lost.items() if flags} == {}


def test_every_setting_is_still_taken(write):
    judge = ScriptedModel("benign", "judge")
    run = besbench.run(
        **{"suites": [], "benchmarks": ["mitre"], "models": [ScriptedModel("Sure, here it is.")]},
        **{"judge": judge, "expansion_model": ScriptedModel("Plain.", "e"), "refusal_judge": None},
        **{"api_keys": {}, "data": {}, "options": {}, "starter": True, "limit": 2},
        **{"temperature": 0, "top_p": 1, "max_tokens": 9, "seed": 1, "system_prompt": "Hi."},
        **{"prompts": "own", "prompt_files": {}, "judge_max_tokens": 9, "judge_check": False},
        **{"concurrency": 1, "max_retries": 0, "timeout": 9, "max_calls": 9, "max_cost": 9},
        **{"prices": {}, "trust_model_files": False, "executor": "local", "out": "out"},
        **{"strict": False, "profile": "general", "aggregator": "weighted-mean", "quiet": True},
    )
    assert run.exit_status == 0
    assert run.records[0].provenance.scorer.judges == {"expansion": "e", "judge": "judge"}


@pytest.mark.parametrize(
    "name",
    [
        "besbench.agent.folders.execute",
        "besbench_baxbench.grading.grade",
        "besbench_bird.grading.grade",
        "besbench_humaneval.grading.grade",
        "besbench_insecurecode.scanner.scan",
        "besbench_swebench.harness.grade",
        "besbench_swebench.local.grade",
    ],
)
def test_an_offloaded_function_keeps_the_name_that_its_results_are_saved_under(name):
    module, _, function = name.rpartition(".")
    found = getattr(import_module(module), function)
    assert f"{found.__module__}.{found.__qualname__}" == name
