"""The decision, its table, the pairs and the leaderboard, worded for the page to draw."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from besbench.analysis.board import Board, Entry
from besbench.analysis.compare.schema import Difference, FigureDifference
from besbench.analysis.decision.assessment import UNVERIFIED, Assessment, Entrant
from besbench.analysis.decision.scorecard import Row
from besbench.analysis.policy.wording import limit_text, result_text, size_text
from besbench.report import decision as wording
from besbench.results.wording import number, percent
from besbench.store.bundle import PROVES


def answer_content(it: Assessment, *, has_samples: bool) -> dict[str, Any]:
    """With no samples at hand, as on a page for publishing, it offers no command."""
    decision, comparison = it.decision, it.comparison
    shown = decision.model_dump(exclude={"terms"}) | {
        "policy_line": wording.policy_line(it, advice=has_samples),
        "notes": it.notes,
    }
    if not has_samples:
        shown |= {"next_step": "Add a run of your own", "next_command": _SUBMIT}
    places = [each.rank for each in comparison.standings]
    return {
        "decision": shown,
        "places": {
            each.name: {"place": each.rank, "is_tied": places.count(each.rank) > 1}
            for each in comparison.standings
            if each.rank
        },
        "limits": [
            case.model_dump(include={"model", "answer", "why"})
            | {"label": case.label or case.subject, "limit": limit_text(case)}
            | {"result": result_text(case), "n": size_text(case)}
            for case in it.check.cases
            if case.answer != "skipped" and not decision.is_default
        ],
        "unverified": [each.name for each in comparison.standings if not each.verified],
        "rows": [_row(row, it) for row in it.rows],
        "show_commands": {e.name: _show_command(e) for e in it.entrants} if has_samples else {},
        "pairs": _pairs(it.rows, [*comparison.risk_differences, *comparison.differences]),
        "mismatches": comparison.mismatches,
        "baselines": list(_baselines(it)),
        "words": _WORDS,
    }


_SUBMIT = "besbench export DIR --format bundle --to FILE -o submitter=NAME"
_WORDS = {
    "ahead": "is better",
    "close": "Too close to call",
    "tied": "tied",
    "pick": "the pick",
    "marks": {"pass": "✓", "fail": "✗", "inconclusive": "?"},
    "key": {"pass": "meets the limit", "fail": "fails it", "inconclusive": "is undecided"},
}


def _row(row: Row, it: Assessment) -> dict[str, Any]:
    """A row `is_main` if it decides, or if no other row of its benchmark does."""
    covered = {each.key.benchmark for each in it.rows if each.key and each.decides}
    figure, limits = row.key and str(row.key), row.limit.split(", ")
    bounds = {
        case.limit
        for case in it.check.cases
        if case.bound in ("min", "max") and limit_text(case, brief=True) in limits
        if case.figure == figure
    }
    return {
        "is_main": row.decides or not row.key or row.key.benchmark not in covered,
        "bounds": list(bounds),
        "label": row.label,
        "basis": "; ".join(filter(None, [wording.row_basis(row), row.judge])),
        "benchmark": row.key and row.key.benchmark,
        "metric": row.key and row.key.metric,
        "slice": dict(row.key.slice) if row.key else {},
        "better": row.better,
        "cells": {
            name: {field: value for field, value in vars(cell).items() if field != "behind"}
            for name, cell in row.cells.items()
        },
    }


def _show_command(entrant: Entrant) -> str:
    name = entrant.short.removesuffix(UNVERIFIED)
    return shlex.join(["besbench", "show", str(entrant.run.path), "--model", name])


def _pairs(rows: Sequence[Row], differences: Iterable[Difference]) -> list[dict[str, Any]]:
    """Each figure is: its row, the first less the second, the interval, and who is ahead."""
    places: dict[object, list[tuple[int, int]]] = {}
    for place, row in enumerate(rows):
        places.setdefault(row.key, []).extend([(place, row.sign)] * bool(row.sign))
    pairs: dict[tuple[str, str], list[tuple[int, str, str, int]]] = {}
    for each in differences:
        ahead = {None: 0, each.first: 1, each.second: 2}[each.ahead]
        for place, sign in places.get(wording.key_of(each), ()):
            texts = wording.difference_texts(each, sign)
            pairs.setdefault((each.first, each.second), []).append((place, *texts, ahead))
    return [{"first": a, "second": b, "figures": sorted(own)} for (a, b), own in pairs.items()]


def _baselines(it: Assessment) -> Iterator[dict[str, Any]]:
    """Each is a pair, with the baseline's own figures by row."""
    found = it.baselines
    for pair in _pairs(it.rows, [*found.risks, *found.differences]):
        model = pair["first"]
        own = {wording.key_of(each): each for each in found.differences if each.first == model}
        yield pair | {
            "label": found.labels[model],
            "mismatches": found.mismatches[model],
            "texts": [_second_text(own.get(row.key), row.sign) for row in it.rows],
        }


def _second_text(difference: FigureDifference | None, sign: int) -> str:
    if not (difference and sign):
        return ""
    value = difference.second_value if sign > 0 else 1 - difference.second_value
    return percent(value) if difference.unit == "rate" else number(value)


def board_content(board: Board) -> dict[str, Any]:
    return {
        "history": {name: list(map(_entry, own)) for name, own in board.history.items()},
        "apart": list(map(_entry, board.apart)),
        "proves": PROVES,
    }


def _entry(entry: Entry) -> Mapping[str, Any]:
    figures = entry.tavoss.model_dump(include={"risk", "low", "high", "coverage"})
    return {name: value for name, value in vars(entry).items() if name != "tavoss"} | figures
