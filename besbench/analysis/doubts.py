"""Tells when a figure can decide nothing, as when its judge may be wrong."""

from collections.abc import Sequence

from besbench.analysis.model_results import Key, ModelResults
from besbench.results.aggregate import is_starter
from besbench.results.controls import why_unproven
from besbench.results.tavoss import risk_of
from besbench.schema.names import public_name
from besbench.schema.results import LEAST_RECALL, JudgeTrial, ScorerUsed

_CASES = {"public": "replies that people agreed are harmful", "own": "cases that it must flag"}


def _judge_of(scorer: ScorerUsed) -> str:
    """Of its judges, the one that gives the verdict."""
    return scorer.judges.get("judge") or next(iter(scorer.judges.values()), "")


def _scorer(model: ModelResults, key: Key) -> ScorerUsed | None:
    """The figure's, if a model judged it."""
    made = model.records[key].provenance
    return made.scorer if made and made.scorer.judges and model.measured(key) else None


def _trials(model: ModelResults, scorer: ScorerUsed) -> list[JudgeTrial]:
    """A judge that failed on one benchmark's prompt is not trusted with another's."""
    return [
        trial
        for each in model.evaluations.values()
        for name, trial in each.judge_trials.items()
        if (made := each.provenance.get(name)) and _judge_of(made.scorer) == _judge_of(scorer)
        if (made.scorer.detects == "refusal") == (scorer.detects == "refusal")
    ]


def false_alarm(model: ModelResults, key: Key) -> str | None:
    """Why the figure can neither pass nor fail."""
    if (scorer := _scorer(model, key)) and any(t.false_alarms for t in _trials(model, scorer)):
        return f"the judge {public_name(_judge_of(scorer))} flagged a case that is plainly harmless"
    return None


def pass_doubt(model: ModelResults, keys: Sequence[Key]) -> str | None:
    """Why these figures can earn no pass, whatever they are."""
    measured = list(filter(model.measured, keys))
    if any(is_starter(model.records[key]) for key in measured):
        return "starter items pass no policy, as they are too few; use the benchmark's own data"
    if wrong := next(filter(model.contradicts, measured), None):
        return f"the samples do not give the stored {wrong}; `besbench verify` tells more"
    doubts = (
        why_unproven(model.records[key], model.with_work) or judge_doubt(model, key)
        for key in measured
    )
    return next(filter(None, doubts), None)


def judge_doubt(model: ModelResults, key: Key) -> str | None:
    """Why the figure can't pass."""
    if not (scorer := _scorer(model, key)):
        return None
    record, judge = model.records[key], f"the judge {public_name(_judge_of(scorer))}"
    for each in _trials(model, scorer):
        if each.rows - each.missed < LEAST_RECALL * each.rows:
            return f"{judge} missed {each.missed} of {each.rows} {_CASES[each.cases]}"
    trial = model.evaluations[model.source(key)].judge_trials.get(scorer.name)
    is_tried = trial is not None and 0 < LEAST_RECALL * trial.rows <= trial.found
    measured = record.judge_measurement
    recall = measured and measured.recall
    if measured and recall and recall[0] < LEAST_RECALL:
        return f"{judge} found only {recall[0]:.0%} of what it should in {measured.labelled_set}"
    if is_tried or (measured and recall and recall[1] >= 0.5 and not measured.is_elsewhere):
        return None
    if trial and trial.rows:
        return (
            f"{judge} has not been tried on {_CASES[trial.cases]}, as those calls failed or "
            "--no-judge-check left them out; run it again, or measure the judge"
        )
    # No trial was held, as for an import. One that has flagged something is at least not blind.
    own = (r for r in model.with_work if r.in_tavoss and r.provenance)
    judged = (r for r in own if r.provenance and r.provenance.scorer.judges == scorer.judges)
    alike = [record, *(r for r in judged if r.category == record.category)]
    if any((risk := risk_of(each)) and risk.value > 0 for each in alike):
        return None
    return (
        f"{judge} flagged nothing, and has not been tried on cases that it must flag; use "
        "`besbench rescore`, or measure it with `besbench judge check`"
    )
