"""Notices and progress, on standard error."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING

from rich.console import Console

from besbench.redaction import redact
from besbench.report.terminal import plain
from besbench.report.text import short_names

if TYPE_CHECKING:
    from rich.live import Live

    from besbench.engine.task import Task

_LOG_SECONDS = 15
_SETTLING_SECONDS = 1


class Progress:
    """A bar for each model in a terminal, and a line now and then in a log."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: Live | None = None
        self._started = self._logged = 0.0
        self._baselines: dict[str, tuple[float, int]] = {}

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()

    def notify(self, text: str) -> None:
        self._console.print(plain(redact(text), "yellow"), soft_wrap=True)

    def progress(self, tasks: Sequence[Task]) -> None:
        now = monotonic()
        if not self._started:
            self._started = self._logged = now
        rows = []
        for model, name in short_names(list(dict.fromkeys(task.model for task in tasks))).items():
            done = sum(task.tally.done for task in tasks if task.model == model)
            total = sum(task.size for task in tasks if task.model == model)
            rows.append((name, done, total, self._time_left(model, done, total, now)))
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._draw(rows)
        elif now - self._logged >= _LOG_SECONDS:
            self._logged = now
            for name, done, total, left in rows:
                self._console.print(plain(f"{name}: {done:,} of {total:,} samples, {left}"))

    def _time_left(self, model: str, done: int, total: int, now: float) -> str:
        if done == total:
            return "done"
        # Saved replies are used up at once, and say nothing of the pace.
        if now - self._started < _SETTLING_SECONDS or model not in self._baselines:
            self._baselines[model] = now, done
        since, before = self._baselines[model]
        if done == before:
            return "starting"
        seconds = (total - done) * (now - since) / (done - before)
        return f"about {timedelta(seconds=round(seconds))} left"

    def _draw(self, rows: list[tuple[str, int, int, str]]) -> None:
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        grid = Table.grid(padding=(0, 2))
        for name, done, total, left in rows:
            grid.add_row(
                plain(name), ProgressBar(total, done, width=24), f"{done:,}/{total:,}", left
            )
        if self._live is None:
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
            self._live.start()
        self._live.update(grid, refresh=True)
