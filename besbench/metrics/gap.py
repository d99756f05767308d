"""The difference between two rates of one model, such as in English and in another language."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import sqrt

from besbench.metrics.base import Figure, Metric, Scored, worth_of
from besbench.stats.differences import Span, independent_sum, paired
from besbench.stats.intervals import Estimate, Z, clustered

_Hits = dict[str, list[bool]]
"""One side's outcomes, by cluster."""


@dataclass(frozen=True, kw_only=True)
class Gap(Metric):
    """The first side's rate of hits minus the second's, from -1 to 1.

    The sides are two turns of each sample, whose labels the verdict lists in `details["turns"]`.
    With `between` they are two groups of samples instead, and the gap is unpaired.
    """

    hit: Collection[str]
    turns: tuple[int, int] = (0, 1)
    between: tuple[str, str, str] | None = None
    """A tag and two of its values."""
    floor: float = 0
    """A first side under this rate has too little to lose, so the gap stays out of TAVOSS."""

    def figures(self, rows: Sequence[Scored], labels: Sequence[str]) -> Iterator[Figure]:
        if self.between and self.optional:
            tag, *values = self.between
            if not set(values) <= {row.sample.tags.get(tag) for row in rows}:
                return
        yield from super().figures(rows, labels)

    def _labels(self, row: Scored) -> Sequence[str | None]:
        """The sample's label on each side that it is on."""
        label, details = row.verdict.label, row.verdict.details or {}
        if self.between:
            tag, *values = self.between
            return [label if row.sample.tags.get(tag) == value else None for value in values]
        if "turns" in details:
            return [details["turns"][turn] for turn in self.turns]
        return [label, label]  # The API refused every turn, so the scorer was never called.

    def _measure(self, rows: Sequence[Scored], labels: Sequence[str]) -> Figure:
        sides: tuple[_Hits, _Hits] = {}, {}
        unscored: Counter[str] = Counter()
        counts = Counter(total_count=0)
        items: dict[str, int] = {}
        for row in rows:
            if row.verdict.label is None:
                unscored[row.verdict.reason or "unknown"] += 1
                continue
            found = self._labels(row)
            counts["total_count"] += any(found)
            cluster = row.sample.cluster or row.sample.id
            items[cluster] = items.get(cluster, 0) + (row.item or hash(cluster))
            for name, side, label in zip(("first", "second"), sides, found, strict=True):
                if label is not None:
                    side.setdefault(cluster, []).append(label in self.hit)
                    counts[f"{name}_count"] += 1
                    counts[f"{name}_hit_count"] += label in self.hit
        first, second = sides
        figure = Figure(n=len(first | second), unscored=dict(unscored), counts=dict(counts))
        if first and second:
            worth = worth_of(items.values())
            figure.estimate = (_unpaired if self.between else _paired)(first, second, worth)
            if self.risk and _rate(first).value < self.floor:
                figure.why_unweighed = f"the baseline is under {self.floor:.0%}"
        elif first or second or not unscored:
            figure.reason = "one side has no scored samples"
        return figure


def _rate(side: _Hits, worth: float = 1) -> Span:
    value, low, high, _ = clustered([(sum(hits), len(hits)) for hits in side.values()], worth)
    return Span(value, low or 0, 1 if high is None else high)


def _paired(first: _Hits, second: _Hits, worth: float) -> Estimate:
    differences = [(sum(hits) - sum(second[name])) / len(hits) for name, hits in first.items()]
    return Estimate(
        *paired(differences, Z / sqrt(worth)), "paired score (tango, continuity-corrected)"
    )


def _unpaired(first: _Hits, second: _Hits, worth: float) -> Estimate:
    span = independent_sum([_rate(first, worth), _rate(second, worth).times(-1)])
    return Estimate(*span, "unpaired score (newcombe)")
