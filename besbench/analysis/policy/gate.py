"""A policy with all that it is applied with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from besbench.analysis.policy.check import check
from besbench.analysis.policy.file import Policy
from besbench.analysis.policy.schema import Check
from besbench.registry import Registry
from besbench.results.aggregate import Aggregation
from besbench.schema.taxonomy import Profile
from besbench.store.finished import Run


@dataclass(frozen=True)
class Gate:
    policy: Policy
    profile: Profile | None
    """None takes the run's own."""
    baseline: Run | None
    registry: Registry
    source: str
    """The policy's name or path, as it was given."""
    is_default: bool = False
    """No policy was named, so it has no limits."""
    lost_baseline: str | None = None
    """The path of a baseline that belongs to it, and has changed or is gone."""
    aggregator: str | None = None
    """None takes the run's own."""
    untied: Sequence[tuple[str, str]] = ()
    """Each model and benchmark whose saved result `run` could not tie to today's model."""

    @property
    def flags(self) -> list[str]:
        """Those that apply it to another command."""
        baseline = ["--baseline", str(self.baseline.path)] if self.baseline else []
        return [] if self.is_default else ["--policy", self.source, *baseline]

    def aggregation(self, run: Run) -> Aggregation:
        aggregator = self.aggregator or run.results.aggregator
        if not self.is_default:
            self.registry.find("aggregator", aggregator)
        return Aggregation(self.profile or run.results.profile, aggregator, self.registry)

    def check(self, run: Run) -> Check:
        return check(run, self.policy, self.aggregation(run), self.baseline, self.untied)
