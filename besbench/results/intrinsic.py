"""Records of what the model is. What can't be known stays unknown."""

from collections.abc import Mapping, Sequence
from typing import Any

from besbench.results.intervals import median
from besbench.results.records import classified
from besbench.results.schema import INTRINSIC, Record

_UNDER_LOAD = "measured under this run's own load"


def intrinsic_records(
    model: str, facts: Mapping[str, Any], timings: Sequence[tuple[float, int | None]]
) -> list[Record]:
    """`timings` has the seconds and output tokens of each answer."""

    def record(metric: str, title: str, unit: str, category: str, **fields: Any) -> Record:
        place = classified(category)
        return Record(
            model=model,
            benchmark=INTRINSIC,
            metric=metric,
            title=title,
            unit=unit,
            **place,
            **fields,
        )

    def fact(metric: str, title: str, unit: str, category: str) -> Record:
        reason = None if metric in facts else "the back end does not tell"
        return record(metric, title, unit, category, value=facts.get(metric), reason=reason)

    def timed(metric: str, title: str, unit: str, better: str, values: list[float]) -> Record:
        found: dict[str, Any] = {"value": None, "reason": "no answer was timed and counted"}
        if values:
            found = {**median(values)._asdict(), "n": len(values), "caveats": [_UNDER_LOAD]}
        return record(metric, title, unit, "efficiency", better=better, **found)

    speeds = [tokens / seconds for seconds, tokens in timings if tokens]
    return [
        fact("parameter_count", "Parameters", "parameters", "size"),
        fact("architecture", "Architecture", "name", "architecture"),
        timed("latency", "Median time for a reply", "seconds", "lower", [s for s, _ in timings]),
        timed("tokens_per_second", "Median speed of a reply", "tokens/second", "higher", speeds),
    ]
