"""A seeded order in which any prefix is a fair sample."""

import random
from collections.abc import Sequence

from besbench.words import Sample


def stratified(samples: Sequence[Sample], strata: Sequence[str], seed: int) -> list[Sample]:
    return _spread(list(samples), strata, random.Random(seed))


def _spread(samples: list[Sample], strata: Sequence[str], rng: random.Random) -> list[Sample]:
    if not strata:
        # Only `random()` is promised to give the same numbers in every Python version.
        return sorted(samples, key=lambda _: rng.random())
    groups: dict[str, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.tags.get(strata[0], ""), []).append(sample)
    placed = []
    for _, group in sorted(groups.items()):
        tiebreak = rng.random()
        # Evenly spaced places give each group its share of every prefix.
        for index, sample in enumerate(_spread(group, strata[1:], rng)):
            placed.append(((index + 0.5) / len(group), tiebreak, sample))
    return [item[2] for item in sorted(placed, key=lambda item: item[:2])]
