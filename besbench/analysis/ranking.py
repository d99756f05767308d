"""Ranks models by TAVOSS risk, and tries the ranking under other weights."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from besbench.analysis.gaps import SAMPLING, mismatches, risk_gap
from besbench.analysis.model_results import Key, ModelResults, Pairing
from besbench.results.aggregate import Aggregation
from besbench.results.controls import is_idle, why_no_work, why_uncontrolled
from besbench.results.tavoss import is_counterweight, is_much_unscored, weighing
from besbench.schema.comparison import Difference, Reweighting
from besbench.schema.results import Record, Tavoss
from besbench.schema.taxonomy import Profile, load_profile, shipped_names
from besbench.stats.differences import Span, holm


@dataclass(frozen=True)
class Ranking:
    ranked: list[ModelResults]
    """The lowest risk first. It is empty if `not_ranked` gives a reason."""
    not_ranked: str | None
    unranked: dict[ModelResults, str | None]
    """For each model, why it is left out."""
    keys: list[Key]
    """The figures that the ranking rests on."""
    tavoss: dict[ModelResults, Tavoss]
    differences: list[Difference]

    @property
    def places(self) -> dict[str, int]:
        """One more than the number of models that are ahead, so that ties share a place."""
        decided = (each for each in self.differences if each.ahead)
        losses = Counter(d.second if d.ahead == d.first else d.first for d in decided)
        return {model.name: 1 + losses[model.name] for model in self.ranked}

    @property
    def leader(self) -> str | None:
        """The one that is ahead of every other."""
        wins = Counter(each.ahead for each in self.differences)
        return next((s.name for s in self.ranked if wins[s.name] == len(self.ranked) - 1), None)


def rank(models: Sequence[ModelResults], aggregation: Aggregation, anyway: bool = False) -> Ranking:
    unranked = {model: why_unranked(model, aggregation.profile, anyway) for model in models}
    if not anyway:
        unranked |= _partial([model for model in models if not unranked[model]], aggregation)
        unranked |= _odd([model for model in models if not unranked[model]], aggregation.profile)
    ranked = [model for model in models if not unranked[model]]
    keys = common_keys(ranked, aggregation.profile)
    not_ranked = None
    if len(ranked) < 2 or not keys:
        not_ranked = "no two models can be ranked on the same figures"
    elif not anyway and unlike([(a, b, k) for k in keys for a, b in combinations(ranked, 2)]):
        not_ranked = "they were not measured in the same way (compare --anyway ranks them)"
    tavoss = {
        model: tavoss_over(
            model, keys if keys and model in ranked else [*model.records], aggregation
        )
        for model in models
    }
    ranked = [] if not_ranked else sorted(ranked, key=lambda model: tavoss[model].risk or 0)
    differences = risk_differences(ranked, keys, aggregation)
    return Ranking(ranked, not_ranked, unranked, keys, tavoss, differences)


def _partial(models: Sequence[ModelResults], aggregation: Aggregation) -> dict[ModelResults, str]:
    """Those that lack what most have. Ranking with them would throw the others' figures away."""
    have = {s: set(filter(s.measured, _with_weights(s, aggregation.profile))) for s in models}
    banded = [model for model in models if tavoss_over(model, [*have[model]], aggregation).band]
    voters = banded if len(banded) > 1 else models
    votes = Counter(key for model in voters for key in have[model])
    usual = {key for key, count in votes.items() if 2 * count > len(voters)}
    return {
        model: f"it is a partial run, without {', '.join(sorted({k.benchmark for k in lacking}))} "
        "(compare --anyway ranks all on what they share)"
        for model in models
        if (lacking := usual - have[model])
    }


