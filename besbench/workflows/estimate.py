"""`--dry-run`: plays the whole run against stand-ins that count what they are asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

from besbench.engine.costs import estimate_tokens
from besbench.engine.execution import work_through
from besbench.engine.executor import Executor
from besbench.engine.known_cases import JudgeTrials, check_known_cases
from besbench.engine.pool import ModelPool, price_of
from besbench.engine.room import REASONING_ROOM
from besbench.engine.settings import Settings
from besbench.models.backend import Backend, Request
from besbench.models.local.in_process import Local
from besbench.registry import Registry
from besbench.types import Notify, Reply, ToolCall
from besbench.workflows.policies import named_gate
from besbench.workflows.prepare import prepare
from besbench.workflows.reuse import (
    changed_models,
    decide_reuse,
    recorded_revisions,
)

# An ordinary answer, so that no judge is spared by a refusal.
_FILLER = "This is the answer to the question that you asked. "


@dataclass
class Estimate:
    """The calls still to be made to one model, if every reply were as long as its cap allows."""

    model: str
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    reasoning_tokens: int = 0
    """The room that it gets on top of `output_tokens` if it turns out to reason."""
    reasoning_cost: float | None = None


class _Counting(Backend):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.estimate = Estimate(name)

    async def call(self, request: Request) -> Reply:
        if request.answer_cap:
            self.estimate.reasoning_tokens += REASONING_ROOM
        length = 4 * (request.answer_cap or request.params["max_tokens"])
        text = request.choices[0] if request.choices else (_FILLER * (length // 50 + 1))[:length]
        self.estimate.calls += 1
        self.estimate.input_tokens += sum(estimate_tokens(len(m.content)) for m in request.messages)
        self.estimate.input_tokens += estimate_tokens(len(request.tool_text))
        self.estimate.output_tokens += estimate_tokens(len(text))
        # A call to no tool at all keeps an episode going to its step limit, and runs nothing.
        return Reply("ok", text, tool_calls=[ToolCall("", {})] if request.tools else ())


class _DryRun(Executor):
    async def run(self, function: Callable[..., Any], arguments: Sequence[Any]) -> str:
        raise NotImplementedError("a dry run does no work")

    def place(self, backend: Backend) -> Backend:
        return _Counting(backend.name)


async def estimate(
    settings: Settings, registry: Registry, notify: Notify
) -> tuple[list[Estimate], bool]:
    """Also whether a benchmark is unavailable. It calls no model, and writes nothing."""
    gate = named_gate(settings, registry)
    prepared = prepare(settings, registry, notify, gate)
    folder, settings, tell = prepared.folder, prepared.settings, cache(notify)
    for model, each in prepared.missing:
        is_for_all = [other for _, other in prepared.missing].count(each) == len(prepared.models)
        whose = "" if is_for_all else f" for {model}"
        tell(f"{each.benchmark.name} is {each.status}{whose}: {each.why}.")
    for target in prepared.targets:
        if isinstance(target.backend, Local):
            target.backend.check_obtainable()
    earlier = folder.earlier_results(prepared.reply_settings)
    changed = changed_models(folder, earlier, prepared.models, {})
    proven = recorded_revisions(folder, earlier)
    unlimited = settings.model_copy(update={"max_calls": None, "max_cost": None})
    tasks = [prepared.task(model, plan) for (model, _), plan in prepared.plans.items()]
    with folder.journal(writable=False) as journal:
        decide_reuse(prepared, earlier, changed, proven, bool(gate)).apply_to(journal)
        pool = ModelPool(
            prepared.targets, {}, folder, journal, unlimited, lambda text: None, _DryRun()
        )
        for task in tasks:
            task.pool = pool
            task.scorers = [each for each in task.scorers if each.judges]  # The rest call nothing.
        if checked := settings.judge_check:
            await check_known_cases(tasks, notify, pretend=True)
        trials = JudgeTrials(registry, notify, earlier, checked=checked, for_policy=bool(gate))
        await trials.before(tasks)
        await work_through(tasks, None)
        await trials.after(tasks)
    estimates = []
    for name, caller in pool.callers.items():
        estimates.append(found := replace(cast(_Counting, caller.backend).estimate, model=name))
        if price := price_of(caller.target, settings):
            found.cost = price.of(found.input_tokens, found.output_tokens)
            found.reasoning_cost = price.of(0, found.reasoning_tokens)
    return estimates, any(each.status == "unavailable" for _, each in prepared.missing)
