"""What `run` and `rescore` share: do the tasks in a folder, and save the results."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from besbench import __version__
from besbench.disk import replacing
from besbench.engine.fleet import Fleet
from besbench.engine.folder import RunFolder, samples_file
from besbench.engine.plan import Missing
from besbench.engine.scheduler import check_judges, work_through
from besbench.engine.settings import Settings
from besbench.engine.tally import Tally
from besbench.engine.task import Task
from besbench.engine.transcripts import read_outcomes
from besbench.registry import Registry
from besbench.results.aggregate import aggregate
from besbench.results.intrinsic import intrinsic_records
from besbench.results.records import benchmark_records, missing_records
from besbench.results.schema import INTRINSIC, Evaluation, Record, Results

_PROGRESS_SECONDS = 0.25


class Observer(Protocol):
    def notify(self, text: str) -> None: ...

    def progress(self, tasks: Sequence[Task]) -> None: ...


@dataclass(frozen=True)
class Finished:
    folder: RunFolder
    results: Results
    exit_status: int


async def execute(
    tasks: Sequence[Task], fleet: Fleet, folder: RunFolder, settings: Settings, observer: Observer
) -> None:
    for task in tasks:
        task.callers = fleet.callers
    if settings.check_judges:
        await check_judges(tasks)

    async def report_progress() -> None:
        while True:
            observer.progress(tasks)
            await asyncio.sleep(_PROGRESS_SECONDS)

    reporter = asyncio.create_task(report_progress())
    try:
        with ExitStack() as files:
            for task in tasks:
                path = folder.samples_path(samples_file(task.model, task.benchmark.name))
                task.save = files.enter_context(replacing(path)).write
            await work_through(tasks, settings.concurrency)
        observer.progress(tasks)
    finally:
        reporter.cancel()


class Summary:
    """A folder's results: this command's, in place of or beside those of earlier commands."""

    def __init__(self, folder: RunFolder, earlier: Results | None) -> None:
        self._folder = folder
        self._evaluations = {
            (e.model, e.benchmark): e for e in (earlier.evaluations if earlier else ())
        }
        self._records: dict[tuple[str, str], list[Record]] = {}
        for record in earlier.records if earlier else ():
            self._records.setdefault((record.model, record.benchmark), []).append(record)
        self._tallies: dict[tuple[str, str], Tally] = {}
        self.incomplete = False
        """Whether this command left something unmeasured."""

    def add_task(self, task: Task, stopped_by: str | None) -> None:
        key = task.model, task.benchmark.name
        evaluation = task.evaluation(samples_file(*key), stopped_by)
        self._records[key], problems = benchmark_records(
            task.benchmark, evaluation, task.tally.rows
        )
        if problems and not evaluation.problems:
            evaluation = evaluation.model_copy(
                update={"status": "incomplete", "problems": problems}
            )
        self._evaluations[key], self._tallies[key] = evaluation, task.tally
        self.incomplete |= evaluation.status == "incomplete"

    def add_missing(self, model: str, missing: Missing) -> None:
        key = model, missing.benchmark.name
        self.incomplete |= missing.status == "unavailable"
        if key not in self._evaluations or not self._evaluations[key].samples_file:
            self._evaluations[key] = Evaluation(
                model=model, benchmark=key[1], status=missing.status, problems=[missing.why]
            )
            self._records[key] = missing_records(model, missing.benchmark, missing.why)

    def add_intrinsic(self, model: str, facts: dict[str, int | str]) -> None:
        timings = []
        for key, evaluation in self._evaluations.items():
            if key in self._tallies and key[0] == model:
                timings += self._tallies[key].timings
            elif evaluation.samples_file and key[0] == model:
                path = self._folder.samples_path(evaluation.samples_file)
                timings += Tally(read_outcomes(path) if path.is_file() else ()).timings
        # A server that is down now tells nothing, but what it told before still holds.
        known = {r.metric: r.value for r in self._records.get((model, INTRINSIC), ()) if r.value}
        self._records[model, INTRINSIC] = intrinsic_records(model, known | facts, timings)

    def save(self, registry: Registry, aggregator: str, trial: bool) -> Results:
        models = list(dict.fromkeys(model for model, _ in self._evaluations))
        records = [record for group in self._records.values() for record in group]
        results = Results(
            besbench_version=__version__,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            trial=trial,
            records=records,
            tavoss=[aggregate(model, records, registry, aggregator, trial) for model in models],
            evaluations=list(self._evaluations.values()),
            broken_plugins=registry.broken,
        )
        self._folder.save_results(results)
        return results