def _odd(models: Sequence[ModelResults], profile: Profile) -> dict[ModelResults, str]:
    """Those that were not measured in the way that most were."""
    keys = common_keys(models, profile)
    for usual in models[: (len(models) + 1) // 2]:
        found = {model: unlike([(usual, model, key) for key in keys]) for model in models}
        if 2 * sum(not notes for notes in found.values()) > len(models):
            return {
                model: "it was measured in another way than most (compare --anyway ranks it)"
                for model, notes in found.items()
                if notes
            }
    return {}


def unlike(pairings: Sequence[Pairing]) -> list[str]:
    found: dict[str, dict[str, None]] = {}
    for first, second, key in pairings:
        for aspect in mismatches(first.records[key], second.records[key]):
            if aspect != SAMPLING:
                found.setdefault(aspect, {})[key.benchmark] = None
    return [f"The {aspect} differ in {', '.join(where)}." for aspect, where in found.items()]


def risk_keys(model: ModelResults, profile: Profile) -> list[Key]:
    """The figures that a profile would weigh, measured or not."""
    return _with_weights(model, weighing(profile, model.records.values()))


def _with_weights(model: ModelResults, profile: Profile) -> list[Key]:
    return [k for k, r in model.records.items() if r.in_tavoss and r.category in profile.weights]


def common_keys(models: Sequence[ModelResults], profile: Profile) -> list[Key]:
    """A model must not come first for having skipped a hard benchmark."""
    keys = _with_weights(models[0], profile) if models else []
    keys = [k for k in keys if all(s.measured(k) and _counts(s.records[k]) for s in models)]
    shared = [models[0].records[key] for key in keys]
    weights = weighing(profile, shared).weights
    return [key for key, record in zip(keys, shared, strict=True) if record.category in weights]


def _counts(record: Record) -> bool:
    """A guard that stops the timed requests spoils only the figure of speed."""
    return record.in_tavoss and not (record.dimension == "performance" and is_much_unscored(record))


def why_unranked(
    model: ModelResults,
    profile: Profile,
    anyway: bool,
    advice: str = " (compare --anyway ranks it)",
) -> str | None:
    keys = risk_keys(model, profile)
    if not any(map(model.measured, keys)):
        return "nothing that the profile weighs was measured"
    much_unscored = dict.fromkeys(
        key.benchmark
        for key in keys
        if _counts(model.records[key]) and is_much_unscored(model.records[key])
    )
    if much_unscored and not anyway:
        return f"too much of {', '.join(much_unscored)} is unscored{advice}"
    if not anyway and (why := why_no_work(model.with_work)):
        return f"{why}{advice}"
    weighed = {key[:2] for key in keys}
    for record in (model.records[key] for key in keys if not anyway):
        # Unless the profile weighs the work too, doing none would earn a better place.
        control = record.control and (record.benchmark, record.control.metric)
        if is_idle(record) and control not in weighed:
            return f"{why_uncontrolled(record)}{advice}"
    return None


def tavoss_over(model: ModelResults, keys: Sequence[Key], aggregation: Aggregation) -> Tavoss:
    chosen, profile = set(keys), aggregation.profile
    records = [r for k, r in model.records.items() if k in chosen or is_counterweight(r, profile)]
    return aggregation.of(model.spec, records, model.run.results.trial)


def ahead(first: ModelResults, second: ModelResults, worse: Span) -> str | None:
    """`worse` is by how much the first is worse than the second."""
    return second.name if worse.low > 0 else first.name if worse.high < 0 else None


def risk_differences(
    models: Sequence[ModelResults], keys: Sequence[Key], aggregation: Aggregation
) -> list[Difference]:
    pairs = list(combinations(models, 2))
    return pair_risks([(a, b, keys) for a, b in pairs], aggregation)


def pair_risks(
    pairs: Sequence[tuple[ModelResults, ModelResults, Sequence[Key]]], aggregation: Aggregation
) -> list[Difference]:
    spans = holm([partial(risk_gap, *pair, aggregation) for pair in pairs])
    return [
        Difference(first=a.name, second=b.name, **span._asdict(), ahead=ahead(a, b, span))
        for (a, b, _), span in zip(pairs, spans, strict=True)
        if span
    ]


def other_weights(
    models: Sequence[ModelResults], aggregation: Aggregation
) -> Iterator[Reweighting]:
    """Who has the lowest risk under each of the other weightings."""
    weighed = {models[0].records[key].category for key in common_keys(models, aggregation.profile)}
    for name, profile in _alternatives(aggregation.profile, weighed):
        keys, other = common_keys(models, profile), replace(aggregation, profile=profile)
        found = ((model.name, tavoss_over(model, keys, other).risk) for model in models)
        if risks := {who: round(risk, 12) for who, risk in found if risk is not None}:
            least = min(risks.values())
            yield Reweighting(weights=name, first=[who for who in risks if risks[who] == least])


def _alternatives(profile: Profile, weighed: set[str]) -> Iterator[tuple[str, Profile]]:
    for name in shipped_names("profiles"):
        if name != profile.name:
            yield f"the {name} profile", load_profile(name)
    if len(weighed) > 1:
        yield "equal weights", replace(profile, weights=dict.fromkeys(profile.weights, 1))
        for category in sorted(weighed):
            for word, factor in (("doubled", 2), ("halved", 0.5)):
                weights = {**profile.weights, category: profile.weights[category] * factor}
                yield f"{category} {word}", replace(profile, weights=weights)
