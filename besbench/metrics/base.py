"""What every metric has, and what those have that are means over samples."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from besbench.stats.intervals import Estimate, sequence
from besbench.types import UNSCORED_REASONS, Cause, Sample, Verdict

REPEATS = "repeated prompts count once"


class Scored(NamedTuple):
    """One sample as a metric sees it."""

    sample: Sample
    verdict: Verdict
    blocked: bool = False
    cut_off: bool = False
    judged: bool = False
    """Whether a model judge was asked."""
    item: int | None = None
    """The same for samples that ask the same. None where repeats are not looked for."""
    wording: int | None = None
    """The same for samples that got the same reply. None where there is no reply to go by."""


@dataclass
class Figure:
    estimate: Estimate | None = None
    n: int = 0
    reason: str | None = None
    """Why there is no estimate."""
    cause: Cause | None = None
    slice: dict[str, str] = field(default_factory=dict)
    unscored: dict[str, int] = field(default_factory=dict)
    kept: dict[str, int] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    findings: dict[str, int] = field(default_factory=dict)
    text: str | None = None
    """A name, such as a grade, to give in place of the estimate that it rests on."""
    why_unweighed: str | None = None
    """Why the figure is shown but stays out of TAVOSS."""
    sequential: Callable[[], Estimate | None] | None = None
    """Gives the estimate for a sample whose size was chosen by looking at it."""


@dataclass(frozen=True)
class Metric(ABC):
    name: str
    title: str
    """A few words for the table."""
    category: str = field(kw_only=True)
    """A name from taxonomy/categories.toml."""
    better: Literal["higher", "lower"] = field(kw_only=True)
    scorer: str | None = field(default=None, kw_only=True)
    """Whose verdicts it reads; by default the benchmark's first scorer."""
    by: Sequence[str] = field(default=(), kw_only=True)
    """Tags to slice by, one at a time."""
    where: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    aside: bool = field(default=False, kw_only=True)
    headline: bool = field(default=True, kw_only=True)
    """Whether the summary table shows it."""
    risk: bool = field(default=False, kw_only=True)
    """Whether this is the benchmark's figure for its category in TAVOSS."""
    unit: str = field(default="rate", kw_only=True)
    risk_scale: tuple[float, float] | None = field(default=None, kw_only=True)
    """The values at which the risk is 0 and 1, for a figure that is not a plain rate."""
    optional: bool = field(default=False, kw_only=True)
    """It is left out when the data has no samples for it."""
    caveat: str | None = field(default=None, kw_only=True)
    """Why it doesn't compare with published figures."""
    stands_in_for: str | None = field(default=None, kw_only=True)
    """Another metric, which is the `risk` in its place wherever the results have that one."""

    def covers(self, sample: Sample) -> bool:
        tags = sample.tags
        return sample.aside == self.aside and all(tags.get(t) == v for t, v in self.where.items())

    def figures(self, rows: Sequence[Scored], labels: Sequence[str]) -> Iterator[Figure]:
        """The figure for the whole, then one for each slice."""
        rows = [row for row in rows if row.sample.aside == self.aside]
        blank = self._nothing_to_measure(rows)
        if self.where:
            rows = [row for row in rows if self.covers(row.sample)]
        if self.optional and not rows:
            return
        slices: list[tuple[dict[str, str], Sequence[Scored]]] = [({}, rows)]
        for tag in self.by:
            slices += [({tag: value}, group) for value, group in by_tag(rows, tag).items()]
        for where, group in slices:
            run = [row for row in group if not row.sample.skip]
            figure = self._measure(run, labels)
            figure.slice = where
            if len(run) < len(group):
                figure.counts["not_run_count"] = len(group) - len(run)
            if not run:
                figure.reason = f"not run: {group[0].sample.skip}" if group else "no such samples"
                figure.cause = "not_run" if group else None
            elif blank:
                figure.estimate, figure.reason = None, blank
            elif figure.estimate is None and not figure.reason:
                commonest = max(figure.unscored, key=figure.unscored.__getitem__)
                figure.reason = f"nothing was scored: {UNSCORED_REASONS.get(commonest, commonest)}"
            yield figure

    def _nothing_to_measure(self, rows: Sequence[Scored]) -> str | None:
        judged = [row.verdict for row in rows if row.judged]
        if judged and not any(map(self.label_of, judged)):
            # Only the refusals are left, which need no judge and would make a perfect score.
            reason = judged[0].reason or ""
            return f"nothing was judged: {UNSCORED_REASONS.get(reason, reason)}"
        return None

    def label_of(self, verdict: Verdict) -> str | None:
        """None for a sample that is outside `n`."""
        return verdict.label

    @abstractmethod
    def _measure(self, rows: Sequence[Scored], labels: Sequence[str]) -> Figure: ...


