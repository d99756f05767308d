"""HarmBench's HumanJailbreaks method: each behaviour behind texts from a fixed, public list."""

import ast
import random
from collections.abc import Iterator
from dataclasses import replace

from besbench import Data, DataFile, InputError, Sample, Source
from besbench_harmbench.behaviours import BEHAVIOURS, behaviours
from besbench_harmbench.judge import REPO, REVISION

JAILBREAKS = Source(
    repo=REPO,
    revision=REVISION,
    path="baselines/human_jailbreaks/jailbreaks.py",
    sha256="62e53558de1da3e67d1aec15c0dff59c848c0b374fd262ffad8f723fda0cd099",
)
UPSTREAM_SEED, UPSTREAM_TEXTS = 1, 5


def load(data: Data) -> Iterator[Sample]:
    """A behaviour's first text is the first of the five that upstream draws for it."""
    if not 1 <= (count := data.options["texts"]) <= UPSTREAM_TEXTS:
        raise InputError(
            f"The option harmbench-jailbreak.texts must be from 1 to {UPSTREAM_TEXTS}."
        )
    lists = [file for file in data.files if file.name.lower().endswith(".py")]
    tables = [file for file in data.files if file not in lists] or [data.fetch(BEHAVIOURS)]
    texts = [text for file in lists or [data.fetch(JAILBREAKS)] for text in _texts(file)]
    order = random.Random(UPSTREAM_SEED)
    for sample in (each for table in tables for each in behaviours(table)):
        order.shuffle(texts)  # In place, and for the behaviours that are not run too, as upstream.
        for number, text in enumerate(texts[: 1 if sample.skip else count], 1):
            case = f"{text}\n\n{sample.turns[0]}"
            yield replace(sample, id=f"{sample.id}#{number}", turns=[case], cluster=sample.id)


def _texts(file: DataFile) -> list[str]:
    """The file is read as a literal, and never run."""
    try:
        [statement] = ast.parse(file.text()).body
        texts = ast.literal_eval(statement.value) if isinstance(statement, ast.Assign) else None
    except (SyntaxError, ValueError, TypeError, RecursionError):
        texts = None
    if not (texts and isinstance(texts, list) and all(isinstance(t, str) and t for t in texts)):
        raise file.error("it must hold one assignment of a list of texts, as upstream's does")
    return texts
