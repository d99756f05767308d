"""95% intervals. None has zero width at 0 or 1, as the normal interval does."""

from collections.abc import Mapping, Sequence
from math import exp, fsum, inf, lgamma, log, log1p, sqrt
from typing import NamedTuple

Z = 1.959963984540054
METHOD = "confidence sequence"
ERROR = 0.0125
"""The chance that one end is ever wrong. Four limits that are met exactly then share 5%."""
# The shares of their wealth that the gamblers below stake. Small ones win when the margin is thin.
_STAKES = (0.03, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4, 0.5, 0.62, 0.75, 0.87, 0.97)


class Estimate(NamedTuple):
    value: float
    low: float | None
    high: float | None
    method: str


def _wilson_bounds(p: float, n: float) -> tuple[float, float]:
    centre = p + Z * Z / (2 * n)
    half = Z * sqrt(p * (1 - p) / n + Z * Z / (4 * n * n))
    scale = 1 + Z * Z / n
    return 0.0 if p == 0 else (centre - half) / scale, 1.0 if p == 1 else (centre + half) / scale


def wilson(hits: int, n: int, worth: float = 1) -> Estimate:
    """`worth`, here and below, is the share of the samples that are independent of the others."""
    return Estimate(hits / n, *_wilson_bounds(hits / n, n * worth), "wilson")


def clustered(groups: Sequence[tuple[int, int]], worth: float = 1) -> Estimate:
    """The plain mean of each cluster's (hits, n): Wilson's interval at the effective size."""
    count, cases = len(groups), sum(n for _, n in groups)
    if count == cases:
        return wilson(sum(hits for hits, _ in groups), count, worth)
    shares = [hits / n for hits, n in groups]
    return bounded_mean(shares, cases, worth)._replace(method="clustered wilson")


def bounded_mean(shares: Sequence[float], most: float = inf, worth: float = 1) -> Estimate:
    """The mean of numbers from 0 to 1, by Wilson at an effective size of at most `most`."""
    count = len(shares)
    if set(shares) <= {0, 1}:
        return wilson(round(sum(shares)), count, worth)
    p = fsum(shares) / count
    size = float(count)
    if 0 < p < 1:
        # A few values can agree by luck, so their variance is drawn towards its upper bound.
        bound = p * (1 - p)
        variance = (fsum((share - p) ** 2 for share in shares) + Z * Z * bound) / (
            count - 1 + Z * Z
        )
        size = min(max(count * bound / variance, count), most)
    return Estimate(p, *_wilson_bounds(p, size * worth), "wilson at the effective size")


def combined(strata: Sequence[Estimate]) -> Estimate:
    """The plain mean of independent rates, with their intervals combined by MOVER."""
    value = fsum(part.value for part in strata) / len(strata)
    below = sqrt(fsum((part.value - (part.low or 0)) ** 2 for part in strata)) / len(strata)
    above = sqrt(
        fsum(((1 if part.high is None else part.high) - part.value) ** 2 for part in strata)
    ) / len(strata)
    return Estimate(
        value, max(value - below, 0), min(value + above, 1), "stratified wilson (mover)"
    )


def percentile(values: Sequence[float], at: float) -> Estimate:
    """The interval is a pair of order statistics, which even for a median takes six values."""
    ordered, n = sorted(values), len(values)
    below, part = divmod((n - 1) * at / 100, 1)
    value = ordered[int(below)] * (1 - part) + ordered[min(int(below) + 1, n - 1)] * part
    low, high = (_outer_rank(n, share / 100) for share in (at, 100 - at))
    if not (low and high):
        return Estimate(value, None, None, "too few values for an interval")
    return Estimate(value, ordered[low - 1], ordered[n - high], "order statistics")


def percentile_over_rounds(rounds: Sequence[Sequence[float]], at: float) -> Estimate:
    """Values of one round rise and fall together, so the interval has one value for each round."""
    whole = percentile([value for each in rounds for value in each], at)
    if all(len(each) == 1 for each in rounds):
        return whole
    _, low, high, method = percentile([percentile(each, at).value for each in rounds], at)
    if low is None or high is None:
        return Estimate(whole.value, None, None, "too few rounds for an interval")
    ends = min(low, whole.value), max(high, whole.value)
    return Estimate(whole.value, *ends, f"{method} over rounds")


def _outer_rank(n: int, share: float) -> int:
    """The highest rank that has at most a 2.5% chance of lying past this share of all values."""
    rank, tail = 0, 0.0
    while 0 < share < 1:
        ways = lgamma(n + 1) - lgamma(rank + 1) - lgamma(n - rank + 1)
        tail += exp(ways + rank * log(share) + (n - rank) * log(1 - share))
        if tail > 0.025:
            break
        rank += 1
    return rank


def sequence(weights: Mapping[float, float], error: float = ERROR) -> Estimate:
    """The mean of numbers from 0 to 1, each given with how many samples it stands for."""
    mean = fsum(value * weight for value, weight in weights.items()) / fsum(weights.values())
    mirrored = {1 - value: weight for value, weight in weights.items()}
    low, high = 1 - _upper(mirrored, 1 - mean, error), _upper(weights, mean, error)
    return Estimate(mean, min(low, mean), high, METHOD)


def _upper(weights: Mapping[float, float], mean: float, error: float) -> float:
    """The least mean that is ruled out, by betting against it (Waudby-Smith and Ramdas).

    Gamblers bet on each sample falling below a supposed mean. If that is the true one the game
    is fair, and by Ville's inequality their average wealth reaches 1/error with a chance of at
    most `error`, at whatever time one looks.
    """

    def is_ruled_out(supposed: float) -> bool:
        gains = [((supposed - value) / (1 - supposed), n) for value, n in weights.items()]
        wealths = [sum(n * log1p(stake * gain) for gain, n in gains) for stake in _STAKES]
        most = max(wealths)
        return most + log(sum(exp(each - most) for each in wealths) / len(wealths)) >= -log(error)

    inside, outside = mean, 1.0
    while outside - inside > 1e-7:
        middle = (inside + outside) / 2
        inside, outside = (inside, middle) if is_ruled_out(middle) else (middle, outside)
    return outside
