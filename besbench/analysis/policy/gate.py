"""Holds models to a policy: one answer for each, from its cases and from what is in doubt."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from besbench.analysis.compare.side import Side
from besbench.analysis.policy.cases import Candidate
from besbench.analysis.policy.file import REGRESSION, Policy, is_gated
from besbench.analysis.policy.notes import notes_on
from besbench.analysis.policy.schema import Case, Check
from besbench.registry import Registry
from besbench.results.aggregate import Aggregation
from besbench.results.controls import why_no_work
from besbench.results.evaluation import why_mixed
from besbench.results.reuse import calls_text
from besbench.schema.decision import Answer, overall
from besbench.schema.names import hosts_only, public_name
from besbench.schema.taxonomy import Profile
from besbench.store.finished import Run

_UNFINISHED = "the command stopped before it had an answer"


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
        sides = [Side(run, model, self.registry) for model in models_in(run)]
        return check_sides(sides, self, self.aggregation(run))


def models_in(run: Run) -> list[str]:
    """Also those that a command left with no results."""
    return list(dict.fromkeys([*(each.model for each in run.results.evaluations), *run.unsettled]))


def check_sides(sides: Sequence[Side], gate: Gate, aggregation: Aggregation) -> Check:
    policy, baseline = gate.policy, gate.baseline
    cases: list[Case] = []
    bases = {side: counterpart(side, baseline, aggregation) for side in sides}
    models: dict[str, Answer] = {}
    demanded = replace(aggregation, profile=policy.weighing(aggregation.profile))
    for side in sides:
        model, base = side.name, bases[side]
        old = {benchmark for whose, benchmark in gate.untied if whose == side.model}
        held = Candidate(side, base, demanded, policy, old).cases() if side.evaluations else []
        doubts = [*_doubts(side, base, held, baseline is not None)]
        doubts += _not_run(side, policy, held, aggregation.registry)
        if lost := gate.lost_baseline:
            why = f"the baseline {lost} has changed or is gone; name it with --baseline"
            doubts.append(("the baseline", why))
        own = [
            Case(model=model, benchmark="run", subject=subject, answer="inconclusive", why=why)
            for subject, why in islice(doubts, None if side.evaluations else 1)
        ]
        models[model] = overall(case.answer for case in [*own, *held])
        cases += [*own, *held]
    warnings, rest = notes_on(bases, aggregation)
    return Check(
        policy=policy.name,
        profile=aggregation.profile.name,
        run=", ".join(dict.fromkeys(str(side.run.path) for side in sides)),
        baseline=str(baseline.path) if baseline else None,
        answer=overall(models.values()),
        models=models,
        cases=cases,
        notes=[*warnings, *rest],
        warnings=warnings,
        calls={s.name: text for s in sides if (text := calls_text(s.run.results, s.model))},
    )


def unfinished(policy: str, run: str, models: Sequence[str]) -> Check:
    """The answer for as long as a command has given none."""
    answers: dict[str, Answer] = dict.fromkeys(models or ["every model"], "inconclusive")
    cases = [
        Case(model=model, benchmark="run", subject="the run folder", answer=answer, why=_UNFINISHED)
        for model, answer in answers.items()
    ]
    names = {"policy": policy, "profile": "policy's", "run": run or "the run", "baseline": None}
    return Check.model_validate(
        names | {"answer": "inconclusive", "models": answers, "cases": cases, "notes": []}
    )


def counterpart(side: Side, baseline: Run | None, aggregation: Aggregation) -> Side | None:
    """The baseline's model of the same name, at this address or another, or else its only one."""
    models = [entry.model for entry in baseline.tavoss] if baseline else []
    namesakes = [model for model in models if public_name(model) == public_name(side.model)]
    same = [model for model in models if hosts_only(model) == hosts_only(side.model)]
    models = same or namesakes or models
    return (
        Side(baseline, models[0], aggregation.registry) if baseline and len(models) == 1 else None
    )


def _doubts(
    side: Side, base: Side | None, cases: Sequence[Case], has_baseline: bool
) -> Iterator[tuple[str, str]]:
    """What keeps a model from passing whatever its figures are: a subject, and why."""
    applied = {case.bound for case in cases if case.answer != "skipped"}
    if why := side.run.unsettled.get(side.model):
        yield "the run folder", why
    if side.run.results.trial:
        yield "an assessment", "a trial passes no policy"
    if why := why_no_work(side.with_work):
        yield "its replies", why
    if why := why_mixed(side.evaluations.values()):
        yield "its replies", why
    for name, each in side.evaluations.items():
        size = max((made.data.samples for made in each.provenance.values()), default=0)
        if (lost := side.lost(name)) > 0:
            yield name, f"{lost:,} of its {size:,} samples were lost; run it again"
        if each.replaced and each.replaced.samples > size:
            yield (
                name,
                (
                    f"its {size:,} samples replaced a result on {each.replaced.samples:,}, now "
                    f"in {each.replaced.kept_in}; to assess it on less, use --fresh"
                ),
            )
        judged = each.replaced.judged if each.replaced else ()
        if any(not made.scorer.judges for n, made in each.provenance.items() if n in judged):
            yield name, "it replaced a result that a judge had read; add --judge, or use --fresh"
    if has_baseline and REGRESSION not in applied:
        why = (
            "it has none of these figures"
            if base
            else "it has several models, and none of this name"
        )
        yield "the baseline", why
    if not applied:
        yield "the policy", "none of its limits applies to this run"


def _not_run(
    side: Side, policy: Policy, cases: Sequence[Case], registry: Registry
) -> Iterator[tuple[str, str]]:
    """The benchmarks that the policy lists, and that none of its limits has asked for."""
    have = {key.benchmark for key in side.records if side.measured(key)}
    have |= {case.benchmark for case in cases if case.answer != "skipped"}
    for name in policy.benchmarks:
        if name not in have and not is_gated(name, registry):
            yield name, f"the policy needs {name}, which has no figure in this run"
