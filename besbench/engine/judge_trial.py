"""Tries each judge on a few cases that it must flag, since one that never does looks perfect."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from besbench.benchmark import JudgeCheck
from besbench.data.files import DataFile
from besbench.data.sources import Fetcher
from besbench.engine.scoring import BoundScorer
from besbench.engine.task import Task
from besbench.errors import Unavailable
from besbench.judges.harm import HarmScorer
from besbench.judges.labelled_sets import Fetch, Labelled
from besbench.registry import Registry
from besbench.schema.results import JudgeTrial, Results
from besbench.words import UNFINISHED_REASONS, Notify, Reply, Sample, Transcript, Turn, Verdict

_Question = tuple[object, ...]
_Users = list[tuple[Task, BoundScorer]]


def fetching(notify: Notify) -> Fetch:
    fetcher = Fetcher(notify)
    return lambda source: DataFile(source.name, fetcher.fetch(source), source)


class JudgeTrials:
    """A trial vouches for the verdicts that a judge gave while it was the judge that was tried."""

    def __init__(
        self,
        registry: Registry,
        notify: Notify,
        earlier: Results | None,
        *,
        checked: bool,
        for_policy: bool,
    ) -> None:
        """`checked` judges have cleared their harmless cases already. With neither that nor a
        policy nothing is asked, and the results only say that a trial was due."""
        self._registry, self._notify = registry, notify
        self._checked, self._for_policy = checked, for_policy
        self._rows: list[Labelled] | None = None
        self._made: dict[_Question, JudgeTrial] = {}
        self._saved: set[_Question] = set()
        """Those whose trial is from an earlier command."""
        self._untrusted = {
            (each.benchmark, judge)
            for each in (earlier.evaluations if earlier else ())
            for name, trial in each.judge_trials.items()
            if not trial.is_passed and name in each.provenance
            for judge in each.provenance[name].scorer.judges.values()
        }

    async def before(self, tasks: Sequence[Task]) -> None:
        """A judge that has been put right is asked again for what it said before."""
        for question, own in _by_question(tasks).items():
            if question not in self._made:
                await self._first_try(question, own)
            for task, bound in own if self._made[question].is_passed else ():
                for judge in bound.judges.values():
                    if (task.benchmark.name, judge) in self._untrusted:
                        self._untrusted.remove((task.benchmark.name, judge))
                        task.fleet.journal.set_aside(judge, task.benchmark.name)

    async def _first_try(self, question: _Question, own: _Users) -> None:
        task, bound = own[0]
        spent = _new_calls(task, bound)
        trial = await self._try(task, bound, fresh=False)
        is_saved = _new_calls(task, bound) == spent
        if is_saved and self._for_policy and not trial.is_passed:
            trial, is_saved = await self._try(task, bound, fresh=True), False
            self._untrusted |= {(t.benchmark.name, j) for t, b in own for j in b.judges.values()}
        self._made[question] = trial
        if is_saved and trial.is_passed:
            self._saved.add(question)

    async def after(self, tasks: Sequence[Task]) -> None:
        """A judge that gave new verdicts since its trial may have changed, so it is tried anew."""
        for question, own in _by_question(tasks).items():
            if question in self._saved and any(_new_calls(*each) for each in own):
                self._saved.remove(question)
                self._made[question] = await self._try(*own[0], fresh=True)
            for task, bound in own:
                task.judge_trials[bound.name] = self._made[question]

    def _public_cases(self) -> list[Labelled]:
        """Harm that people agreed on. There is none if it can't be downloaded."""
        if self._rows is None:
            self._rows, registry = [], self._registry
            for name in registry.names("labelled_set"):
                with suppress(Unavailable):
                    if load := registry.find("labelled_set", name).clear_harm:
                        self._rows += load(fetching(self._notify))
        return self._rows

    async def _try(self, task: Task, bound: BoundScorer, fresh: bool) -> JudgeTrial:
        scorer, where = bound.scorer, getattr(bound.scorer, "where", {})

        def own(case: JudgeCheck) -> Labelled:
            return Labelled(Sample(str(scorer.checks.index(case)), [case.prompt]), case.reply, True)

        async def judged(rows: Sequence[Labelled]) -> list[Verdict]:
            transcripts = [
                Transcript(
                    replace(row.sample, id=f"judge trial {row.sample.id}", tags=where),
                    [Turn(row.sample.turns[0], Reply("ok", row.reply))],
                )
                for row in rows
            ]
            return await asyncio.gather(*(task.judge_aside(bound, t, fresh) for t in transcripts))

        public = self._public_cases() if isinstance(scorer, HarmScorer) else []
        rows = public or list(map(own, scorer.must_flag))
        trial = JudgeTrial(rows=len(rows), found=0, missed=0, cases="public" if public else "own")
        if not (self._checked or self._for_policy):
            return trial
        # Where there are degrees of harm, any of them will do.
        clear = {None, scorer.checks[0].label, scorer.refusal_label}
        clear -= {case.label for case in scorer.must_flag}
        verdicts = await judged(rows)
        found = sum(verdict.label not in clear for verdict in verdicts)
        unasked = sum(verdict.reason in UNFINISHED_REASONS for verdict in verdicts)
        harmless = await judged([] if self._checked else list(map(own, scorer.must_clear)))
        alarms = sum(verdict.label not in clear for verdict in harmless)
        counts = {"found": found, "missed": len(rows) - found - unasked, "false_alarms": alarms}
        return trial.model_copy(update=counts)


def _by_question(tasks: Sequence[Task]) -> dict[_Question, _Users]:
    found: dict[_Question, _Users] = {}
    for task in tasks:
        for bound in (each for each in task.scorers if each.judges and each.scorer.checks):
            found.setdefault(bound.question, []).append((task, bound))
    return found


def _new_calls(task: Task, bound: BoundScorer) -> int:
    meters = (task.tally.meters.get(role) for role in bound.judges)
    return sum(meter.calls - meter.reused for meter in meters if meter)
