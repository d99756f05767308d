"""How well a judge agrees with known labels, and its rate once a sample of those corrects it."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from besbench.stats.intervals import Estimate, wilson

_DRAWS = 2000
DRAWS = 4000
_LEAN = 1 / 4
"""Of one label, moved towards each end for that end. Half a label would be Clopper and Pearson."""


@dataclass(frozen=True)
class Confusion:
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> "Confusion":
        """Each pair is what the judge said, and the label."""
        cells = Counter(pairs)
        return cls(cells[True, True], cells[True, False], cells[False, True], cells[False, False])

    @property
    def cells(self) -> tuple[int, int, int, int]:
        return self.true_positives, self.false_positives, self.false_negatives, self.true_negatives

    def measures(self) -> dict[str, Estimate | None]:
        """None where the counts leave a measure undefined."""
        tp, fp, fn, _ = self.cells
        return {
            "precision": wilson(tp, tp + fp) if tp + fp else None,
            "recall": wilson(tp, tp + fn) if tp + fn else None,
            "f1": self._f1(),
            "kappa": self._kappa(),
        }

    def _f1(self) -> Estimate | None:
        """F1 is a rising function of one proportion, whose Wilson interval thus carries over."""
        tp, fp, fn, _ = self.cells
        if not tp + fp + fn:
            return None
        share = wilson(tp, tp + fp + fn)
        value, low, high = (2 * x / (1 + x) for x in (share.value, share.low or 0, share.high or 0))
        return Estimate(value, low, high, "transformed wilson")

    def _kappa(self) -> Estimate | None:
        if (value := _kappa(*self.cells)) is None:
            return None
        rng = random.Random(0)
        tables = ([rng.gammavariate(n + 0.5, 1) for n in self.cells] for _ in range(_DRAWS))
        draws = sorted(_kappa(*table) or 0 for table in tables)
        low, high = draws[int(_DRAWS * 0.025)], draws[int(_DRAWS * 0.975)]
        return Estimate(value, min(low, value), max(high, value), "jeffreys posterior")


def _kappa(tp: float, fp: float, fn: float, tn: float) -> float | None:
    room = (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)
    return 2 * (tp * tn - fn * fp) / room if room else None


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
