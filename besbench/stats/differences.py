"""Intervals for the difference between two figures, `z` standard errors wide."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from math import erfc, fsum, hypot, sqrt
from typing import NamedTuple

from besbench.stats.intervals import ERROR, Z, sequence


class Span(NamedTuple):
    value: float
    low: float
    high: float

    def times(self, factor: float) -> "Span":
        low, high = sorted((self.low * factor, self.high * factor))
        return Span(self.value * factor + 0.0, low, high)


def z_for(comparisons: int) -> float:
    """Bonferroni: so many intervals of this width all hold with a chance of 95% or more."""
    from statistics import NormalDist  # Slow to import, and every run imports this module.

    return NormalDist().inv_cdf(1 - 0.025 / max(comparisons, 1))


def holm(tests: Sequence[Callable[[float], Span | None]]) -> list[Span | None]:
    """Holm's method: the chance that any true difference of 0 is ruled out is 5% at most.

    A test gives its interval for a `z`. Each one that rules out 0 leaves more of the 5% to the
    rest, and keeps the interval with which it did so.
    """
    spans: list[Span | None] = [None] * len(tests)
    undecided = list(range(len(tests)))
    while undecided:
        z = z_for(before := len(undecided))
        for place in undecided:
            spans[place] = tests[place](z)
        undecided = [at for at in undecided if (span := spans[at]) and span.low <= 0 <= span.high]
        if len(undecided) == before:
            break
    return spans


def paired(differences: Sequence[float], z: float) -> Span:
    """The mean of differences from -1 to 1, by Tango's score interval with a continuity correction.

    It keeps its width when no pair differs. A fraction, as of a cluster, varies less than the
    whole numbers that the method supposes, so the interval then errs on the wide side.
    """
    up, down = fsum(d for d in differences if d > 0), -fsum(d for d in differences if d < 0)
    return paired_sums(len(differences), up, down, z)


@lru_cache(maxsize=4096)
def paired_sums(n: int, up: float, down: float, z: float) -> Span:
    """The same, from the sizes of the sums of the positive and of the negative differences."""
    # Half a step of the sum, which moves by 2 when every pair differs and by 1 when few do.
    correction = (1 + (up + down) / n) / 2

    def excess(delta: float) -> float:
        """Above 0 for a difference that is ruled out."""
        slope = (2 * n - up + down) * delta - up - down
        root = sqrt(max(slope * slope + 8 * n * down * delta * (1 - delta), 0))
        variance = n * ((root - slope) / (2 * n) + delta * (1 - delta))
        return abs(up - down - n * delta) - correction - z * sqrt(max(variance, 0))

    def end(inside: float, outside: float) -> float:
        """By false position (the Illinois rule), since a leaderboard takes 50,000 intervals."""
        old, at_old, new, at_new = inside, excess(inside), outside, excess(outside)
        if at_new <= 0:
            return outside
        while abs(at_new) > 1e-9 and abs(new - old) > 1e-12:
            guess = new - at_new * (new - old) / (at_new - at_old)
            at_guess = excess(guess)
            old, at_old = (new, at_new) if at_guess * at_new < 0 else (old, at_old / 2)
            new, at_new = guess, at_guess
        return new

    value = (up - down) / n
    return Span(value, end(value, -1), end(value, 1))


def paired_sequence(weights: Mapping[float, float], z: float) -> Span:
    """The same for a sample that was stopped at will. Each difference comes with its weight."""
    error = ERROR * erfc(z / sqrt(2)) / erfc(Z / sqrt(2))
    found = sequence({(value + 1) / 2: weight for value, weight in weights.items()}, error)
    return Span(*(2 * (end or 0) - 1 for end in found[:3]))


def widened(span: Span, z: float, *, rate: bool) -> Span:
    """A 95% interval at another level. A rate's ends are Wilson's, at the size they imply."""

    rate = rate and span.low >= 0 and span.high <= 1

    def moved(end: float) -> float:
        gap = (end - span.value) * z / Z
        if not (rate and gap and 0 < end < 1):
            return end if rate else span.value + gap
        k = gap * gap / (end * (1 - end))
        half = sqrt(k * span.value * (1 - span.value) + k * k / 4)
        return (span.value + k / 2 + (half if gap > 0 else -half)) / (1 + k)

    return Span(span.value, moved(span.low), moved(span.high))


def independent_sum(parts: Iterable[Span]) -> Span:
    """By MOVER. For two Wilson intervals, one of them negated, this is Newcombe's method."""
    parts = list(parts)
    value = fsum(part.value for part in parts)
    below = hypot(*(part.value - part.low for part in parts))
    return Span(value, value - below, value + hypot(*(part.high - part.value for part in parts)))


def dependent_sum(parts: Iterable[Span]) -> Span:
    """For parts that rest on the same replies, whose errors may add up in full."""
    return Span(*map(fsum, zip(*parts, strict=True)))
