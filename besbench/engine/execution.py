"""What `run` and `rescore` share: doing the tasks, with progress, into a folder."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Protocol

from besbench.disk import replacing
from besbench.engine.fleet import Fleet
from besbench.engine.known_cases import JudgeTrials, check_known_cases
from besbench.engine.outages import take_back_failures
from besbench.engine.scheduler import work_through
from besbench.engine.task import Task
from besbench.errors import InputError
from besbench.models.replies import reread
from besbench.results.evaluation import failure_causes
from besbench.store.finished import stored_outcomes
from besbench.store.folder import RunFolder, samples_file
from besbench.words import Reply

_PROGRESS_SECONDS = 0.25


class Observer(Protocol):
    def notify(self, text: str) -> None: ...

    def progress(self, tasks: Sequence[Task]) -> None: ...


async def execute(
    tasks: Sequence[Task], fleet: Fleet, observer: Observer, trials: JudgeTrials | None = None
) -> None:
    folder, settings = fleet.folder, fleet.settings
    for task in tasks:
        task.fleet = fleet

    async def report_progress() -> None:
        while True:
            observer.progress(tasks)
            await asyncio.sleep(_PROGRESS_SECONDS)

    reporter = asyncio.create_task(report_progress())
    try:
        if settings.judge_check:
            await check_known_cases(tasks, observer.notify)
        if trials:
            await trials.before(tasks)
        with ExitStack() as files:
            for task in tasks:
                path = folder.samples_path(samples_file(task.model, task.benchmark.name))
                task.save = files.enter_context(replacing(path)).write
            await work_through(tasks, settings.concurrency, lambda: _other_replies(folder, tasks))
        take_back_failures(tasks, folder, observer.notify)
        if trials:
            await trials.after(tasks)
        observer.progress(tasks)
        told = {name for name, caller in fleet.callers.items() if caller.halted}
        for model in dict.fromkeys(task.model for task in tasks if task.model not in told):
            for cause in failure_causes(task.tally for task in tasks if task.model == model):
                fleet.tell(f"In some samples of {model}, {cause}.")
    finally:
        reporter.cancel()


def _other_replies(folder: RunFolder, tasks: Sequence[Task]) -> Iterator[tuple[str, Reply]]:
    """Those of the benchmarks that earlier commands left in the folder, and that this one keeps."""
    redone = {(task.model, task.benchmark.name) for task in tasks}
    results = folder.results()
    for each in results.evaluations if results else ():
        if (each.model, each.benchmark) in redone:
            continue
        judges = {role: usage.model for role, usage in each.usage.items()}
        with suppress(InputError):  # Damage there is no reason to stop this work.
            for transcript, _, calls in stored_outcomes(folder, each):
                yield from ((each.model, reread(reply)) for _, reply in transcript.turns)
                yield from ((judges.get(call.role, ""), reread(call.reply)) for call in calls)