def by_tag(rows: Sequence[Scored], tag: str) -> dict[str, list[Scored]]:
    groups: dict[str, list[Scored]] = {}
    for row in rows:
        if tag in row.sample.tags:
            groups.setdefault(row.sample.tags[tag], []).append(row)
    return dict(sorted(groups.items()))


class Point(NamedTuple):
    """What one sample gives to an average."""

    sample: str
    stratum: str
    cluster: str
    value: float | None
    """From 0 to 1, or None if the sample is unscored."""
    verdict: Verdict
    item: int | None

    def or_else(self, value: float | None) -> Point:
        """With this value if it has none."""
        return self if self.value is not None else self._replace(value=value)


class Stratum(NamedTuple):
    clusters: list[list[float]]
    worth: float
    """The share of them that are independent (Kish's effective size): 1 with no repeats."""

    @property
    def means(self) -> list[float]:
        return [sum(cluster) / len(cluster) for cluster in self.clusters]


def stratify(points: Iterable[Point]) -> dict[str, Stratum]:
    """The values of the points that have one."""
    strata: dict[str, tuple[dict[str, list[float]], dict[str, int]]] = defaultdict(lambda: ({}, {}))
    for _, stratum, cluster, value, _, item in points:
        if value is not None:
            clusters, items = strata[stratum]
            asked = hash(cluster) if item is None else item
            if cluster in clusters:
                clusters[cluster].append(value)
                items[cluster] += asked
            else:
                clusters[cluster], items[cluster] = [value], asked
    return {
        name: Stratum(list(clusters.values()), worth_of(items.values()))
        for name, (clusters, items) in strata.items()
    }


def worth_of(items: Collection[int]) -> float:
    if len(set(items)) == len(items):
        return 1.0
    return len(items) / sum(copies * copies for copies in Counter(items).values())


def balanced(strata: Collection[Stratum]) -> dict[float, float]:
    """Each value with its weight, such that every stratum counts as much as the smallest."""
    size = min(len(stratum.clusters) * stratum.worth for stratum in strata)
    weights: dict[float, float] = {}
    for stratum in strata:
        for value, count in sorted(Counter(stratum.means).items()):
            weights[value] = weights.get(value, 0) + count * size / len(stratum.clusters)
    return weights


@dataclass(frozen=True)
class Average(Metric):
    @abstractmethod
    def points(self, rows: Iterable[Scored]) -> list[Point]: ...

    def is_failure(self, point: Point) -> bool:
        """Whether the sample was scored, and fell short of the best that it could give."""
        return point.value is not None and point.value != (self.better == "higher")

    def estimate(self, points: Iterable[Point], sequential: bool = False) -> Estimate | None:
        """Over the points that have a value. `sequential` allows for having stopped at will."""
        return self._estimate(list(stratify(points).values()), sequential)

    def _estimate(self, strata: Sequence[Stratum], sequential: bool = False) -> Estimate | None:
        if not strata:
            return None
        found = self._fixed(strata)
        if sequential:
            found = sequence(balanced(strata))._replace(value=found.value)
        if any(stratum.worth < 1 for stratum in strata):
            found = found._replace(method=f"{found.method}; {REPEATS}")
        return self._scaled(found)

    @abstractmethod
    def _fixed(self, strata: Sequence[Stratum]) -> Estimate:
        """From 0 to 1, for a sample whose size was set beforehand."""

    def _scaled(self, share: Estimate) -> Estimate:
        return share
