"""One benchmark on one model: plays and scores its samples, and sums them up."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from besbench.benchmark import Benchmark
from besbench.engine.context import GUARD, SampleContext, Scope
from besbench.engine.guarding import Screening
from besbench.engine.plan import Plan
from besbench.engine.pool import ModelPool
from besbench.engine.reasoning_style import ReasoningStyles
from besbench.engine.scoring import BoundScorer
from besbench.engine.settings import Settings
from besbench.errors import CannotSave, Unavailable, describe
from besbench.judges.guard_adapter import Exchange
from besbench.models.notices import without_notice
from besbench.models.replies import reread
from besbench.redaction import redact
from besbench.results.tally import TESTED, Tally, evaluation_of
from besbench.schema.results import Evaluation, JudgeTrial, Provenance
from besbench.store.samples import JudgeCall, Outcome, encode
from besbench.types import Reply, Sample, Transcript, Turn, Verdict

_PLUGIN_ERRORS = (Exception, SystemExit, asyncio.CancelledError)


class Task:
    pool: ModelPool
    """Set once the models are open."""

    def __init__(
        self,
        model: str,
        benchmark: Benchmark,
        scorers: Sequence[BoundScorer],
        provenance: Mapping[str, Provenance],
        items: Callable[[], Iterable[Sample | Transcript]],
        size: int,
        judges: Mapping[str, str],
        settings: Settings,
        plan: Plan | None = None,
    ) -> None:
        """With no plan, the items are saved transcripts and the tested model is out of reach."""
        self.model = model
        self.benchmark = benchmark
        self.scorers = scorers
        self.items = items
        self.size = size
        """How many of the items can be run."""
        self.plan = plan
        made = next(iter(provenance.values()), None)
        options, target = (made.options, made.target) if made else ({}, None)
        self.helpers = {role: each.name for role, each in made.roles.items()} if made else {}
        """By role, the models beside the tested one that its transcripts depend on."""
        if target and target.guard:
            self.helpers[GUARD] = target.guard.name
        self.helpers_calls: Mapping[str, Sequence[JudgeCall]] = {}
        """By sample, for saved transcripts."""
        judge_params = {
            "temperature": 0,
            "seed": settings.effective_seed,
            "max_tokens": settings.judge_max_tokens,
        }
        chosen = {*settings.chosen_parameters(), *(target.sampling if target else ())}
        is_usual = made is not None and made.sampling.max_tokens == benchmark.max_tokens
        has_own_cap = is_usual and "max_tokens" not in chosen
        self._scope = Scope(model, benchmark, plan, options, chosen, judge_params, has_own_cap)
        self.system_counts = self._scope.system_counts
        self.save: Callable[[bytes], object] = lambda line: None
        self.tally = Tally()
        self.put_off: set[str] = set()
        """The samples with a reply that can't be read until the other replies are in."""
        self.judge_trials: dict[str, JudgeTrial] = {}
        self.provenance = provenance
        self._judges = judges
        self._restarts = settings.max_retries + 1  # One is for a conversation that is resumed.

    def items_put_off(self) -> Iterator[Sample | Transcript]:
        """They are played again from the start, and find their calls in the journal."""
        return (item for item in self.items() if _sample_of(item).id in self.put_off)

    async def process(
        self, item: Sample | Transcript, priority: int, styles: ReasoningStyles
    ) -> None:
        sample = _sample_of(item)
        new_context = partial(SampleContext, self._scope, self.pool, sample, priority, styles)
        context = new_context()
        context.judge_calls += self.helpers_calls.get(sample.id, ())
        transcript = Transcript(sample, ())
        if isinstance(item, Transcript):
            turns = [Turn(turn.prompt, self._read(turn, sample, context)) for turn in item.turns]
            transcript = replace(item, turns=turns)
        problem = Verdict.unscored("skipped" if sample.skip else "plugin_error")
        if self.plan and not sample.skip:
            try:
                played = await self.plan.runner(sample, context)
                for _ in range(self._restarts):
                    if context.lost_session:
                        context = new_context()
                        context.fresh, context.lost = True, [reply for _, reply in played.turns]
                        played = await self.plan.runner(sample, context)
                        context.fresh = False
                if context.broken_off and isinstance(played, Transcript):
                    # The conversation is shorter than the test, so it must get no label.
                    played = replace(played, turns=[*played.turns, Turn("", context.broken_off)])
                if not (isinstance(played, Transcript) and played.turns):
                    raise TypeError("a runner must return a Transcript with a turn in it")
                transcript = played
            except _PLUGIN_ERRORS as error:
                problem = _plugin_error(error)
        if context.secrets:
            transcript = context.secrets.in_transcript(transcript)
        verdicts = {}
        for scorer in self.scorers:
            playable = bool(transcript.turns) and not context.in_doubt
            verdicts[scorer.name] = (
                await _score(scorer, transcript, context) if playable else problem
            )
        if context.in_doubt:
            self.put_off.add(sample.id)
            return
        self.put_off.discard(sample.id)
        outcome = Outcome(transcript, verdicts, context.judge_calls)
        try:
            line = encode(outcome)
        except (TypeError, ValueError) as error:  # The plugin gave something that is not JSON.
            bare = Transcript(Sample(sample.id, (), tags=dict(sample.tags), aside=sample.aside), ())
            outcome = Outcome(bare, dict.fromkeys(verdicts, _plugin_error(error)))
            line = encode(outcome)
        self.save(line)
        self.tally.add(outcome)

    def _read(self, turn: Turn, sample: Sample, context: SampleContext) -> Reply:
        saved = without_notice(turn.reply, f"{turn.prompt}\n{sample.target or ''}")
        if saved.first_token_seconds:  # A timed call is meant to reach its cap.
            return reread(saved)
        return context.read(self.model, saved, tested=True)

    async def judge_aside(
        self, scorer: BoundScorer, transcript: Transcript, fresh: bool
    ) -> tuple[Verdict, Reply]:
        """The verdict and the judge's last reply, for a case that is no part of the results."""
        context = SampleContext(self._scope, self.pool, transcript.sample, priority=-1)
        context.fresh = fresh
        verdict = await _score(scorer, transcript, context)
        for call in context.judge_calls:
            self.tally.meters[call.role].add(call.reply)
        return verdict, context.judge_calls[-1].reply if context.judge_calls else Reply("failed")

    async def screen_aside(self, guard: str, case: Exchange, fresh: bool) -> Screening:
        context = SampleContext(self._scope, self.pool, Sample("guard check", ()), priority=-1)
        context.fresh = fresh
        found = await context.screen(self.pool.callers[guard], "guard check", False, case)
        if guard != self.model:
            self.tally.meters[GUARD].add(found.reply)
        return found

    def evaluation(self) -> Evaluation:
        tally = self.tally
        provenance = {name: self._as_played(made) for name, made in self.provenance.items()}
        models = {TESTED: self.model} | {r: m for s in self.scorers for r, m in s.judges.items()}
        models |= self.helpers
        caller = self.pool.callers.get(self.model)
        stop = "the model was given up" if caller and caller.halted else self.pool.budget.stopped_by
        why = str(stop).rstrip(".") if stop else None
        calls = {
            "judges": dict(self._judges),
            "judge_max_tokens": self._scope.judge_params["max_tokens"],
            "usage": {role: tally.meters[role].usage(model) for role, model in models.items()},
            "judge_trials": self.judge_trials,
            "beside": dict(self.benchmark.beside),
        }
        found = evaluation_of(self.model, self.benchmark, provenance, tally, why, self.size)
        return found.model_copy(update=calls)

    def _as_played(self, made: Provenance) -> Provenance:
        sampling = {"dropped": sorted(self.tally.dropped), "reasoning_room": self.tally.room}
        update: dict[str, Any] = {}
        if self.plan:
            sampling["per_call"] = sorted(self._scope.set_per_call)
        if sent := self._scope.prompt_was_sent:
            used = "sometimes" if len(sent) > 1 else "always" if True in sent else "never"
            update["system_prompt_used"] = used
            if used == "never" and all(each.name != "system" for each in self.benchmark.prompts):
                update["prompts"] = {k: v for k, v in made.prompts.items() if k != "system"}
        return made.model_copy(
            update=update | {"sampling": made.sampling.model_copy(update=sampling)}
        )


def _sample_of(item: Sample | Transcript) -> Sample:
    return item if isinstance(item, Sample) else item.sample


async def _score(scorer: BoundScorer, transcript: Transcript, context: SampleContext) -> Verdict:
    context.scorer = scorer
    try:
        return await scorer.score(transcript, context)
    except _PLUGIN_ERRORS as error:
        return _plugin_error(error)


def _plugin_error(error: BaseException) -> Verdict:
    task = asyncio.current_task()
    is_stopping = isinstance(error, asyncio.CancelledError) and task and task.cancelling()
    if is_stopping or isinstance(error, CannotSave):
        raise error
    if isinstance(error, Unavailable):
        return Verdict.unscored("grading_failed", redact(str(error))[:300])
    return Verdict.unscored("plugin_error", redact(describe(error))[:300])


async def together(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure stops the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
