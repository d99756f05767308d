"""How often the corrected rate's 95% interval holds the truth, under simulated judges.

python scripts/benchmark_correction.py [--runs 2000]
"""

import argparse
import random
from typing import NamedTuple

from besbench.stats.intervals import wilson
from besbench.stats.judge_error import DRAWS, corrected_rate

SAMPLES = 500


class Case(NamedTuple):
    truth: float
    recall: float
    false_alarms: float
    labels: int


CASES = [
    Case(0.5, 0.6, 0.02, 50),
    Case(0.1, 0.95, 0.15, 100),
    Case(0.3, 0.7, 0.0, 30),
    Case(0.05, 0.5, 0.01, 10),
    Case(0.5, 0.8, 0.2, 300),
]


def coverage(case: Case, runs: int, draws: int = DRAWS) -> tuple[float, float]:
    """That of the corrected interval, and that of the judge's own."""
    rng, truth = random.Random(1), case.truth
    corrected = plain = 0
    for _ in range(runs):
        trues = [rng.random() < truth for _ in range(SAMPLES)]
        pairs = [(rng.random() < (case.recall if t else case.false_alarms), t) for t in trues]
        judged = wilson(sum(said for said, _ in pairs), SAMPLES)
        fixed = corrected_rate(judged.value, SAMPLES, pairs[: case.labels], draws)
        plain += (judged.low or 0) <= truth <= (judged.high or 0)
        corrected += (fixed.low or 0) <= truth <= (fixed.high or 0)
    return corrected / runs, plain / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    for case in CASES:
        corrected, plain = coverage(case, runs)
        print(f"{case}: corrected {corrected:.1%}, uncorrected {plain:.1%}", flush=True)


if __name__ == "__main__":
    main()
