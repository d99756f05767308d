"""Ranks models, and finds how they differ."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import Literal

from besbench.analysis.compare import figures, ranking
from besbench.analysis.compare.difference import SAMPLING, is_same_data, mismatches
from besbench.analysis.compare.schema import Change, Comparison, Standing
from besbench.analysis.compare.side import Key, Pairing, Side, short_side_names
from besbench.metrics.average import Point
from besbench.results.aggregate import Aggregation
from besbench.schema.taxonomy import Profile

Extent = Literal["deciding", "headline", "changes", "everything"]
"""How much is compared. Each takes in those before it; "changes" are single samples' verdicts."""


def compare(
    sides: Sequence[Side],
    aggregation: Aggregation,
    deciding: Collection[Key],
    extent: Extent,
    anyway: bool = False,
    about: Sequence[str] = (),
) -> Comparison:
    """`about` are notes on the models themselves."""
    profile, found = aggregation.profile, ranking.rank(sides, aggregation, anyway)
    ranked, places = found.ranked, found.places
    sides = [*ranked, *(side for side in sides if side not in ranked)]
    known = figures.comparable_figures(sides)
    # A model that is left out of the ranking must not widen the others' intervals.
    first = figures.pairings_of(
        list(combinations(ranked or sides, 2)), (key for key in known if key in deciding)
    )
    wanted = (
        key
        for key, record in known.items()
        if key in deciding
        or extent == "everything"
        or (extent != "deciding" and (figures.is_headline(record) or record.in_tavoss))
    )
    taken = set(first)
    every = figures.pairings_of(list(combinations(sides, 2)), wanted)
    warnings = list(_warnings(sides, found, every, profile))
    notes = [*warnings, *about, *_notes(found, every, profile)]
    differences = [
        *figures.figure_differences(first, notes, decides=True),
        *figures.figure_differences([p for p in every if p not in taken], notes, decides=False),
    ]
    weighed = any(ranking.risk_keys(side, profile) for side in sides)
    incomplete = weighed and (found.not_ranked or any(found.unranked.values()))
    incomplete = incomplete or any(side.run.unsettled for side in sides)
    in_full = extent in ("changes", "everything")
    return Comparison(
        profile=profile.name,
        standings=[
            Standing(
                name=side.name,
                model=side.model,
                run=str(side.run.path),
                tavoss=found.tavoss[side],
                unranked=found.unranked[side],
                verified=side.is_verified(
                    k for k, r in side.records.items() if r.in_tavoss or k in deciding
                ),
                rank=places.get(side.name),
            )
            for side in sides
        ],
        not_ranked=found.not_ranked,
        leader=found.leader,
        risk_differences=found.differences,
        other_weights=list(ranking.other_weights(ranked, aggregation)) if ranked else [],
        differences=differences,
        changes=list(_changes(every)) if in_full else [],
        mismatches=ranking.unlike(every),
        notes=list(dict.fromkeys(notes)),
        warnings=warnings,
        exit_status=3 if incomplete or not differences else 0,
    )


def _warnings(
    sides: Sequence[Side], found: ranking.Ranking, pairings: Sequence[Pairing], profile: Profile
) -> Iterator[str]:
    shorts = short_side_names(sides)
    yield from ranking.unlike(pairings)
    if sides[1:] and any(ranking.risk_keys(side, profile) for side in sides):
        if found.not_ranked:
            yield f"There is no ranking: {found.not_ranked}."
        for side, why in found.unranked.items():
            yield from [f"{shorts[side.name]} is not ranked: {why}."] if why else ()


def _notes(found: ranking.Ranking, pairings: Sequence[Pairing], profile: Profile) -> Iterator[str]:
    ranked, keys = found.ranked, found.keys
    weighed = [(side, ranking.risk_keys(side, profile)) for side in ranked]
    left = {str(k) for side, own in weighed for k in own if side.measured(k) and k not in keys}
    if left:
        yield f"The overall risk leaves out what not every model has: {', '.join(sorted(left))}."
    if any(SAMPLING in mismatches(a.records[key], b.records[key]) for a, b, key in pairings):
        yield "The sampling settings differ: temperature, top-p, token cap or seed."


def _changes(pairings: Sequence[Pairing]) -> Iterator[Change]:
    seen = set()
    for first, second, key in pairings:
        made = first.records[key].provenance
        if key.slice or not made or not is_same_data(first.records[key], second.records[key]):
            continue
        theirs = second.shared_points(key)
        for sample, point in sorted(first.shared_points(key).items(), key=lambda x: x[1].sample):
            name = first, second, key.benchmark, made.scorer.name, sample
            if sample in theirs and _label(point) != _label(theirs[sample]) and name not in seen:
                seen.add(name)
                yield Change(
                    first=first.name,
                    second=second.name,
                    benchmark=key.benchmark,
                    scorer=made.scorer.name,
                    sample=point.sample,
                    first_verdict=_label(point),
                    second_verdict=_label(theirs[sample]),
                )


def _label(point: Point) -> str:
    return point.verdict.label or f"unscored ({point.verdict.reason})"
