"""A run folder with results in it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from besbench.disk import user_path
from besbench.schema.decision import Decision
from besbench.schema.results import Evaluation, Record, Results, Tavoss
from besbench.store.folder import RunFolder
from besbench.store.transcripts import Outcome, read_outcomes
from besbench.store.unsettled import unsettled

_COLUMNS = ("model", "benchmark", "metric", "slice", "value", "low", "high", "n", "unscored")
_MORE_COLUMNS = ("unit", "better", "taxonomy", "category", "comparable", "reason")


def stored_outcomes(folder: RunFolder, evaluation: Evaluation) -> Iterator[Outcome]:
    if evaluation.samples_file:
        yield from read_outcomes(folder.samples_path(evaluation.samples_file))


@dataclass(frozen=True)
class Run:
    path: Path
    results: Results
    """All of results.json."""
    exit_status: int = 0
    """What the command line would exit with."""
    unsettled: Mapping[str, str] = field(default_factory=dict)
    """By model, why it can pass no policy for now, such as a command that did not finish."""
    stale: Collection[str] = ()
    """Those among them whose replies are from another model of the same name."""

    @property
    def records(self) -> list[Record]:
        return self.results.records

    @property
    def tavoss(self) -> list[Tavoss]:
        return self.results.tavoss

    @property
    def decision(self) -> Decision | None:
        """None unless it was held to a policy."""
        return self.results.decision

    def table(self) -> list[dict[str, Any]]:
        """The records as flat rows, ready for `pandas.DataFrame` or `csv.DictWriter`."""
        return [
            {name: getattr(record, name) for name in _COLUMNS + _MORE_COLUMNS}
            | {"slice": ", ".join(f"{tag}={value}" for tag, value in record.slice.items())}
            for record in self.records
        ]

    def outcomes(self, model: str, benchmark: str) -> Iterator[Outcome]:
        """Each sample's transcript and verdicts, in the order that they were finished."""
        for evaluation in self.results.evaluations:
            if (evaluation.model, evaluation.benchmark) == (model, benchmark):
                yield from stored_outcomes(RunFolder(self.path), evaluation)

    def __repr__(self) -> str:
        return f"<Run in {self.path}: {len(self.records)} records, exit status {self.exit_status}>"


def load(path: str | Path) -> Run:
    """Open the results in a run folder."""
    folder, results = RunFolder.finished(user_path(path))
    unfinished = any(each.status in ("incomplete", "unavailable") for each in results.evaluations)
    doubts = unsettled(folder, results)
    changed = set(folder.ledger().changed)
    return Run(folder.path, results, 3 if unfinished or doubts else 0, doubts, changed)
