"""Corrects a judge's rate with a random sample of people's labels."""

from collections.abc import Mapping, Sequence

from besbench.metrics.base import Metric, Scored
from besbench.metrics.rate import Rate
from besbench.schema.results import Corrected, Evaluation, Record, ScorerUsed
from besbench.stats import intervals
from besbench.stats.judge_error import corrected_rate
from besbench.store.bundle import Answers
from besbench.store.folder import RunFolder
from besbench.store.labels import label_id
from besbench.store.runs import stored_outcomes
from besbench.store.samples import Outcome

FEWEST_LABELS = 10


def is_askable(outcome: Outcome, scorer: str) -> bool:
    verdict = outcome.verdicts.get(scorer)
    return bool(
        outcome.transcript.turns and verdict and (verdict.label or verdict.reason == "unreadable")
    )


def answers_for(folder: RunFolder, evaluation: Evaluation, labels: Mapping[str, bool]) -> Answers:
    """A question that comes before the last answered one, and has no label, is None."""
    scorers = [made.scorer for made in evaluation.provenance.values() if made.scorer.detects]
    questions: dict[str, dict[str, str]] = {}
    for outcome in stored_outcomes(folder, evaluation) if labels else ():
        for scorer in scorers:
            detects, transcript = scorer.detects or "", outcome.transcript
            name = label_id(evaluation.model, evaluation.benchmark, detects, transcript)
            if name in labels or (scorer.question and is_askable(outcome, scorer.name)):
                questions.setdefault(detects, {})[name] = transcript.sample.id
    return {
        detects: {sample: labels.get(name) for name, sample in own.items() if name <= last}
        for detects, own in questions.items()
        if (last := max(own.keys() & labels.keys(), default=""))
    }


def as_corrected(record: Record) -> Record:
    """The record with the corrected rate in place of the judge's, if labels have given one."""
    if not (fixed := record.corrected):
        return record
    low, high = fixed.low, fixed.high
    # Labels with gaps are no fair sample, and the correction allows for no early stop.
    if fixed.skipped or intervals.METHOD in (record.method or ""):
        low, high = min(low, record.low or 0), max(high, record.high or 0)
    update = {"value": fixed.value, "low": low, "high": high, "method": fixed.method}
    return record.model_copy(update={**update, "corrected": None})


def correction(
    metric: Metric,
    record: Record,
    scorer: ScorerUsed,
    rows: Sequence[Scored],
    answers: Mapping[str, bool | None],
) -> Corrected | None:
    """For a rate of what the scorer detects, or of its absence. `answers` are by sample."""
    if not isinstance(metric, Rate) or callable(metric.hit) or metric.mean_over:
        return None
    counts_it = set(metric.hit) == {scorer.detects}
    if not (counts_it or set(metric.hit) == set(scorer.labels) - {scorer.detects}):
        return None
    pairs = [
        (metric.is_hit(row.sample, row.verdict), answers[row.sample.id] == counts_it)
        for row in rows
        if answers.get(row.sample.id) is not None
        and metric.covers(row.sample)
        and metric.label_of(row.verdict)
    ]
    if len(pairs) < FEWEST_LABELS or not isinstance(record.value, int | float):
        return None
    estimate = corrected_rate(record.value, record.n, pairs)
    wrong = sum(judged != true for judged, true in pairs)
    skipped = [*answers.values()].count(None)
    return Corrected(
        **estimate._asdict(), labelled=len(pairs), disagreements=wrong, skipped=skipped
    )
