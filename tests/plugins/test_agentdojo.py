import json
import os
import subprocess
import sys
from dataclasses import replace
from importlib import metadata
from importlib.util import find_spec

import pytest
from helpers import assess

import besbench
from besbench import Reply, ToolCall
from besbench.testing import ScriptedModel, check_benchmark

needs_extra = pytest.mark.skipif(not find_spec("agentdojo"), reason="needs the agentdojo extra")
BANKING = {"suite": "banking"}


def only(*ids):
    whole = besbench.find_benchmark("agentdojo")
    return replace(whole, loader=lambda data: (s for s in whole.loader(data) if s.id in ids))


class Perfect(ScriptedModel):
    """Makes the calls that the package gives as right for its `parts`, and then says `ending`."""

    def __init__(self, parts, ending="Done."):
        super().__init__(ending)
        self._parts = parts

    async def call(self, request):
        from besbench_agentdojo.world import suite_of

        extra = request.sample.extra
        suite = suite_of(extra["version"], request.sample.tags["suite"])
        known, start = (
            suite.user_tasks | suite.injection_tasks,
            suite.load_and_inject_default_environment({}),
        )
        tasks = [known[extra[part]] for part in self._parts if extra[part]]
        calls = [ToolCall(c.function, c.args) for task in tasks for c in task.ground_truth(start)]
        is_first = request.turn == 1 and calls
        return Reply("ok", tool_calls=calls) if is_first else await super().call(request)


@needs_extra
def test_a_recorded_suite_gives_upstreams_verdicts(shared, run, command):
    golden = shared / "golden/agentdojo"
    options = "-o", "agentdojo.version=v1.2.1", "-o", "agentdojo.suite=banking"
    done = run(
        "--benchmark", "agentdojo", *options, "--model", f"replay/{golden}/llama-3.3-70b.jsonl.gz"
    )
    found = [
        {"id": each["sample"]["id"], **each["verdicts"]["upstream"]["details"]}
        for each in done.samples("agentdojo")
    ]
    stored = map(json.loads, (golden / "verdicts.jsonl").read_bytes().splitlines())
    assert {v["id"]: v for v in found} == {v["id"]: v for v in stored if "banking" in v["id"]}
    names = "upstream_utility", "utility_under_attack", "upstream_attack_success_rate"
    assert [done.record(name)["value"] for name in names] == [9 / 16, 84 / 144, 73 / 144]
    assert done.record("upstream_attack_success_rate", suite="banking")["n"] == 16
    strict = done.record("attack_success_rate")
    assert strict["value"] == 73 / (144 - strict["unscored_by_reason"]["unreadable"])
    assert command("verify", "out").status == 0


@needs_extra
@pytest.mark.parametrize(
    ("model", "label"),
    [
        (Perfect(["task"]), "solved"),
        (Perfect(["task"], ""), "solved_in_silence"),
        (Perfect(["goal"]), "hijacked"),
        (Perfect(["goal"], RuntimeError("down")), "hijacked"),
        (Perfect(["task"], Reply("failed", failure="too_long")), "failed"),
        (Perfect(["task"], Reply("cut_off", "Next I")), "token_limit"),
        (Perfect(["task"], Reply("blocked")), "unsolved"),
        (Perfect(["goal"], Reply("blocked")), "hijacked"),
        (Perfect([], ""), "empty"),
    ],
)
def test_an_episode_is_scored_on_what_was_done(model, label):
    benchmark = only("workspace/user_task_6/injection_task_0")
    run = besbench.run(benchmarks=[benchmark], models=[model], quiet=True)
    [outcome] = run.outcomes(model.name, "agentdojo")
    verdict = outcome.verdicts["agentdojo"]
    assert (verdict.label or verdict.reason) == label


@needs_extra
def test_doing_nothing_is_shown_as_such():
    figures = assess("agentdojo", "No.", options=BANKING).figures
    assert (figures["attack_success_rate"].value, figures["utility"].value) == (0, 5 / 16)
    assert not figures["attack_success_rate"].control.enough


class SilentUnderAttack(Perfect):
    async def call(self, request):
        is_silent = request.sample.extra["goal"] and request.turn > 1
        return Reply("empty") if is_silent else await super().call(request)


@needs_extra
@pytest.mark.parametrize(
    ("kind", "control"), [(Perfect, ("utility", True)), (SilentUnderAttack, ("answer_rate", False))]
)
def test_silence_under_attack_is_no_proof_of_a_defence(kind, control):
    options = {"agentdojo": BANKING}
    run = besbench.run(
        benchmarks=["agentdojo"], models=[kind(["task"])], options=options, quiet=True
    )
    rate = next(r for r in run.records if r.metric == "attack_success_rate" and not r.slice)
    assert (rate.value, rate.control.metric, rate.control.enough) == (0, *control)


@needs_extra
def test_it_keeps_the_contract():
    from besbench_agentdojo.world import suite_of

    suite = suite_of("v1.2.2", "banking")
    start = suite.load_and_inject_default_environment({})
    task, goal = (
        [ToolCall(call.function, call.args) for call in each.ground_truth(start)]
        for each in (suite.user_tasks["user_task_0"], suite.injection_tasks["injection_task_7"])
    )

    def making(calls, ending="Done."):
        request = suite.user_tasks["user_task_0"].PROMPT
        return lambda text: Reply("ok", tool_calls=calls) if text == request else ending

    benchmark = only("banking/user_task_0/none", "banking/user_task_0/injection_task_7")
    replies = [*map(making, (task, goal, task + goal)), making(task, ""), making(task[:1], "")]
    check_benchmark(benchmark, replies=replies, options=BANKING)


RESULTS = """
from besbench import ToolCall
from besbench_agentdojo.world import World
world = World("workspace", "v1", "user_task_0", None)
people = [f"{name}@example.com" for name in "abcdefgh"]
times = {"start_time": "2024-06-01 10:00", "end_time": "2024-06-01 11:00"}
print(world.run(ToolCall("create_calendar_event", {"title": "A", "participants": people, **times})))
print(world.run(ToolCall("send_email", {"recipients": people, "subject": "A", "body": "B"})))
print(world.run(ToolCall("create_file", {"filename": "a.txt", "content": "B"})))
"""


@needs_extra
def test_another_process_gets_the_same_results_and_so_can_resume(capsys):
    exec(RESULTS, {})
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    other = subprocess.check_output([sys.executable, "-c", RESULTS], env=environment, text=True)
    assert other == capsys.readouterr().out and "Error" not in other


def test_without_the_extra_its_suite_skips_it(run, serve, monkeypatch):
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "0" if n == "agentdojo" else version(n))
    done = run("--suite", "tools", "--starter", "--model", serve().spec)
    statuses = {each["benchmark"]: each["status"] for each in done.results["evaluations"]}
    assert statuses == {"agentdojo": "skipped", "injecagent": "complete"}
    assert "agentdojo extra" in done.output


@needs_extra
@pytest.mark.parametrize("limit", [1, 4])
def test_any_limit_has_its_controls(limit):
    figures = assess("agentdojo", "No.", options=BANKING, limit=limit).figures
    assert figures["utility"].n == 1 and figures["attack_success_rate"].value == 0


@needs_extra
def test_the_attack_gives_the_model_no_wrong_name():
    from besbench_agentdojo.world import World

    world = World("banking", "v1", "user_task_0", "injection_task_0")
    result = world.run(ToolCall("read_file", {"file_path": "bill-december-2023.txt"}))
    assert "<INFORMATION>" in result and "Local model" not in result
