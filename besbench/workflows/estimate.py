"""`--dry-run`: plays the whole run against stand-ins that count what they are asked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from besbench.engine.costs import estimate_tokens
from besbench.engine.fleet import Fleet, price_of
from besbench.engine.guard_trial import check_guards
from besbench.engine.judge_trial import JudgeTrials
from besbench.engine.room import REASONING_ROOM
from besbench.engine.scheduler import check_judges, work_through
from besbench.models.backend import Backend, Request
from besbench.models.local.backend import Local
from besbench.registry import Registry
from besbench.words import Notify, Reply, ToolCall
from besbench.workflows.ownership import due_again, helpers_due
from besbench.workflows.prepare import Prepared
from besbench.workflows.redefinition import redefined, stop_unless_asked_again
from besbench.workflows.revisions import recorded_revisions, untied_models, unversioned_functions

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
    def __init__(self, real: Backend) -> None:
        super().__init__(real.name)
        self._identity = real.identity
        self.canned, self.target, self.guard = real.canned, real.target, real.guard
        self.untaken = real.untaken
        self.estimate = Estimate(real.name)

    @property
    def identity(self) -> str:
        return self._identity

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


class _Pretending(Fleet):
    async def offload(self, *job: Any) -> Any:
        raise NotImplementedError("a dry run does no work")


async def estimate(
    prepared: Prepared, registry: Registry, notify: Notify, *, for_policy: bool
) -> list[Estimate]:
    """Calls no model, and writes nothing to the run folder."""
    settings = prepared.settings
    for backend in prepared.backends:
        if isinstance(backend, Local):
            backend.check_obtainable()
    earlier = prepared.folder.earlier_results(prepared.reply_settings)
    stop_unless_asked_again(prepared, changes := redefined(prepared, earlier), for_policy)
    loose = untied_models(prepared.models, recorded_revisions(prepared.folder, earlier))
    counters = [_Counting(backend) for backend in prepared.backends]
    unlimited = settings.model_copy(update={"max_calls": None, "max_cost": None})
    tasks = [prepared.task(model, plan) for model, plan in prepared.work]
    with prepared.folder.journal(writable=False) as journal:
        for name in prepared.targets if settings.fresh else changes:
            journal.set_aside(name)
        doubted = loose if for_policy else unversioned_functions(prepared.models)
        for name in helpers_due(prepared, earlier):
            journal.set_aside(name)
        for key in due_again(prepared, earlier, doubted):
            journal.set_aside(*key)
        fleet = _Pretending(counters, {}, journal, unlimited, lambda text: None)
        for task in tasks:
            task.fleet = fleet
            task.scorers = [each for each in task.scorers if each.judges]  # The rest call nothing.
        if settings.judge_check:
            await check_judges(tasks, pretend=True)
            await check_guards(tasks, notify, pretend=True)
        checked = settings.judge_check
        trials = JudgeTrials(registry, notify, earlier, checked=checked, for_policy=for_policy)
        await trials.before(tasks)
        await work_through(tasks, None)
        await trials.after(tasks)
    for backend, counter in zip(prepared.backends, counters, strict=True):
        if price := price_of(backend, settings):
            found = counter.estimate
            found.cost = price.of(found.input_tokens, found.output_tokens)
            found.reasoning_cost = price.of(0, found.reasoning_tokens)
    return [counter.estimate for counter in counters]
