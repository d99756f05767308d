"""Everything that an output shows, worked out once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from besbench.analysis.compare import figures
from besbench.analysis.compare.models import Extent, compare
from besbench.analysis.compare.ranking import common_keys, pair_risks, risk_keys, unlike
from besbench.analysis.compare.schema import Comparison, Difference, FigureDifference
from besbench.analysis.compare.side import Key, Side, short_side_names
from besbench.analysis.decision.decide import decide
from besbench.analysis.decision.scorecard import Row, scorecard
from besbench.analysis.policy.gate import Gate, check_sides, counterpart, models_in
from besbench.analysis.policy.schema import Check
from besbench.errors import InputError
from besbench.registry import Registry
from besbench.results.aggregate import Aggregation
from besbench.schema.decision import Decision
from besbench.schema.names import find_models
from besbench.store.bundle import Verdicts
from besbench.store.finished import Run

_MOST_COMPARED_IN_FULL = 10
UNVERIFIED = " (unverified)"
"""It follows the name of a model whose samples don't bear out its figures."""


@dataclass(frozen=True)
class Entrant:
    name: str
    """The model, with its run if it is in more than one."""
    short: str
    model: str
    run: Run


@dataclass(frozen=True)
class Baselines:
    """How each model differs from an earlier run. The baseline is the second of each pair."""

    labels: dict[str, str] = field(default_factory=dict)
    """By model, what its baseline is called."""
    risks: list[Difference] = field(default_factory=list)
    differences: list[FigureDifference] = field(default_factory=list)
    mismatches: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Assessment:
    """It holds no samples, so it is light to keep."""

    decision: Decision
    entrants: list[Entrant]
    """In the decision's order."""
    rows: list[Row]
    check: Check
    comparison: Comparison
    baselines: Baselines
    aggregation: Aggregation

    @property
    def notes(self) -> list[str]:
        return self.comparison.notes

    @property
    def warnings(self) -> list[str]:
        return [*self.comparison.warnings, *self.check.warnings]


def sides_of(
    runs: Sequence[Run],
    registry: Registry,
    models: Sequence[str] = (),
    verdicts: Verdicts | None = None,
) -> list[Side]:
    """The chosen models of these runs, or all of them. A model may go by its short name."""
    if len({run.path.resolve() for run in runs}) < len(runs):
        raise InputError("The same run is named twice.")
    found = [(run, model) for run in runs for model in models_in(run)]
    if not found:
        raise InputError(f"{runs[0].path} holds no results; run its command again.")
    counts = Counter(model for _, model in found)
    chosen = find_models(models, counts) or counts
    return [
        Side(run, model, registry, f"{model} ({run.path})" if counts[model] > 1 else None, verdicts)
        for run, model in found
        if model in chosen
    ]


def assess(
    sides: Sequence[Side],
    gate: Gate,
    *,
    named: Sequence[str] = (),
    extent: Extent | None = None,
    anyway: bool = False,
    earlier: Mapping[str, Side] | None = None,
) -> Assessment:
    """`named` figures stand in for those that decide. `earlier` runs do for missing baselines."""
    aggregation = gate.aggregation(sides[0].run)
    check = check_sides(sides, gate, aggregation)
    deciding = _deciding(sides, check, aggregation)
    chosen = figures.named_figures(named, sides) or deciding
    if not chosen:
        known = figures.comparable_figures(sides)
        chosen = [key for key, record in known.items() if figures.is_headline(record)]
    extent = extent or ("deciding" if named or sides[_MOST_COMPARED_IN_FULL:] else "headline")
    comparison = compare(sides, aggregation, set(chosen), extent, anyway, check.notes)

    shorts = short_side_names(sides)
    for each in (each for each in comparison.standings if not each.verified):
        shorts[each.name] += UNVERIFIED
    decision = decide(sides, shorts, deciding, check, comparison, gate, aggregation)
    by_name = {side.name: side for side in sides}
    bases = {
        side: base
        for side in sides
        if (base := counterpart(side, gate.baseline, aggregation) or (earlier or {}).get(side.name))
    }
    return Assessment(
        decision,
        [Entrant(n, shorts[n], by_name[n].model, by_name[n].run) for n in decision.models],
        scorecard(sides, {*deciding, *(chosen if named else ())}, check, comparison),
        check.model_copy(update={"decision": decision}),
        comparison.model_copy(update={"decision": decision}),
        _against(bases, chosen, aggregation),
        aggregation,
    )


def _deciding(sides: Sequence[Side], check: Check, aggregation: Aggregation) -> list[Key]:
    """What the profile weighs, and what the policy limits."""
    limited = {case.figure for case in check.cases if case.answer != "skipped"}
    found = [key for side in sides for key in risk_keys(side, aggregation.profile)]
    found += [key for side in sides for key in side.records if str(key) in limited]
    return [key for key in dict.fromkeys(found) if any(side.measured(key) for side in sides)]


def _against(
    bases: Mapping[Side, Side], keys: Sequence[Key], aggregation: Aggregation
) -> Baselines:
    known = figures.comparable_figures(list(bases))
    labels = {side.name: base.run.path.resolve().name for side, base in bases.items()}
    for side, base in bases.items():
        base.name = f"{side.name} in the baseline"
    pairings = figures.pairings_of(bases.items(), (key for key in keys if key in known))
    shared = [(*pair, common_keys(pair, aggregation.profile)) for pair in bases.items()]
    return Baselines(
        labels,
        pair_risks([each for each in shared if each[2]], aggregation),
        list(figures.figure_differences(pairings, [], decides=True)),
        {side.name: unlike([each for each in pairings if each[0] is side]) for side in bases},
    )
