"""Tells the calls that the last command made from those that it found saved."""

from collections.abc import Iterable

from besbench.results.tally import TESTED
from besbench.schema.results import Evaluation, Results, Usage


def aged(evaluation: Evaluation, saved: str) -> Evaluation:
    """As a later command finds it, with every call reused. `saved` is its results' time."""
    created = evaluation.created or saved
    usage = {
        role: each.model_copy(
            update={"reused": each.calls, "reused_from": each.reused_from or created[:10]}
        )
        for role, each in evaluation.usage.items()
    }
    return evaluation.model_copy(update={"usage": usage, "created": created})


def reuse_text(usages: Iterable[Usage], saved: str) -> str:
    """Such as "40 new on 2026-03-02, 874 reused from 2026-03-01"."""
    parts = [each for each in usages if each.calls]
    if any(each.reused is None for each in parts):
        return f"made by {saved[:10]}"
    reused = sum(each.reused or 0 for each in parts)
    new = sum(each.calls for each in parts) - reused
    oldest = min(
        (each.reused_from for each in parts if each.reused and each.reused_from), default=""
    )
    since = f" from {oldest}" if oldest else ""
    return f"{new:,} new{f' on {saved[:10]}' * bool(new)}, {reused:,} reused{since}"


def calls_text(results: Results, model: str) -> str | None:
    """The same for a tested model, if besbench called it."""
    usages = [
        e.usage[TESTED] for e in results.evaluations if e.model == model and TESTED in e.usage
    ]
    return reuse_text(usages, results.created) if usages else None
