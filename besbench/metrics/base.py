"""What every metric has: the samples that it covers, its slices, and its figures."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from besbench.stats.intervals import Estimate
from besbench.words import UNSCORED_REASONS, Cause, Sample, Verdict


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
    moot: str | None = None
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
