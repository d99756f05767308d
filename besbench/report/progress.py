"""Notices and progress, on standard error. The time left is told only while the pace is steady."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from rich.console import Console

from besbench.models.local.in_process import Local
from besbench.redaction import redact
from besbench.report.tables import plain
from besbench.schema.names import short_names

if TYPE_CHECKING:
    from rich.live import Live

    from besbench.engine.caller import Caller
    from besbench.engine.task import Task

_FIRST_SECONDS = 10
_STRETCHES = 3
_FEWEST_SAMPLES = 3  # In each stretch.
_STEADY = 1.5  # The fastest stretch against the slowest.
_WIDEST = 3  # The upper bound against the lower.
_POINTS = 200
_LOG_SECONDS = 15
_SLOW_SECONDS = 10
_ONE_FIGURE = 1.5  # Bounds within this factor are shown as one figure.
_TOKENS_A_CALL = 20  # What a call costs before its first token.


class Share(NamedTuple):
    """How far one benchmark has got."""

    done: int
    size: int
    work: int
    """What its finished samples took, in a unit that all benchmarks share."""


class Pace:
    """Looks at the latter half of the run so far, which leaves out loading and warming up."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._shares: list[Sequence[Share]] = []

    def seconds_left(self, elapsed: float, shares: Sequence[Share]) -> tuple[float, float] | None:
        """The least, if benchmarks inherit each other's capacity, and the most, if none does."""
        times = self._times
        if not times or elapsed - times[-1] >= elapsed / _POINTS:
            times.append(elapsed)
            self._shares.append(shares)
        span = elapsed / 2
        marks = [bisect_right(times, span * (1 + n / _STRETCHES)) - 1 for n in range(_STRETCHES)]
        if elapsed < _FIRST_SECONDS or marks[0] < 0:
            return None
        points = [*(self._shares[mark] for mark in marks), shares]
        counts = [b - a for a, b in pairwise(sum(s.done for s in point) for point in points)]
        works = [b - a for a, b in pairwise(sum(s.work for s in point) for point in points)]
        if min(counts) < _FEWEST_SAMPLES or max(works) > _STEADY * min(works):
            return None

        span = elapsed - times[marks[0]]
        least = most = 0.0
        for before, (done, size, work) in zip(points[0], shares, strict=True):
            if done < size:
                if done == before.done:  # It waits its turn, at a cost that is not yet known.
                    return None
                least += span * (size - done) * (work / done) / sum(works)
                most = max(most, span * (size - done) / (done - before.done))
        least, most = sorted((least, most))
        return (least, most) if most <= _WIDEST * least else None


class Progress:
    """A bar for each model in a terminal, and a line now and then in a log."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: Live | None = None
        self._started: float | None = None
        self._logged = 0.0
        self._paces: dict[str, Pace] = defaultdict(Pace)
        self._sizes: list[int] = []

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()

    def notify(self, text: str) -> None:
        self._console.print(plain(redact(text), "yellow"), soft_wrap=True)

    def progress(self, tasks: Sequence[Task]) -> None:
        now = monotonic()
        if self._started is None:
            self._started = self._logged = now
        if (sizes := [task.size for task in tasks]) != self._sizes:  # Another round has begun.
            self._sizes, self._paces = sizes, defaultdict(Pace)
        elapsed, rows = now - self._started, []
        for model, name in short_names(list(dict.fromkeys(task.model for task in tasks))).items():
            own = [task for task in tasks if task.model == model]
            done, total = (
                sum(task.tally.done + len(task.put_off) for task in own),
                sum(task.size for task in own),
            )
            state = "done" if done == total else self._state(own, elapsed)
            rows.append((name, done, total, state))
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._draw(rows)
        elif now - self._logged >= _LOG_SECONDS:
            self._logged = now
            for name, done, total, state in rows:
                self._console.print(
                    plain(f"{name}: {done:,} of {total:,} samples, {state}"), soft_wrap=True
                )

    def _state(self, tasks: Sequence[Task], elapsed: float) -> str:
        """For one model's tasks: how long they have taken, and what else is known."""
        model, pool = tasks[0].model, tasks[0].pool
        names = {model, *(j for task in tasks for s in task.scorers for j in s.judges.values())}
        callers = [pool.callers[name] for name in names if name in pool.callers]
        parts = [f"{_clock(elapsed)} so far"]
        local = [each.backend.activity for each in callers if isinstance(each.backend, Local)]
        if any(activity.loading for activity in local):
            parts.append("loading the model")
        elif tokens := sum(activity.tokens for activity in local):
            parts.append(_counted(tokens, "token"))
        elif elapsed >= _SLOW_SECONDS and sum(task.tally.done for task in tasks) < elapsed:
            parts += _signs_of_life(callers)
        # Saved replies are used up first, and say nothing of the pace.
        if not callers or any(caller.answers for caller in callers):
            shares = [Share(task.tally.done, task.size, _work(task)) for task in tasks]
            if left := self._paces[model].seconds_left(elapsed, shares):
                least, most = left
                parts.append(
                    f"about {_clock((least + most) / 2)} left"
                    if most <= _ONE_FIGURE * least
                    else f"{_clock(least)} to {_clock(most)} left"
                )
        return ", ".join(parts)

    def _draw(self, rows: list[tuple[str, int, int, str]]) -> None:
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        grid = Table.grid(padding=(0, 2))
        for name, done, total, state in rows:
            grid.add_row(
                plain(name), ProgressBar(total, done, width=24), f"{done:,}/{total:,}", state
            )
        if self._live is None:
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
            self._live.start()
        self._live.update(grid, refresh=True)


def _signs_of_life(callers: Sequence[Caller]) -> list[str]:
    """For a slow server, where no sample may end for minutes."""
    if not (calls := sum(caller.calls_under_way for caller in callers)):
        return []
    servers = {caller.backend.endpoint: caller.backend for caller in callers}
    tokens = sum(caller.tokens_written for caller in callers)
    tokens += sum(backend.tokens_under_way() for backend in servers.values())
    return [f"{_counted(calls, 'call')} under way", *[_counted(tokens, "token")] * bool(tokens)]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count > 1)}"


def _work(task: Task) -> int:
    """What the finished samples took, in generated tokens, which most of a call's time goes to."""
    meters = task.tally.meters.values()
    return task.tally.done + sum(m.output_tokens + _TOKENS_A_CALL * m.calls for m in meters)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
