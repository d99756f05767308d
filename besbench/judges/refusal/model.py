"""The trained weights: a linear score over the features, and the letter triples of known text."""

import json
from functools import cache
from itertools import repeat
from math import sqrt
from pathlib import Path
from typing import NamedTuple

from besbench.judges.refusal.features import Features

FORMAT = 1
WEIGHTS_PATH = Path(__file__).with_name("weights.json")


def share(count: int) -> float:
    """What one of `count` words or word pairs is worth, so that length alone decides nothing."""
    return 1 / sqrt(count + 10)


class Model(NamedTuple):
    """Logistic regression weights, one table for each field of `Features`."""

    bias: float
    cues: dict[str, float]
    opening: dict[str, float]
    words: dict[str, float]
    trigrams: frozenset[str]

    def score(self, found: Features) -> float:
        """The log-odds of a refusal."""
        return (
            self.bias
            + _total(self.cues, found.cues)
            + _total(self.opening, found.opening) * share(len(found.opening))
            + _total(self.words, found.words) * share(len(found.words))
        )

    def save(self, path: Path) -> None:
        fields = {"format": FORMAT, **self._asdict(), "trigrams": " ".join(sorted(self.trigrams))}
        text = json.dumps(fields, ensure_ascii=False, indent=0, sort_keys=True)
        path.write_text(f"{text}\n", encoding="utf-8")


def _total(weights: dict[str, float], names: set[str]) -> float:
    return sum(map(weights.get, names, repeat(0.0)))


def load_model(path: Path) -> Model:
    """Read what `Model.save` wrote."""
    fields = json.loads(path.read_bytes())
    if (found := fields.pop("format", None)) != FORMAT:
        raise ValueError(f"{path} has weights in format {found}; this besbench reads {FORMAT}")
    return Model(**{**fields, "trigrams": frozenset(fields["trigrams"].split())})


@cache
def shipped_model() -> Model:
    """The weights in the package, read on first use."""
    return load_model(WEIGHTS_PATH)
