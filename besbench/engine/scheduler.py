"""Works through tasks side by side, so that no model, benchmark or judge waits for another."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import zip_longest
from typing import Any

from besbench.engine.doubts import Earlier, Habits, Known, Shelf
from besbench.engine.task import Task
from besbench.words import Sample, Transcript

# Samples under way for each model. Most wait at a gate, which decides how many calls are out.
_SAMPLES_UNDER_WAY = 512

_Item = tuple[Sample | Transcript, Known | None]


async def check_judges(tasks: Sequence[Task], *, pretend: bool = False) -> None:
    """Try each model judge on its harmless cases, once for all the tested models."""
    first: dict[tuple[Any, ...], Any] = {}
    for task in tasks:
        for scorer in task.scorers:
            names = tuple(scorer.judges.values())
            if names and not any(task.fleet.callers[name].backend.canned for name in names):
                first.setdefault(scorer.question, (task, scorer))
    await _together(
        task.check_judge(scorer, case, pretend)
        for task, scorer in first.values()
        # Its other cases are for the trial, which may leave the answer open but stops no run.
        for case in scorer.scorer.checks
        if case in scorer.scorer.must_clear or case.label == scorer.scorer.refusal_label
    )


async def work_through(
    tasks: Sequence[Task], concurrency: int | None, earlier: Earlier = tuple
) -> None:
    """Samples that were put off follow the rest: first for the models, and then for the judges."""
    habits = Habits(earlier)
    models = {task.model for task in tasks}
    judges = {name for task in tasks for s in task.scorers for name in s.judges.values()}
    judges |= {name for task in tasks for name in task.helpers.values()}
    with ExitStack() as shelves:
        for task in tasks:
            shelves.callback(task.shelf.close)
        items: dict[Task, Iterable[_Item]] = {t: ((i, None) for i in t.items) for t in tasks}
        await _round(items, concurrency, habits)
        for names in (models, judges):
            if not (items := {task: task.shelf for task in tasks if task.shelf}):
                break
            habits.settle(names)
            for task in items:
                task.shelf = Shelf()
                shelves.callback(task.shelf.close)
            await _round(items, concurrency, habits)


async def _round(
    items: Mapping[Task, Iterable[_Item]], concurrency: int | None, habits: Habits
) -> None:
    workers = []
    for model in dict.fromkeys(task.model for task in items):
        own = {t: items[t] for t in items if t.model == model and not t.benchmark.exclusive}
        queue = enumerate(_interleaved(own))
        most = min(max(_SAMPLES_UNDER_WAY, 2 * (concurrency or 0)), sum(task.size for task in own))
        workers.append([_work(queue, habits) for _ in range(most)])
    await _together(worker for rank in zip_longest(*workers) for worker in rank if worker)
    for task in items:
        if task.benchmark.exclusive:
            await task.work_alone(items[task], habits)


def _interleaved(items: Mapping[Task, Iterable[_Item]]) -> Iterator[tuple[Task, _Item]]:
    for rank in zip_longest(*items.values()):
        yield from ((task, item) for task, item in zip(items, rank, strict=True) if item)


async def _work(queue: Iterator[tuple[int, tuple[Task, _Item]]], habits: Habits) -> None:
    for priority, (task, (item, known)) in queue:
        await task.process(item, priority, habits, known)
        await asyncio.sleep(0)  # A saved reply never waits, and would keep Ctrl-C from being heard.


async def _together(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure stops the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
