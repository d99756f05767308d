"""How wide a margin a pass takes at a sample size, and how many more samples would settle it."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil, floor, inf, log10
from typing import Any

from besbench.analysis.model_results import Key, ModelResults
from besbench.schema.results import DataUsed
from besbench.stats.differences import z_for
from besbench.stats.intervals import Z

Spread = Callable[[float], float]
"""One sample's variance, up to a factor, if the true figure were the given one."""


def growth(value: float, low: float, high: float, limit: float, spread: Spread) -> float:
    """By what factor the sample must grow for the interval to clear the limit, at this value."""
    end = high if value < limit else low
    if abs(value - limit) < 1e-12 or spread(limit) <= 0:
        return inf
    # An end that was cut off at 0 or 1 tells nothing of the spread there.
    reach = (end - value) ** 2 / (spread(end) if spread(end) > 0 else spread(limit))
    return max(reach * spread(limit) / (limit - value) ** 2, 1)


def shortfall(factor: float, data: Mapping[str, DataUsed]) -> dict[str, Any]:
    """A case's fields, if each of these benchmarks had to grow by this factor."""
    have, room = (sum(getattr(each, n) for each in data.values()) for n in ("samples", "available"))
    growing = [name for name, each in data.items() if each.samples < each.available]
    if factor == inf or not have:
        advice = "no number of samples would settle it, if the result stays where it is"
        return {"why": advice, "data_too_small": True, "sampled_from": growing}
    more = _rounded_up(max(have * (factor - 1), 1))
    too_small = have * factor > room or not growing
    if too_small:
        advice = (
            f"the data set is too small to settle it: that would take about {more:,} more "
            f"samples, and it has {f'{room - have:,}' if growing else 'no'} more"
        )
    else:
        more = min(more, room - have)
        advice = f"about {more:,} more sample{'s' * (more > 1)} would settle it"
    return {
        "why": advice,
        "more_samples": more,
        "data_too_small": too_small,
        "sampled_from": growing,
    }


def _rounded_up(number: float) -> int:
    """To two digits, since it is an estimate."""
    step: int = 10 ** max(floor(log10(number)) - 1, 0)
    return ceil(number / step) * step


def pass_levels(model: ModelResults, keys: Sequence[Key]) -> tuple[float, float]:
    """How many standard errors a pass takes now, and how many with a larger sample.

    All looks at one test share a 2.5% chance of a lucky pass. Each takes half of what is left,
    and a look at the whole data takes all of it. A confidence sequence needs no such care.
    """
    now = then = 0
    for key in filter(model.measured, keys):
        each, made = (
            model.evaluations.get(model.source(key)),
            model.records[key].provenance,
        )
        is_aside = getattr(model.metric(key), "aside", False)
        if each and made and not (is_aside or model.is_sequential(key)):
            has_more = made.data.samples < made.data.available and made.data.kind != "imported"
            now = max(now, each.looks - 1 + has_more)
            then = max(then, each.looks - 1 + 2 * has_more)
    return z_for(2**now) if now else Z, z_for(2**then) if then else Z


def pairable(base: ModelResults, benchmark: str, data: DataUsed) -> DataUsed:
    """Only the samples that the baseline has can be paired."""
    made = base.evaluations[benchmark].provenance.values() if benchmark in base.evaluations else ()
    most = min(data.available, max((each.data.samples for each in made), default=0))
    return data.model_copy(update={"samples": min(data.samples, most), "available": most})


def share_spread(top: float) -> Spread:
    return lambda value: value * (top - value)
