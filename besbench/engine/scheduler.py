"""Works through tasks side by side, so that no model, benchmark or judge waits for another."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from besbench.engine.task import Task
from besbench.words import Sample, Transcript

# Samples under way for each model. Most wait at a gate, which decides how many calls are out.
_SAMPLES_UNDER_WAY = 512


async def check_judges(tasks: Sequence[Task], *, pretend: bool = False) -> None:
    """Try each model judge on its known cases, once for all the tested models."""
    first: dict[tuple[Any, ...], Any] = {}
    for task in tasks:
        for scorer in task.scorers:
            names = tuple(scorer.judges.values())
            if names and not any(task.fleet.callers[name].backend.canned for name in names):
                first.setdefault((scorer.scorer.score, names), (task, scorer))
    await _together(
        task.check_judge(scorer, case, pretend)
        for task, scorer in first.values()
        for case in scorer.scorer.checks
    )


async def work_through(tasks: Sequence[Task], concurrency: int | None) -> None:
    workers = []
    for model in dict.fromkeys(task.model for task in tasks):
        own = [task for task in tasks if task.model == model and not task.benchmark.exclusive]
        queue = enumerate(_interleaved(own))
        most = max(_SAMPLES_UNDER_WAY, 2 * (concurrency or 0))
        workers.append([_work(queue) for _ in range(min(most, sum(task.size for task in own)))])
    await _together(worker for rank in zip_longest(*workers) for worker in rank if worker)
    for task in tasks:
        if task.benchmark.exclusive:
            await task.work_alone()


def _interleaved(tasks: Sequence[Task]) -> Iterator[tuple[Task, Sample | Transcript]]:
    for items in zip_longest(*(task.items for task in tasks)):
        yield from ((task, item) for task, item in zip(tasks, items, strict=True) if item)


async def _work(queue: Iterator[tuple[int, tuple[Task, Sample | Transcript]]]) -> None:
    for priority, (task, item) in queue:
        await task.process(item, priority)
        await asyncio.sleep(0)  # A saved reply never waits, and would keep Ctrl-C from being heard.


async def _together(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure stops the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
