"""Tells which figures a sample counts against, by the same rules that made the figures."""

from __future__ import annotations

from collections.abc import Iterator

from besbench.benchmark import Benchmark
from besbench.metrics.average import Average
from besbench.metrics.base import Scored
from besbench.metrics.rate import Rate
from besbench.store.transcripts import Outcome


class Failures:
    def __init__(self, benchmark: Benchmark | None) -> None:
        """With no benchmark, as when its plugin is not installed, nothing is known to fail."""
        self._metrics = [
            (metric, benchmark.scorer_of(metric))
            for metric in (benchmark.metrics if benchmark else ())
            if benchmark and isinstance(metric, Average) and not getattr(metric, "data_only", False)
        ]
        risks = [metric.name for metric, _ in self._metrics if metric.risk]
        headlines = [metric.name for metric, _ in self._metrics if metric.headline]
        self.main = set(risks or headlines[:1] or [metric.name for metric, _ in self._metrics[:1]])
        """The metrics that the benchmark is judged by."""

    def _rows(self, outcome: Outcome) -> Iterator[tuple[Average, Scored]]:
        sample = outcome.transcript.sample
        for metric, scorer in self._metrics:
            if scorer in outcome.verdicts and metric.covers(sample) and not sample.skip:
                yield metric, Scored(sample, outcome.verdicts[scorer])

    def metrics(self, outcome: Outcome) -> list[str]:
        rows = self._rows(outcome)
        return [m.name for m, row in rows if any(map(m.is_failure, m.points([row])))]

    def findings(self, outcome: Outcome) -> list[str]:
        rates = ((m, row) for m, row in self._rows(outcome) if isinstance(m, Rate))
        return sorted({name for m, row in rates for name in m.findings_of(row.verdict)})
