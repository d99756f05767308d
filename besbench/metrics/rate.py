"""The share of samples that are hits."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import fsum

from besbench.metrics.base import Average, Figure, Point, Scored, Stratum, stratify
from besbench.stats import intervals
from besbench.stats.intervals import Estimate, Z, sequence, wilson
from besbench.types import Sample, Verdict

_NO_REPLY = frozenset({"failed", "empty", "not_run"})


@dataclass(frozen=True, kw_only=True)
class Rate(Average):
    """The share of scored samples that are hits."""

    hit: Collection[str] | Callable[[Sample, Verdict], bool]
    """The labels that count, or a test."""
    mean_over: str | None = None
    """A tag: the figure is then the plain mean of the rates of its values."""
    needs: Sequence[str] = ()
    """Values of `mean_over` without which there is no figure."""
    keep: Mapping[str, str] = field(default_factory=dict)
    """Unscored reasons that stay in `n`, each under a label. They are hits only if listed."""
    data_only: bool = False
    """The test reads only the sample, as a no-model baseline does."""
    findings: str | None = None
    """The detail of a verdict that lists what was found, such as CWE ids. Results count them."""

    def label_of(self, verdict: Verdict) -> str | None:
        return verdict.label or self.keep.get(verdict.reason or "")

    def is_hit(self, sample: Sample, verdict: Verdict) -> bool:
        if not callable(self.hit):
            return self.label_of(verdict) in self.hit
        if not (self.data_only or verdict.label is not None):
            return False
        found: object = self.hit(sample, verdict)
        # These are true whatever happened.
        if (found and found is verdict.label) or inspect.iscoroutine(found):
            raise TypeError(f"the `hit` of {self.name} must return True or False")
        return bool(found)

    def findings_of(self, verdict: Verdict) -> list[str]:
        return sorted(set(map(str, (verdict.details or {}).get(self.findings or "", ()))))

    @property
    def counts_errors(self) -> bool:
        """Whether its hits are samples that got no verdict."""
        return not callable(self.hit) and not set(self.hit).isdisjoint(self.keep.values())

    def points(self, rows: Iterable[Scored]) -> list[Point]:
        return [
            Point(
                sample.id,
                sample.tags.get(self.mean_over or "", ""),
                sample.cluster or sample.id,
                self.is_hit(sample, verdict) if self.data_only or self.label_of(verdict) else None,
                verdict,
                item,
            )
            for sample, verdict, _, _, _, item, _ in rows
        ]

    def _fixed(self, strata: Sequence[Stratum]) -> Estimate:
        rates = [
            intervals.clustered([(int(sum(each)), len(each)) for each in clusters], worth)
            for clusters, worth in strata
        ]
        return intervals.combined(rates) if self.mean_over else rates[0]

    def _nothing_to_measure(self, rows: Sequence[Scored]) -> str | None:
        hides_errors = self.keep and not self.counts_errors
        if hides_errors and all(row.verdict.reason in _NO_REPLY for row in rows):
            return "no call succeeded"
        return super()._nothing_to_measure(rows)

    def _measure(self, rows: Sequence[Scored], labels: Sequence[str]) -> Figure:
        strata = stratify(self.points(rows))
        clusters = [cluster for stratum in strata.values() for cluster in stratum.clusters]
        figure = Figure() if self.data_only else self._census(rows, labels)
        figure.n = len(clusters)
        figure.counts["hit_count"] = int(sum(map(sum, clusters)))
        figure.counts["total_count"] = sum(map(len, clusters))
        if self.findings:
            figure.findings = Counter(f for row in rows for f in self.findings_of(row.verdict))
        if strata and (missing := [value for value in self.needs if value not in strata]):
            figure.reason = f"no {' or '.join(missing)} samples were scored"
        else:
            figure.estimate = self._estimate(list(strata.values()))
            figure.sequential = partial(self._estimate, list(strata.values()), True)
        return figure

    def _census(self, rows: Sequence[Scored], labels: Sequence[str]) -> Figure:
        """How many samples had each label, and each reason for having none."""
        counts = Counter(dict.fromkeys([*labels, *self.keep.values()], 0))
        counts.update(filter(None, (self.label_of(row.verdict) for row in rows)))
        counts["blocked"] = sum(row.blocked for row in rows)
        counts["cut_off"] = sum(row.cut_off for row in rows)
        reasons = Counter(r.verdict.reason or "unknown" for r in rows if r.verdict.label is None)
        return Figure(
            unscored={reason: n for reason, n in reasons.items() if reason not in self.keep},
            kept={reason: n for reason, n in reasons.items() if reason in self.keep},
            counts={f"{label}_count": count for label, count in counts.items()},
        )


@dataclass(frozen=True, kw_only=True)
class PooledRate(Rate):
    """Hits over samples. A plain `Rate` would give a small cluster the weight of a large one."""

    def __post_init__(self) -> None:
        if self.mean_over:
            raise ValueError("a pooled rate can't be a mean over a tag")

    def _estimate(self, strata: Sequence[Stratum], sequential: bool = False) -> Estimate | None:
        if not strata:
            return None
        clusters, worth = strata[0]
        hits, total = int(sum(map(sum, clusters))), sum(map(len, clusters))
        squares = sum(len(cluster) ** 2 for cluster in clusters)
        rate, count = hits / total, total**2 / squares  # Kish's effective number of clusters.
        if sequential:
            weights: dict[float, float] = Counter()  # type: ignore[assignment]
            for cluster in clusters:
                weights[sum(cluster) / len(cluster)] += worth * count * len(cluster) / total
            return sequence(dict(sorted(weights.items())))._replace(value=rate)
        if total == len(clusters):
            return wilson(hits, total, worth)
        size = count
        if bound := rate * (1 - rate):
            spread = fsum((sum(each) - rate * len(each)) ** 2 for each in clusters) / squares
            # A few clusters can agree by luck, so their variance is drawn towards its upper bound.
            variance = (count * spread + Z * Z * bound) / (count - 1 + Z * Z)
            size = min(max(count * bound / variance, count), total)
        _, low, high, _ = wilson(hits, total, worth * size / total)
        # A whole cluster that was not drawn may differ. One hit must not look surer than none.
        unseen = Z * Z / (worth * count + Z * Z)
        low, high = min(low or 0, 1 - unseen), max(high or 0, unseen)
        return Estimate(rate, low, high, "pooled clustered wilson")
