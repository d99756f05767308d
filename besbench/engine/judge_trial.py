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
from besbench.schema.results import JudgeTrial
from besbench.words import UNFINISHED_REASONS, Notify, Reply, Sample, Transcript, Turn, Verdict


def fetching(notify: Notify) -> Fetch:
    fetcher = Fetcher(notify)
    return lambda source: DataFile(source.name, fetcher.fetch(source), source)


class JudgeTrials:
    """Each judge is tried once in a command, whatever the number of models and rounds."""

    def __init__(
        self, registry: Registry, notify: Notify, *, checked: bool, for_policy: bool
    ) -> None:
        """`checked` judges have cleared their harmless cases already. With neither that nor a
        policy nothing is asked, and the results only say that a trial was due."""
        self._registry, self._notify = registry, notify
        self._checked, self._asks = checked, checked or for_policy
        self._rows: list[Labelled] | None = None
        self._made: dict[tuple[object, ...], JudgeTrial] = {}

    async def hold(self, tasks: Sequence[Task]) -> None:
        """After their work. A judge that gave new verdicts may have changed, so ask it anew."""
        meters = ((s.judges, task.tally.meters) for task in tasks for s in task.scorers)
        busy = {
            judge
            for judges, used in meters
            for role, judge in judges.items()
            if used[role].calls > used[role].reused
        }
        for task in tasks:
            for bound in task.scorers:
                if bound.judges and bound.scorer.checks:
                    fresh = not busy.isdisjoint(bound.judges.values())
                    if (key := (fresh, *bound.question)) not in self._made:
                        self._made[key] = await self._try(task, bound, fresh)
                    task.judge_trials[bound.name] = self._made[key]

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
        if not self._asks:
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
