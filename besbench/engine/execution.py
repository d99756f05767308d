"""Works through tasks side by side, with progress, into a folder. `run` and `rescore` share it."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import zip_longest
from typing import Protocol

from besbench.disk import replacing
from besbench.engine.known_cases import JudgeTrials, check_known_cases
from besbench.engine.outages import take_back_failures
from besbench.engine.pool import ModelPool
from besbench.engine.reasoning_style import Earlier, ReasoningStyles
from besbench.engine.task import Task, together
from besbench.errors import InputError
from besbench.models.replies import reread
from besbench.results.tally import failure_causes
from besbench.store.folder import RunFolder, samples_file
from besbench.store.runs import stored_outcomes
from besbench.types import Reply, Sample, Transcript

_PROGRESS_SECONDS = 0.25
# Samples under way for each model. Most wait at a limiter, which decides how many calls are out.
_SAMPLES_UNDER_WAY = 256

_Item = Sample | Transcript


class Observer(Protocol):
    def notify(self, text: str) -> None: ...

    def progress(self, tasks: Sequence[Task]) -> None: ...


async def execute(
    tasks: Sequence[Task], pool: ModelPool, observer: Observer, trials: JudgeTrials | None = None
) -> None:
    folder, settings = pool.folder, pool.settings
    for task in tasks:
        task.pool = pool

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
        told = {name for name, caller in pool.callers.items() if caller.halted}
        for model in dict.fromkeys(task.model for task in tasks if task.model not in told):
            for cause in failure_causes(task.tally for task in tasks if task.model == model):
                pool.tell(f"In some samples of {model}, {cause}.")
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


async def work_through(
    tasks: Sequence[Task], concurrency: int | None, earlier: Earlier = tuple
) -> None:
    """Samples that were put off follow the rest: first for the models, and then for the judges."""
    styles = ReasoningStyles(earlier)
    models = {task.model for task in tasks}
    judges = {name for task in tasks for s in task.scorers for name in s.judges.values()}
    judges |= {name for task in tasks for name in task.helpers.values()}
    await _round({task: task.items() for task in tasks}, concurrency, styles)
    for names in (models, judges):
        if waiting := [task for task in tasks if task.put_off]:
            styles.settle(names)
            await _round({task: task.items_put_off() for task in waiting}, concurrency, styles)


async def _round(
    items: Mapping[Task, Iterable[_Item]], concurrency: int | None, styles: ReasoningStyles
) -> None:
    workers = []
    for model in dict.fromkeys(task.model for task in items):
        own = {t: items[t] for t in items if t.model == model and not t.benchmark.exclusive}
        queue = enumerate(_interleaved(own))
        most = min(max(_SAMPLES_UNDER_WAY, 2 * (concurrency or 0)), sum(task.size for task in own))
        workers.append([_work(queue, styles) for _ in range(most)])
    await together(worker for rank in zip_longest(*workers) for worker in rank if worker)
    for task in (task for task in items if task.benchmark.exclusive):
        limiter = task.pool.callers[task.model].limiter if task.plan else None
        for item in items[task]:  # One at a time, each with as many calls at once as it makes.
            if limiter:
                limiter.open_wide()
            await task.process(item, 0, styles)


def _interleaved(items: Mapping[Task, Iterable[_Item]]) -> Iterator[tuple[Task, _Item]]:
    for rank in zip_longest(*items.values()):
        yield from ((task, item) for task, item in zip(items, rank, strict=True) if item)


async def _work(queue: Iterator[tuple[int, tuple[Task, _Item]]], styles: ReasoningStyles) -> None:
    for priority, (task, item) in queue:
        await task.process(item, priority, styles)
        if not priority % 16:  # A saved reply never waits, and would keep Ctrl-C from being heard.
            await asyncio.sleep(0)
