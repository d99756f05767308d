"""Puts off the samples whose cut-off reply may be reasoning, until the other replies are in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from besbench.models.habit import Habit, is_doubtful
from besbench.words import Reply

Earlier = Callable[[], Iterable[tuple[str, Reply]]]
"""Gives the replies of a folder's other benchmarks, each with its model's name."""


class Habits:
    """Each model's and judge's habit, which is used only once it is settled."""

    def __init__(self, earlier: Earlier = tuple) -> None:
        self._earlier = earlier
        self._habits: dict[str, Habit] = defaultdict(Habit)
        self._settled: set[str] = set()

    def read(self, model: str, reply: Reply, benchmark: str | None = None) -> Reply | None:
        """None if it is too early to say what the reply amounts to."""
        if model in self._settled:
            return self._habits[model].applied(reply, benchmark)
        self._habits[model].add(reply, benchmark or "")
        return None if is_doubtful(reply) else reply

    def settle(self, models: set[str]) -> None:
        models = models - self._settled
        for model, reply in self._earlier():
            if model in models:
                self._habits[model].add(reply)
        self._settled |= models
