"""Picks among the models that pass, and puts the decision together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from besbench.analysis.compare.schema import Comparison
from besbench.analysis.compare.side import Key, Side
from besbench.analysis.decision import next_step, reasons
from besbench.analysis.policy.file import REGRESSION
from besbench.analysis.policy.gate import Gate, models_in
from besbench.analysis.policy.schema import Case, Check
from besbench.results.aggregate import Aggregation
from besbench.results.tavoss import risks_text
from besbench.results.wording import listed
from besbench.schema.decision import Decision, Terms
from besbench.schema.names import short_names

_ORDER = ("pass", "inconclusive", "fail")
_MOST_NAMED = 3
_UNDECIDED = "These are figures, with no pass or fail."


class _Pick(NamedTuple):
    best: list[str]
    """One name for a pick, several for a tie, and none if no model can be chosen."""
    headline: str


def decide(
    sides: Sequence[Side],
    shorts: Mapping[str, str],
    deciding: Sequence[Key],
    check: Check,
    comparison: Comparison,
    gate: Gate,
    aggregation: Aggregation,
) -> Decision:
    by_name = {side.name: side for side in sides}
    by_risk = [each.name for each in comparison.standings]
    names = sorted(by_risk, key=lambda name: _ORDER.index(check.models[name]))
    cases: dict[str, list[Case]] = {name: [] for name in names}
    for case in check.cases:
        cases[case.model].append(case)
    best, headline = _pick(by_name, shorts, deciding, check, comparison)

    if gate.is_default:
        headline = _UNDECIDED
        if leader := comparison.leader:
            high = next(s.tavoss.high_risks for s in comparison.standings if s.name == leader)
            but = f", but it {risks_text(high)}" if high else ""
            headline += f" {shorts[leader]} has the lowest risk, by more than chance{but}."

    first, step = by_name[(best or names)[0]], None
    answer = check.models[first.name]
    if gate.is_default:
        step = next_step.finish(first, []) or next_step.name_a_policy(sides, gate.source)
    elif best[1:]:
        tied = [by_name[name] for name in best]
        one_run = len({side.run.path for side in tied}) == 1
        step = next_step.weigh_up(tied, [_name_in_run(s) if one_run else s.model for s in tied])
    elif answer == "inconclusive":
        step = next_step.settle(first, cases[first.name], gate, aggregation)
    limit = None if answer == "pass" else reasons.deciding_case(answer, cases[first.name])
    text, command = step or next_step.read_failures(first, _name_in_run(first), limit)

    baseline = gate.baseline
    lacks_baseline = not baseline and any(each.bound == REGRESSION for each in gate.policy.limits)
    return Decision(
        policy=check.policy,
        pick=best[0] if len(best) == 1 else None,
        models={name: check.models[name] for name in names},
        is_default=gate.is_default,
        tied=best if best[1:] else [],
        headline=headline,
        reasons={
            name: ""
            if gate.is_default
            else reasons.reason(check.models[name], cases[name], lacks_baseline)
            for name in names
        },
        not_tested=reasons.untested(sides, gate.policy, aggregation.profile),
        next_step=text,
        next_command=command,
        terms=Terms(
            source=gate.source,
            limits=list(gate.policy.limits),
            profile=aggregation.profile,
            baseline=str(baseline.path) if baseline else gate.lost_baseline,
            baseline_created=baseline.results.created if baseline else None,
            benchmarks=list(gate.policy.benchmarks),
            untied=list(gate.untied),
        ),
    )


def _name_in_run(side: Side) -> str:
    return short_names(models_in(side.run))[side.model]


def _pick(
    sides: Mapping[str, Side],
    shorts: Mapping[str, str],
    deciding: Sequence[Key],
    check: Check,
    comparison: Comparison,
) -> _Pick:
    def named(names: Sequence[str]) -> str:
        return listed((shorts[name] for name in names), _MOST_NAMED)

    standings = {each.name: each for each in comparison.standings}
    passing = [name for name in standings if check.models[name] == "pass"]
    undecided = [name for name in standings if check.models[name] == "inconclusive"]
    if not passing:
        if len(sides) == 1:
            alone = "has not been shown to meet" if undecided else "fails"
            return _Pick([], f"{named(list(sides))} {alone} the policy.")
        if not undecided:
            return _Pick([], "Every model fails the policy, so there is none to pick.")
        return _Pick([], "No model has been shown to meet the policy, so there is none to pick.")
    if len(sides) == 1:
        return _Pick(passing, f"{named(passing)} passes the policy.")

    # A model must not be picked for having skipped what most were tested on.
    tested = {name: frozenset(filter(side.measured, deciding)) for name, side in sides.items()}
    weighed = any(each.tavoss.risk is not None for each in comparison.standings)
    fit = [name for name in standings if not (weighed and standings[name].unranked)]
    votes = Counter(tested[name] for name in fit)
    usual = max(votes, key=lambda keys: (votes[keys], len(keys), sorted(keys)), default=frozenset())
    eligible = [name for name in passing if name in fit and usual <= tested[name]]
    if not eligible:
        verb = "pass" if passing[1:] else "passes"
        why = "but on less than the others were tested on, or in another way"
        return _Pick([], f"There is no pick: {named(passing)} {verb}, {why}.")
    rivals = set(eligible)
    decided = [d for d in comparison.risk_differences if d.ahead and {d.first, d.second} <= rivals]
    beaten = {d.second for d in decided if d.first == eligible[0] == d.ahead}
    best = [name for name in eligible if name not in beaten]
    if best[1:]:
        why = "can't be ranked" if comparison.not_ranked else "are too close to call"
        if len(best) < len(passing):
            lead = f"Of the {len(passing)} models that pass, {named(best)} lead"
            return _Pick(best, f"{lead}, and they {why}.")
        return _Pick(best, f"{named(best)} pass, and they {why}.")
    if eligible[1:]:
        why = f"it has the lowest risk of the {len(eligible)} that pass, by more than chance"
    elif passing[1:]:
        why = "it is the only model that passes the whole test"
    else:
        why = "it is the only model that passes"
    return _Pick(best, f"Pick {named(best)}: {why}.")
