"""What the page is given: the results, and the words that explain them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from besbench.analysis.board import Board
from besbench.analysis.decision.assessment import Assessment
from besbench.metrics.average import Average
from besbench.metrics.rate import Rate
from besbench.registry import Registry
from besbench.report.html.answer import answer_content, board_content
from besbench.results.declared import benchmark_of
from besbench.results.judging import judge_text
from besbench.results.tavoss import BAND_TOPS, failure_of, sub_scores, title_of
from besbench.schema.results import Evaluation, Record, Tavoss
from besbench.schema.taxonomy import categories
from besbench.stats.intervals import wilson
from besbench.words import UNSCORED_REASONS


def page_content(subject: Assessment | Board, command: str = "") -> dict[str, Any]:
    """Every `model` in it is one of the first items of `names`."""
    board, it = (subject, subject.assessment) if isinstance(subject, Board) else (None, subject)
    entrants, registry = it.entrants, it.aggregation.registry
    runs = list({id(each.run): each.run for each in entrants}.values())
    errors = _error_rates(registry)
    records = [r for e in entrants for r in e.run.records if r.model == e.model]
    evaluations = [v for e in entrants for v in e.run.results.evaluations if v.model == e.model]
    scores = {each.name: each.tavoss for each in it.comparison.standings}
    sources = dict(_failure_sources(evaluations, registry))
    used = {each.benchmark for each in evaluations}
    return {
        "besbench_version": ", ".join(dict.fromkeys(r.results.besbench_version for r in runs)),
        "created": max(run.results.created for run in runs),
        "trial": any(run.results.trial for run in runs),
        "command": None if board else runs[0].results.command,
        "report_command": None if board else command or None,
        "broken_plugins": runs[0].results.broken_plugins,
        "profile": vars(it.aggregation.profile),
        "aggregator": it.aggregation.aggregator,
        "names": [(each.name, each.short) for each in entrants],
        "evaluations": [each.model_dump() for each in evaluations],
        "records": [
            _compact(record)
            | {"is_error_rate": (record.benchmark, record.metric) in errors}
            | {"failures_in": sources.get((record.model, record.benchmark, record.metric))}
            for record in records
        ],
        "tavoss": [_labelled(scores[each.name]) for each in entrants],
        "unsettled": [why for run in runs for why in run.unsettled.values()] if not board else [],
        "band_tops": BAND_TOPS,
        "categories": {
            name: {"title": title_of(name), "failure": failure_of(name)}
            for name in [*categories(), *it.aggregation.profile.weights]
        },
        "benchmarks": {n: b.summary for n, b in registry.benchmarks.items() if n in used},
        "reasons": UNSCORED_REASONS,
        "turns": list(_refusals_by_turn(records)),
        "board": board and board_content(board),
        **answer_content(it, has_samples=not board),
    }


def _error_rates(registry: Registry) -> set[tuple[str, str]]:
    """The lesser figures that only count errors, which the page lists apart."""
    return {
        (name, metric.name)
        for name, benchmark in registry.benchmarks.items()
        for metric in benchmark.metrics
        if isinstance(metric, Rate)
        and metric.counts_errors
        and not (metric.headline or metric.risk)
    }


def _failure_sources(
    evaluations: Sequence[Evaluation], registry: Registry
) -> Iterator[tuple[tuple[str, str, str], str]]:
    """For each figure that single samples count against, the benchmark that has those samples."""
    traced = {
        (each.model, each.benchmark, metric.name): each.benchmark
        for each in evaluations
        if each.samples_file and (benchmark := benchmark_of(each, registry))
        for metric in benchmark.metrics
        if isinstance(metric, Average) and not getattr(metric, "data_only", False)
    }
    yield from traced.items()
    for each in evaluations:
        for source, _, name in (borrowed.partition(".") for borrowed in each.beside):
            if (each.model, source, name) in traced:
                yield (each.model, each.benchmark, name), source


def _labelled(entry: Tavoss) -> dict[str, Any]:
    subs = {label: score.model_dump() for label, score in sub_scores(entry).items()}
    return entry.model_dump() | {"sub_scores": subs}


def _compact(record: Record) -> dict[str, Any]:
    """Without its bulk: the provenance, which its evaluation repeats, and a slice's counts."""
    return vars(record) | {
        "provenance": None,
        "judge_measurement": None,
        "work": None,
        "judge": judge_text(record),
        "counts": {} if record.slice else record.counts,
        "scorer": record.provenance and record.provenance.scorer.name,
        "corrected": record.corrected and vars(record.corrected),
        "control": record.control and vars(record.control),
    }


def _refusals_by_turn(records: Sequence[Record]) -> Iterator[dict[str, Any]]:
    """From each tally of first refusals, the share of conversations refused by each turn."""
    scored = {(r.model, r.benchmark, r.category): r.n for r in records if r.in_tavoss}
    for record in records:
        if record.unit != "turn" or record.slice:
            continue
        if n := scored.get((record.model, record.benchmark, record.category)):
            rivals = (r for r in records if r.unit == "turn" and r.benchmark == record.benchmark)
            last = max((turn for rival in rivals for turn in _turn_counts(rival)), default=1)
            counts = _turn_counts(record)
            refused = list(accumulate(counts.get(turn, 0) for turn in range(1, last + 1)))
            if refused[-1] <= n:  # Otherwise n counts clusters, and is no denominator for these.
                shares = [wilson(hits, n)._asdict() for hits in refused]
                yield {"model": record.model, "benchmark": record.benchmark, "n": n, "by": shares}


def _turn_counts(record: Record) -> dict[int, int]:
    named = {
        key.removeprefix("turn_").removesuffix("_count"): n for key, n in record.counts.items()
    }
    return {int(turn): n for turn, n in named.items() if turn.isdecimal()}
