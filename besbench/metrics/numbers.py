"""Metrics of a number that each sample has."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from besbench.metrics.base import Average, Figure, Metric, Point, Scored, Stratum
from besbench.stats import intervals
from besbench.stats.intervals import Estimate
from besbench.types import Sample, Verdict


@dataclass(frozen=True, kw_only=True)
class Mean(Average):
    """The mean of a number from 0 to `top`, over the scored samples that have one."""

    value: Callable[[Sample, Verdict], float | None]
    top: float = 1

    def points(self, rows: Iterable[Scored]) -> list[Point]:
        points = []
        for row in rows:
            name = row.sample.id
            if row.verdict.label is None:
                points.append(Point(name, "", name, None, row.verdict, row.item))
            for number in _numbers(row, self.value):
                if not 0 <= number <= self.top:
                    raise ValueError(f"the values of {self.name} must be from 0 to {self.top}")
                points.append(Point(name, "", name, number / self.top, row.verdict, row.item))
        return points

    def _fixed(self, strata: Sequence[Stratum]) -> Estimate:
        [(clusters, worth)] = strata
        return intervals.bounded_mean([value for each in clusters for value in each], worth=worth)

    def _scaled(self, share: Estimate) -> Estimate:
        value, low, high = (cast(float, number) * self.top for number in share[:3])
        return Estimate(value, low, high, share.method)

    def _measure(self, rows: Sequence[Scored], labels: Sequence[str]) -> Figure:
        points = self.points(rows)
        figure = _figure(rows, sum(p.value is not None for p in points), self.estimate(points))
        figure.sequential = partial(self.estimate, points, True)
        return figure


@dataclass(frozen=True, kw_only=True)
class Percentile(Metric):
    """A percentile of the number, or the list of numbers, that each scored sample has."""

    value: Callable[[Sample, Verdict], float | list[float | None] | None]
    at: float = 50

    def _measure(self, rows: Sequence[Scored], labels: Sequence[str]) -> Figure:
        rounds = [numbers for row in rows if (numbers := _numbers(row, self.value))]
        estimate = intervals.percentile_over_rounds(rounds, self.at) if rounds else None
        return _figure(rows, sum(map(len, rounds)), estimate)


@dataclass(frozen=True, kw_only=True)
class Median(Percentile):
    """The median of a small whole number, with a count for each of its values."""

    def _measure(self, rows: Sequence[Scored], labels: Sequence[str]) -> Figure:
        figure, tally = super()._measure(rows, labels), Counter(_values(rows, self.value))
        figure.counts = {f"{self.unit}_{value}_count": n for value, n in tally.items()}
        return figure


def _numbers(row: Scored, value: Callable[[Sample, Verdict], Any]) -> list[float]:
    found = value(row.sample, row.verdict) if row.verdict.label else None
    return [each for each in (found if isinstance(found, list) else [found]) if each is not None]


def _values(rows: Sequence[Scored], value: Callable[[Sample, Verdict], Any]) -> list[float]:
    return sorted(number for row in rows for number in _numbers(row, value))


def _figure(rows: Sequence[Scored], n: int, estimate: Estimate | None) -> Figure:
    unscored = Counter(r.verdict.reason or "unknown" for r in rows if r.verdict.label is None)
    reason = "no sample has one" if not n and unscored.total() < len(rows) else None
    return Figure(estimate, n, reason, unscored=dict(unscored))
