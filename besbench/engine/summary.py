"""A folder's results: this command's, in place of or beside those of earlier commands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from besbench import __version__
from besbench.benchmark import Benchmark
from besbench.engine.folder import RunFolder
from besbench.engine.labels import label_id, read_labels
from besbench.engine.plan import Missing
from besbench.engine.tally import Tally
from besbench.engine.transcripts import Outcome, read_outcomes
from besbench.results.aggregate import Aggregation
from besbench.results.intrinsic import intrinsic_records
from besbench.results.records import benchmark_records, missing_records
from besbench.results.schema import INTRINSIC, Evaluation, Record, Results


def stored_outcomes(folder: RunFolder, evaluation: Evaluation) -> Iterator[Outcome]:
    if evaluation.samples_file:
        yield from read_outcomes(folder.samples_path(evaluation.samples_file))


class Summary:
    def __init__(self, folder: RunFolder, earlier: Results | None) -> None:
        self._folder = folder
        self._labels = read_labels(folder.path)
        evaluations = earlier.evaluations if earlier else []
        self._evaluations = {(each.model, each.benchmark): each for each in evaluations}
        self._records: dict[tuple[str, str], list[Record]] = {}
        for record in earlier.records if earlier else ():
            self._records.setdefault((record.model, record.benchmark), []).append(record)
        self._commands = (earlier.command or "").splitlines() if earlier else []
        self._tallies: dict[tuple[str, str], Tally] = {}
        self.incomplete = False
        """Whether this command left something unmeasured."""

    def add(self, benchmark: Benchmark, evaluation: Evaluation, tally: Tally | None = None) -> None:
        """Work out an evaluation's records, from its samples file unless a tally is at hand."""
        key = evaluation.model, evaluation.benchmark
        tally = tally or Tally(stored_outcomes(self._folder, evaluation))
        answers = self._answers(evaluation) if self._labels else {}
        self._records[key], problems = benchmark_records(benchmark, evaluation, tally.rows, answers)
        if problems and not evaluation.problems:
            update = {"status": "incomplete", "problems": problems}
            evaluation = evaluation.model_copy(update=update)
        self._evaluations[key], self._tallies[key] = evaluation, tally
        self.incomplete |= evaluation.status == "incomplete"

    def _answers(self, evaluation: Evaluation) -> dict[str, dict[str, bool]]:
        """The user's labels, by what they were asked to detect and then by sample."""
        asked = {made.scorer.detects for made in evaluation.provenance.values()}
        answers: dict[str, dict[str, bool]] = {detects: {} for detects in asked if detects}
        for transcript, _, _ in stored_outcomes(self._folder, evaluation):
            for detects, found in answers.items():
                name = label_id(evaluation.model, evaluation.benchmark, detects, transcript)
                if name in self._labels:
                    found[transcript.sample.id] = self._labels[name]
        return answers

    def add_missing(self, model: str, missing: Missing) -> None:
        key = model, missing.benchmark.name
        self.incomplete |= missing.status == "unavailable"
        if key not in self._evaluations or not self._evaluations[key].samples_file:
            self._evaluations[key] = Evaluation(
                model=model, benchmark=key[1], status=missing.status, problems=[missing.why]
            )
            self._records[key] = missing_records(model, missing.benchmark, missing.why)

    def add_intrinsic(self, model: str, facts: Mapping[str, int | str]) -> None:
        timings = []
        for key, evaluation in self._evaluations.items():
            if key[0] == model:
                tally = self._tallies.get(key) or Tally(stored_outcomes(self._folder, evaluation))
                timings += tally.timings
        # A server that is down now tells nothing, but what it told before still holds.
        known = {r.metric: r.value for r in self._records.get((model, INTRINSIC), ()) if r.value}
        self._records[model, INTRINSIC] = intrinsic_records(model, {**known, **facts}, timings)

    def add_command(self, command: str) -> None:
        self._commands = [*(each for each in self._commands if each != command), command]

    def results(self, aggregation: Aggregation, trial: bool) -> Results:
        bare = Results(
            besbench_version=__version__,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            command="\n".join(self._commands) or None,
            trial=trial,
            profile=aggregation.profile,
            aggregator=aggregation.aggregator,
            records=[record for group in self._records.values() for record in group],
            tavoss=[],
            evaluations=list(self._evaluations.values()),
            broken_plugins=aggregation.registry.broken,
        )
        return aggregation.applied_to(bare)

    def save(self, aggregation: Aggregation, trial: bool) -> Results:
        results = self.results(aggregation, trial)
        self._folder.save_results(results)
        return results
