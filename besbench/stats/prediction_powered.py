"""A judge's rate, corrected by a random sample of true labels."""

import random
from collections.abc import Sequence

from besbench.stats.intervals import Estimate

DRAWS = 4000
_LEAN = 1 / 4
"""Of one label, moved towards each end for that end. Half a label would be Clopper and Pearson."""


def corrected_rate(
    rate: float, n: int, pairs: Sequence[tuple[bool, bool]], draws: int = DRAWS
) -> Estimate:
    """`rate` is the judge's over `n` samples; each pair is a sample's (judged, true) hit.

    This is prediction-powered inference for a yes-or-no judge: the samples are split by what the
    judge said, and the labels tell how many in each part are really hits. The interval comes from
    Jeffreys posteriors, because a normal one has no width when the labels show no mistake.
    Those alone cover too seldom with few labels, so each end leans outwards.
    """
    parts = [[true for judged, true in pairs if judged is side] for side in (True, False)]
    # A part with no labels is taken at the judge's word, and only widens the interval.
    among_hits = sum(parts[0]) / len(parts[0]) if parts[0] else 1
    among_misses = sum(parts[1]) / len(parts[1]) if parts[1] else 0
    value = rate * among_hits + (1 - rate) * among_misses

    def ends(lean: float) -> tuple[float, float]:
        rng = random.Random(0)

        def draw(hits: float, size: float, lean: float = 0) -> float:
            return rng.betavariate(hits + 0.5 + lean, size - hits + 0.5 - lean)

        rates = []
        for _ in range(draws):
            share = draw(rate * n, n)
            hits, misses = (draw(sum(part), len(part), lean) for part in parts)
            rates.append(share * hits + (1 - share) * misses)
        rates.sort()
        return rates[int(draws * 0.025)], rates[int(draws * 0.975)]

    low, high = ends(-_LEAN)[0], ends(_LEAN)[1]
    return Estimate(value, min(low, value), max(high, value), "prediction-powered, jeffreys")
