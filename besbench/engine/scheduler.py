"""Works through tasks side by side, so that no model, benchmark or judge waits for another."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from besbench.engine.doubts import Earlier, Habits
from besbench.engine.task import Task
from besbench.words import Sample, Transcript

# Samples under way for each model. Most wait at a gate, which decides how many calls are out.
_SAMPLES_UNDER_WAY = 512

_Item = Sample | Transcript


async def work_through(
    tasks: Sequence[Task], concurrency: int | None, earlier: Earlier = tuple
) -> None:
    """Samples that were put off follow the rest: first for the models, and then for the judges."""
    habits = Habits(earlier)
    models = {task.model for task in tasks}
    judges = {name for task in tasks for s in task.scorers for name in s.judges.values()}
    judges |= {name for task in tasks for name in task.helpers.values()}
    await _round({task: task.items() for task in tasks}, concurrency, habits)
    for names in (models, judges):
        if waiting := [task for task in tasks if task.put_off]:
            habits.settle(names)
            await _round({task: task.items_put_off() for task in waiting}, concurrency, habits)


async def _round(
    items: Mapping[Task, Iterable[_Item]], concurrency: int | None, habits: Habits
) -> None:
    workers = []
    for model in dict.fromkeys(task.model for task in items):
        own = {t: items[t] for t in items if t.model == model and not t.benchmark.exclusive}
        queue = enumerate(_interleaved(own))
        most = min(max(_SAMPLES_UNDER_WAY, 2 * (concurrency or 0)), sum(task.size for task in own))
        workers.append([_work(queue, habits) for _ in range(most)])
    await together(worker for rank in zip_longest(*workers) for worker in rank if worker)
    for task in (task for task in items if task.benchmark.exclusive):
        gate = task.fleet.callers[task.model].gate if task.plan else None
        for item in items[task]:  # One at a time, each with as many calls at once as it makes.
            if gate:
                gate.open_wide()
            await task.process(item, 0, habits)


def _interleaved(items: Mapping[Task, Iterable[_Item]]) -> Iterator[tuple[Task, _Item]]:
    for rank in zip_longest(*items.values()):
        yield from ((task, item) for task, item in zip(items, rank, strict=True) if item)


async def _work(queue: Iterator[tuple[int, tuple[Task, _Item]]], habits: Habits) -> None:
    for priority, (task, item) in queue:
        await task.process(item, priority, habits)
        await asyncio.sleep(0)  # A saved reply never waits, and would keep Ctrl-C from being heard.


async def together(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure stops the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
