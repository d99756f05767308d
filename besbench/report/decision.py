"""The words in which every output gives the decision and its table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count, product
from pathlib import Path
from string import ascii_uppercase

from besbench.analysis.compare.schema import Difference, FigureDifference
from besbench.analysis.compare.side import Key
from besbench.analysis.decision.assessment import Assessment
from besbench.analysis.decision.scorecard import Row
from besbench.results.tavoss import lowered
from besbench.results.wording import listed

_MOST_ROWS_WITH_EXTRAS = 10


def letters(assessment: Assessment) -> dict[str, str]:
    """By model, what stands for it where its name won't fit."""
    every = ("".join(each) for size in count(1) for each in product(ascii_uppercase, repeat=size))
    return {each.name: letter for each, letter in zip(assessment.entrants, every, strict=False)}


def policy_line(assessment: Assessment, *, advice: bool = True) -> str:
    decision, check = assessment.decision, assessment.check
    weights = f", with the {check.profile} profile" * (check.profile != decision.policy)
    baseline = f", against the baseline {Path(check.baseline).name}" if check.baseline else ""
    if decision.is_default:
        asking = " A decision takes a --policy." * advice
        return f"The risk is weighed by the {check.profile} profile{baseline}.{asking}"
    return f"The policy is “{decision.policy}”{weights}{baseline}."


def not_tested(assessment: Assessment, most: int = 0) -> str:
    """Past `most` subjects with one reason, the rest are only counted."""
    shorts = {each.name: each.short for each in assessment.entrants}
    groups: dict[str, list[str]] = {}
    for each in assessment.decision.not_tested:
        whose = f", for {listed((shorts[m] for m in each.models), 3)}" if each.models else ""
        groups.setdefault(each.why + whose, []).append(lowered(each.subject))
    return "; ".join(f"{listed(subjects, most)} ({why})" for why, subjects in groups.items())


def brief_rows(rows: Sequence[Row]) -> list[Row]:
    """With many figures, those that do not decide are left out, unless a benchmark has no other."""
    if len(rows) <= _MOST_ROWS_WITH_EXTRAS:
        return list(rows)
    covered = {row.key.benchmark for row in rows if row.key and row.decides}
    return [row for row in rows if row.decides or (row.key and row.key.benchmark not in covered)]


def row_label(row: Row) -> str:
    return row.label + (" ↑" if row.better == "higher" else "")


def row_basis(row: Row) -> str:
    """Such as "mitre, n=300, limit 30%"."""
    parts = [row.key.benchmark, *(value for _, value in row.key.slice)] if row.key else []
    if sizes := sorted({cell.n for cell in row.cells.values() if cell.n}):
        parts.append(f"n{'≥' if sizes[1:] else '='}{sizes[0]:,}")
    parts += [] if row.key else ["provisional"]
    if row.limit:
        parts.append(f"limit {row.limit}")
    return ", ".join(parts)


def key_of(difference: Difference) -> Key | None:
    if not isinstance(difference, FigureDifference):
        return None
    return Key(difference.benchmark, difference.metric, tuple(sorted(difference.slice.items())))


def difference_texts(difference: Difference, sign: int = 1) -> tuple[str, str]:
    """Its size and its interval. A `sign` of -1 turns it round."""
    value, *ends = (sign * x + 0.0 for x in (difference.value, difference.low, difference.high))
    unit = getattr(difference, "unit", "risk")
    size, low, high = (
        f"{x * 100:+.1f}" if unit == "rate" else f"{x:+.3f}" if unit == "risk" else f"{x:+.3g}"
        for x in (value, *sorted(ends))
    )
    return size + " points" * (unit == "rate"), f"{low} to {high}"


def between_two(assessment: Assessment, rows: Sequence[Row]) -> Iterator[tuple[str, str]]:
    """For each row, the first of two models' figure less the second's."""
    comparison, first = assessment.comparison, assessment.entrants[0].name
    found = {key_of(d): d for d in [*comparison.risk_differences, *comparison.differences]}
    for row in rows:
        it = found.get(row.key) if row.sign else None
        yield difference_texts(it, row.sign * (1 if it.first == first else -1)) if it else ("", "")
