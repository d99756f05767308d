"""Puts off the samples whose cut-off reply may be reasoning, until the other replies are in."""

from __future__ import annotations

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO

from besbench.models.habit import Habit, is_doubtful
from besbench.words import Reply, Sample, Transcript

Known = dict[str, Reply]
"""What a sample's calls and jobs have given so far, by key."""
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


class Shelf:
    """Samples that were put off. Their replies wait in a nameless file, to keep memory flat."""

    def __init__(self) -> None:
        self._samples: list[Sample] = []
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return len(self._samples)

    def put(self, item: Sample | Transcript, known: Known) -> None:
        self._file = self._file or TemporaryFile()  # noqa: SIM115 (`close` does it)
        saved = None if isinstance(item, Sample) else (item.turns, item.preamble)
        pickle.dump((saved, known), self._file)
        self._samples.append(item if isinstance(item, Sample) else item.sample)

    def __iter__(self) -> Iterator[tuple[Sample | Transcript, Known]]:
        if self._file:
            self._file.seek(0)
            for sample in self._samples:
                saved, known = pickle.load(self._file)
                yield Transcript(sample, *saved) if saved else sample, known

    def close(self) -> None:
        if self._file:
            self._file.close()
