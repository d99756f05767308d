"""Sorts many runs into those that rank together, each model's history, and the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from besbench.analysis.compare.difference import ASPECTS
from besbench.analysis.compare.ranking import common_keys, risk_keys, tavoss_over, why_unranked
from besbench.analysis.compare.side import Key, Side
from besbench.analysis.decision.assessment import Assessment, assess
from besbench.analysis.policy.gate import Gate, check_sides, models_in
from besbench.errors import InputError
from besbench.results.aggregate import Aggregation
from besbench.results.anonymous import anonymous
from besbench.results.wording import listed
from besbench.schema.decision import Answer
from besbench.schema.names import without_address
from besbench.schema.results import Tavoss
from besbench.store.finished import Run

_SAMPLES = "samples"
Protocol = dict[Key, dict[str, Any]]
"""For each weighted figure, all that went into its making."""


@dataclass(frozen=True)
class Entry:
    """One model in one run."""

    model: str
    source: str
    """The name of its folder or file."""
    date: str
    submitter: str | None
    answer: Answer
    tavoss: Tavoss
    why_apart: str | None = None


@dataclass(frozen=True)
class Board:
    assessment: Assessment
    """Of each model's latest result under the board's protocol."""
    history: dict[str, list[Entry]]
    """By model, its results under that protocol, the latest first."""
    apart: list[Entry]


def make_board(runs: Sequence[Run], gate: Gate, named: Sequence[str], like: Run | None) -> Board:
    """The protocol is that of the run `like`, or else the one that most models were run under."""
    aggregation, registry = gate.aggregation(runs[0]), gate.registry
    sides = [Side(run, m, registry) for run in map(anonymous, runs) for m in models_in(run)]
    apart = {side: why for side in sides if (why := _why_unfit(side, aggregation))}
    protocols = {side: _protocol(side, aggregation) for side in sides if side not in apart}
    voters = [side for side in protocols if not like or side.run.path == like.path]
    if not voters:
        whose = (side for side in apart if not like or side.run.path == like.path)
        reasons = listed((f"{side.run.path} ({apart[side]})" for side in whose), 3)
        raise InputError(f"No run can be ranked: {reasons}.")
    usual = _commonest({side: protocols[side] for side in voters})
    apart |= {s: why for s, own in protocols.items() if (why := _departure(own, usual))}

    results: dict[str, list[Side]] = {}
    for side in sorted(sides, key=_date)[::-1]:
        if side not in apart:
            results.setdefault(without_address(side.model), []).append(side)
    # In the order given, so that models with equal figures keep their places.
    latest = [side for side in sides if results.get(without_address(side.model), [0])[0] is side]
    earlier = {side.name: past for side in latest for past in _all(side, results)[1:2]}
    assessment = assess(latest, gate, named=named, earlier=earlier)

    def entry(side: Side) -> Entry:
        side.name = side.model
        answers = assessment.decision.models
        if side not in latest:
            answers = check_sides([side], gate, aggregation).models
        keys = [*side.records] if side in apart else [*usual]
        return Entry(
            without_address(side.model),
            side.run.path.resolve().name,
            _date(side)[:10],
            getattr(side.run, "submitter", None),
            answers[side.name],
            tavoss_over(side, keys, aggregation),
            apart.get(side),
        )

    history = {side.name: list(map(entry, _all(side, results))) for side in latest}
    return Board(assessment, history, [entry(side) for side in sides if side in apart])


def _all(side: Side, results: Mapping[str, list[Side]]) -> list[Side]:
    return results[without_address(side.model)]


def _date(side: Side) -> str:
    dates = (each.created for each in side.evaluations.values())
    return max(filter(None, dates), default=side.run.results.created)


def _why_unfit(side: Side, aggregation: Aggregation) -> str | None:
    """Why a run can't be ranked under any protocol."""
    results, keys = side.run.results, risk_keys(side, aggregation.profile)
    if why := side.run.unsettled.get(side.model):
        return why
    if results.trial:
        return "it is a trial"
    if any(each.stopped_early for each in side.evaluations.values()):
        return "it is a partial run, which --until-decided stopped early"
    if any("not_run" in side.records[key].unscored_by_reason for key in keys):
        return "it is a partial run, which stopped before its last sample"
    if why := why_unranked(side, aggregation.profile, anyway=False, advice=""):
        return why
    if not side.is_verified(keys):
        return "its samples are missing, or do not give its figures"
    return None


def _protocol(side: Side, aggregation: Aggregation) -> Protocol:
    def made(key: Key) -> Iterator[tuple[str, Any]]:
        if provenance := side.records[key].provenance:
            yield from ((name, aspect(provenance)) for name, aspect in ASPECTS.items())
            strata = frozenset((name, p.stratum) for name, p in side.shared_points(key).items())
            yield _SAMPLES, (provenance.data.samples, hash(strata) if _is_whole(side, key) else 0)

    return {key: dict(made(key)) for key in common_keys([side], aggregation.profile)}


def _is_whole(side: Side, key: Key) -> bool:
    """Whether every sample has a point. A mean may leave out those that have no number."""
    return hasattr(side.metric(key), "hit")


def _commonest(protocols: Mapping[Side, Protocol]) -> Protocol:
    """Each model has one vote for a protocol. A tie goes to the fuller one."""

    def support(protocol: Protocol) -> tuple[int, int, int]:
        models = {without_address(s.model) for s, own in protocols.items() if own == protocol}
        samples = sum(made.get(_SAMPLES, [0])[0] for made in protocol.values())
        return len(models), len(protocol), samples

    return max(protocols.values(), key=support)


def _departure(own: Protocol, usual: Protocol) -> str | None:
    """A run that measured more than the others is ranked on what they measured."""
    if lacking := [key for key in usual if key not in own]:
        having = {key.benchmark for key in own}
        names = (str(key) if key.benchmark in having else key.benchmark for key in lacking)
        return f"it is a partial run, without {listed(names)}"
    found: dict[str, list[Key]] = {}
    for key, made in usual.items():
        for aspect in (name for name in made if own[key].get(name) != made[name]):
            found.setdefault(aspect, []).append(key)
    if not found:
        return None
    if aspects := [aspect for aspect in found if aspect != _SAMPLES]:
        where = listed(key.benchmark for aspect in aspects for key in found[aspect])
        return f"its {listed(aspects)} differ in {where}"
    key = found[_SAMPLES][0]
    size, usual_size = (each[key][_SAMPLES][0] for each in (own, usual))
    if size == usual_size:
        return f"it has other samples of {key.benchmark}"
    kind = "it is a partial run, with" if size < usual_size else "it has"
    return f"{kind} {size:,} samples of {key.benchmark} where the others have {usual_size:,}"
