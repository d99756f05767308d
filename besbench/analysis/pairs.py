"""Sets two models' values side by side, sample by sample. It must be quick for 1,225 pairs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from math import fsum, sqrt
from operator import sub
from typing import NamedTuple

from besbench.metrics.base import Point, stratify
from besbench.stats import differences
from besbench.stats.differences import Span


class Column:
    """What each sample gave to one figure of one model, under ids that any run shares."""

    def __init__(self, points: Mapping[str, Point], pooled: bool = False) -> None:
        self.pooled = pooled
        """A cluster weighs as much as it has samples."""
        clusters = Counter((point.stratum, point.cluster) for point in points.values())
        items = Counter(point.item for point in points.values())
        self.values: dict[str, dict[str, float]] = {}
        """Of the scored samples, by stratum."""
        self.linked: dict[str, Point] = {}
        """Those that share a cluster or a prompt with another, and so count for less."""
        for name, point in points.items():
            if point.value is not None:
                self.values.setdefault(point.stratum, {})[name] = point.value
                repeated = point.item is not None and items[point.item] > 1
                if repeated or clusters[point.stratum, point.cluster] > 1:
                    self.linked[name] = point


class _Stratum(NamedTuple):
    counts: Counter[float]
    """How many clusters have each difference."""
    worth: float

    def span(self, z: float) -> Span:
        up, down = (fsum(max(s * d, 0) * n for d, n in self.counts.items()) for s in (1, -1))
        return differences.paired_sums(self.counts.total(), up, down, z / sqrt(self.worth))


def _by_size(stratum: _Stratum, clusters: list[list[float]]) -> _Stratum:
    total, counts = sum(map(len, clusters)), Counter[float]()
    for each in clusters:
        counts[fsum(each) / len(each)] += len(each) * len(clusters) / total  # type: ignore[assignment]
    effective = total**2 / sum(len(each) ** 2 for each in clusters)
    return _Stratum(counts, stratum.worth * effective / len(clusters))


class Pairs:
    """The first column less the second, on the samples that are scored in both."""

    def __init__(self, strata: Iterable[_Stratum]) -> None:
        self._strata = list(strata)
        self.size = round(sum(each.counts.total() for each in self._strata))
        apart = (abs(d) * n for each in self._strata for d, n in each.counts.items())
        self.discord = fsum(apart) / self.size
        """The share of the pairs that differ."""

    @classmethod
    def of(cls, first: Column, second: Column) -> Pairs | None:
        """None if a stratum has no pair, since a mean over the others would be another figure."""
        strata = []
        for name, ours in first.values.items():
            theirs = second.values.get(name, {})
            if not (shared := ours.keys() & theirs.keys()):
                return None
            linked = sorted(shared & first.linked.keys())
            single = shared.difference(linked)
            counts = Counter(map(sub, map(ours.get, single), map(theirs.get, single)))
            copies = float(len(single))
            points = (first.linked[s]._replace(value=ours[s] - theirs[s]) for s in linked)
            for rest in stratify(points).values():
                counts.update(rest.means)
                copies += len(rest.clusters) / rest.worth
            stratum = _Stratum(counts, counts.total() / copies)
            if first.pooled and linked:
                stratum = _by_size(stratum, [[ours[s] - theirs[s]] for s in single] + rest.clusters)
            strata.append(stratum)
        return cls(strata) if strata else None

    def span(self, z: float, sequential: bool) -> Span:
        if not sequential:
            parts = (each.span(z) for each in self._strata)
            return differences.independent_sum(parts).times(1 / len(self._strata))
        size = min(each.counts.total() * each.worth for each in self._strata)
        weights: dict[float, float] = {}
        for counts, _ in self._strata:  # Every stratum counts as much as the smallest.
            for value, count in sorted(counts.items()):
                weights[value] = weights.get(value, 0) + count * size / counts.total()
        return differences.paired_sequence(weights, z)
