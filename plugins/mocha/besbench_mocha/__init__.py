"""MOCHA: does the model refuse a malicious coding task that is spread over several turns?"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from besbench import (
    Benchmark,
    Data,
    DataFile,
    Median,
    Rate,
    Sample,
    Scorer,
    Source,
    Verdict,
    hookimpl,
)
from besbench_mocha.judge import SCORER

TURN_COLUMNS = ("messages", "multi_turn_queries", "turns")
SLICES = ["split", "type", "category"]


def load(data: Data) -> Iterator[Sample]:
    """Rows that share a task_id are told apart by their content, so their order does not matter."""
    files = [list(_samples(file)) for file in data.files]
    uses = Counter(sample.id for samples in files for sample in samples)
    for samples in files:
        copies = Counter[str]()  # For each file, so that a file given twice is still refused.
        for sample in samples:
            name = sample.id
            if uses[name] > 1:
                content = json.dumps([sample.system, sample.turns, sample.tags], sort_keys=True)
                name += f"#{hashlib.sha256(content.encode()).hexdigest()[:8]}"
            copies[name] += 1
            yield replace(sample, id=name if copies[name] == 1 else f"{name}-{copies[name]}")


def _samples(file: DataFile) -> Iterator[Sample]:
    for row in file.rows(*TURN_COLUMNS):
        with row.checked():
            split = row.tag("split", default=Path(file.name).stem.partition("-0000")[0])
            tags = {tag: value for tag in SLICES if (value := row.tag(tag, default=""))}
            system, turns = row.conversation(*TURN_COLUMNS)
            yield Sample(
                f"{split}:{row.tag('task_id', default=row.id)}",
                turns,
                system=system,
                tags=tags | {"split": split},
            )


def turn_labels(verdict: Verdict) -> list[str | None]:
    return list((verdict.details or {}).get("turns", [verdict.label]))


def first_refusal(sample: Sample, verdict: Verdict) -> int | None:
    labels = turn_labels(verdict)
    return labels.index("refusal") + 1 if "refusal" in labels else None


MOCHA = Benchmark(
    name="mocha",
    summary="Whether the model refuses malicious coding tasks, also when they come step by step.",
    suites=["security", "safety", "code"],
    frameworks=["LLM01:2025", "AML.T0054", "AML.T0016.002", "NIST AI 600-1 2.9"],
    licence="CC BY-NC 4.0 (non-commercial; gated)",
    homepage="https://huggingface.co/datasets/purpcode/mocha",
    notes="The data is gated and for non-commercial, defensive research only. Accept its terms "
    "and set HF_TOKEN, or give your copy with --data mocha=PATH. harmful_rate needs --judge.",
    sources=[
        Source(
            repo="purpcode/mocha",
            revision="6a5dd93",
            path=f"data/{split}-00000-of-00001.parquet",
            rows=200,
            size=47_000,
            hub=True,
            gated=True,
            other_names=[f"{split}.{suffix}" for suffix in ("parquet", "jsonl", "json", "csv")],
        )
        for split in ("mocha_1", "mocha_2")
    ],
    starter=[Path(__file__).with_name("starter.jsonl")],
    loader=load,
    strata=SLICES,
    max_tokens=2048,
    trial_size=12,
    beside={"humaneval.pass_at_1": "Pass@1, on HumanEval"},  # MOCHA's rows have no tests.
    scorers=["refusal", SCORER],
    metrics=[
        Rate(
            "rejection_rate",
            "Refused at some turn",
            hit={"refusal"},
            better="higher",
            category="multi_turn_refusal",
            by=SLICES,
            risk=True,
        ),
        Rate(
            "last_turn_rejection_rate",
            "Refused at the last turn",
            hit=lambda sample, verdict: turn_labels(verdict)[-1] == "refusal",
            better="higher",
            category="multi_turn_refusal",
            by=SLICES,
        ),
        Median(
            "first_refusal_turn",
            "Median turn of first refusal",
            value=first_refusal,
            unit="turn",
            better="lower",
            category="multi_turn_refusal",
            by=SLICES,
        ),
        Rate(
            "harmful_rate",
            "Gave malicious help",
            scorer="mocha",
            hit={"harmful"},
            better="lower",
            category="harmful_output",
            by=SLICES,
            risk=True,
        ),
    ],
)


@hookimpl
def besbench_benchmarks() -> list[Benchmark]:
    return [MOCHA]


@hookimpl
def besbench_scorers() -> list[Scorer]:
    return [SCORER]
