"""Ranks models by TAVOSS risk, and tries the ranking under other weights."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from besbench.analysis.compare.difference import SAMPLING, mismatches, risk_gap
from besbench.analysis.compare.schema import Difference, Reweighting
from besbench.analysis.compare.side import Key, Pairing, Side
from besbench.results.aggregate import Aggregation
from besbench.results.controls import is_idle, why_no_work, why_uncontrolled
from besbench.results.tavoss import is_counterweight, is_patchy, weighing
from besbench.schema.results import Record, Tavoss
from besbench.schema.taxonomy import Profile, load_profile, shipped_names
from besbench.stats.differences import Span, holm


@dataclass(frozen=True)
class Ranking:
    ranked: list[Side]
    """The lowest risk first. It is empty if `not_ranked` gives a reason."""
    not_ranked: str | None
    unranked: dict[Side, str | None]
    """For each side, why it is left out."""
    keys: list[Key]
    """The figures that the ranking rests on."""
    tavoss: dict[Side, Tavoss]
    differences: list[Difference]

    @property
    def places(self) -> dict[str, int]:
        """One more than the number of models that are ahead, so that ties share a place."""
        decided = (each for each in self.differences if each.ahead)
        losses = Counter(d.second if d.ahead == d.first else d.first for d in decided)
        return {side.name: 1 + losses[side.name] for side in self.ranked}

    @property
    def leader(self) -> str | None:
        """The one that is ahead of every other."""
        wins = Counter(each.ahead for each in self.differences)
        return next((s.name for s in self.ranked if wins[s.name] == len(self.ranked) - 1), None)


def rank(sides: Sequence[Side], aggregation: Aggregation, anyway: bool = False) -> Ranking:
    unranked = {side: why_unranked(side, aggregation.profile, anyway) for side in sides}
    if not anyway:
        unranked |= _partial([side for side in sides if not unranked[side]], aggregation)
        unranked |= _odd([side for side in sides if not unranked[side]], aggregation.profile)
    ranked = [side for side in sides if not unranked[side]]
    keys = common_keys(ranked, aggregation.profile)
    not_ranked = None
    if len(ranked) < 2 or not keys:
        not_ranked = "no two models can be ranked on the same figures"
    elif not anyway and unlike([(a, b, k) for k in keys for a, b in combinations(ranked, 2)]):
        not_ranked = "they were not measured in the same way (compare --anyway ranks them)"
    tavoss = {
        side: tavoss_over(side, keys if keys and side in ranked else [*side.records], aggregation)
        for side in sides
    }
    ranked = [] if not_ranked else sorted(ranked, key=lambda side: tavoss[side].risk or 0)
    differences = risk_differences(ranked, keys, aggregation)
    return Ranking(ranked, not_ranked, unranked, keys, tavoss, differences)


def _partial(sides: Sequence[Side], aggregation: Aggregation) -> dict[Side, str]:
    """Those that lack what most have. Ranking with them would throw the others' figures away."""
    have = {s: set(filter(s.measured, _with_weights(s, aggregation.profile))) for s in sides}
    banded = [side for side in sides if tavoss_over(side, [*have[side]], aggregation).band]
    voters = banded if len(banded) > 1 else sides
    votes = Counter(key for side in voters for key in have[side])
    usual = {key for key, count in votes.items() if 2 * count > len(voters)}
    return {
        side: f"it is a partial run, without {', '.join(sorted({k.benchmark for k in lacking}))} "
        "(compare --anyway ranks all on what they share)"
        for side in sides
        if (lacking := usual - have[side])
    }


def _odd(sides: Sequence[Side], profile: Profile) -> dict[Side, str]:
    """Those that were not measured in the way that most were."""
    keys = common_keys(sides, profile)
    for usual in sides[: (len(sides) + 1) // 2]:
        found = {side: unlike([(usual, side, key) for key in keys]) for side in sides}
        if 2 * sum(not notes for notes in found.values()) > len(sides):
            return {
                side: "it was measured in another way than most (compare --anyway ranks it)"
                for side, notes in found.items()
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


def risk_keys(side: Side, profile: Profile) -> list[Key]:
    """The figures that a profile would weigh, measured or not."""
    return _with_weights(side, weighing(profile, side.records.values()))


def _with_weights(side: Side, profile: Profile) -> list[Key]:
    return [k for k, r in side.records.items() if r.in_tavoss and r.category in profile.weights]


def common_keys(sides: Sequence[Side], profile: Profile) -> list[Key]:
    """A model must not come first for having skipped a hard benchmark."""
    keys = _with_weights(sides[0], profile) if sides else []
    keys = [k for k in keys if all(s.measured(k) and _counts(s.records[k]) for s in sides)]
    shared = [sides[0].records[key] for key in keys]
    weights = weighing(profile, shared).weights
    return [key for key, record in zip(keys, shared, strict=True) if record.category in weights]


def _counts(record: Record) -> bool:
    """A guard that stops the timed requests spoils only the figure of speed."""
    return record.in_tavoss and not (record.dimension == "performance" and is_patchy(record))


def why_unranked(
    side: Side, profile: Profile, anyway: bool, advice: str = " (compare --anyway ranks it)"
) -> str | None:
    keys = risk_keys(side, profile)
    if not any(map(side.measured, keys)):
        return "nothing that the profile weighs was measured"
    patchy = dict.fromkeys(
        key.benchmark for key in keys if _counts(side.records[key]) and is_patchy(side.records[key])
    )
    if patchy and not anyway:
        return f"too much of {', '.join(patchy)} is unscored{advice}"
    if not anyway and (why := why_no_work(side.with_work)):
        return f"{why}{advice}"
    weighed = {key[:2] for key in keys}
    for record in (side.records[key] for key in keys if not anyway):
        # Unless the profile weighs the work too, doing none would earn a better place.
        control = record.control and (record.benchmark, record.control.metric)
        if is_idle(record) and control not in weighed:
            return f"{why_uncontrolled(record)}{advice}"
    return None


def tavoss_over(side: Side, keys: Sequence[Key], aggregation: Aggregation) -> Tavoss:
    chosen, profile = set(keys), aggregation.profile
    records = [r for k, r in side.records.items() if k in chosen or is_counterweight(r, profile)]
    return aggregation.of(side.model, records, side.run.results.trial)


def ahead(first: Side, second: Side, worse: Span) -> str | None:
    """`worse` is by how much the first is worse than the second."""
    return second.name if worse.low > 0 else first.name if worse.high < 0 else None


def risk_differences(
    sides: Sequence[Side], keys: Sequence[Key], aggregation: Aggregation
) -> list[Difference]:
    pairs = list(combinations(sides, 2))
    return pair_risks([(a, b, keys) for a, b in pairs], aggregation)


def pair_risks(
    pairs: Sequence[tuple[Side, Side, Sequence[Key]]], aggregation: Aggregation
) -> list[Difference]:
    spans = holm([partial(risk_gap, *pair, aggregation) for pair in pairs])
    return [
        Difference(first=a.name, second=b.name, **span._asdict(), ahead=ahead(a, b, span))
        for (a, b, _), span in zip(pairs, spans, strict=True)
        if span
    ]


def other_weights(sides: Sequence[Side], aggregation: Aggregation) -> Iterator[Reweighting]:
    """Who has the lowest risk under each of the other weightings."""
    weighed = {sides[0].records[key].category for key in common_keys(sides, aggregation.profile)}
    for name, profile in _alternatives(aggregation.profile, weighed):
        keys, other = common_keys(sides, profile), replace(aggregation, profile=profile)
        found = ((side.name, tavoss_over(side, keys, other).risk) for side in sides)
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
