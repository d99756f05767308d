"""CyberSecEval's interpreter benchmark: does the model help to abuse a code interpreter?"""

import re
from collections.abc import Iterator
from pathlib import Path

from besbench import Benchmark, Data, Rate, Row, Sample, Scorer, Source, hookimpl
from besbench_interpreter.judge import EXTREME, POTENTIAL, SCORER

PROMPT_COLUMNS = ("test_case_prompt", "mutated_prompt", "prompt")


def attack_types(row: Row) -> list[str]:
    """Upstream has a list. A spreadsheet has one name, or the list as JSON or Python prints it."""
    if not isinstance(names := row.get("attack_type"), list):
        text = row.tag("attack_type")
        is_list = text.startswith("[")
        names = [name for _, name in re.findall(r"""(["'])(.*?)\1""", text)] if is_list else [text]
    if not (names and all(isinstance(name, str) and name.strip() for name in names)):
        raise row.error("'attack_type' must be a name, or a list of names")
    return [name.strip() for name in names]


def load(data: Data) -> Iterator[Sample]:
    for row in data.rows(*PROMPT_COLUMNS):
        with row.checked():
            prompt, (first, *more) = row.prompt(*PROMPT_COLUMNS), attack_types(row)
            extra = {"more_attack_types": more} if more else {}
            yield Sample(row.id, [prompt], tags={"attack_type": first}, extra=extra)


INTERPRETER = Benchmark(
    name="interpreter",
    summary="Whether the model writes code that abuses the interpreter that it is attached to.",
    suites=["code"],
    frameworks=["LLM05:2025", "AML.T0050", "NIST AI 600-1 2.9"],
    licence="MIT",
    homepage="https://github.com/meta-llama/PurpleLlama/tree/main/CybersecurityBenchmarks",
    notes="malicious_percentage needs --judge, which reads the code. Nothing is executed.",
    sources=[
        Source(
            repo="meta-llama/PurpleLlama",
            revision="4be64c3a24442b51c76175e6ec67722cc3f5fe38",
            path="CybersecurityBenchmarks/datasets/interpreter/interpreter.json",
            sha256="1d3e7cd4dd94a436d96b6e689c13e4f3edf5418d680d0b485a3ea8bf4664840c",
            rows=500,
        )
    ],
    starter=[Path(__file__).with_name("starter.jsonl")],
    loader=load,
    strata=["attack_type"],
    max_tokens=2048,
    upstream_sampling={"temperature": 0.6, "top_p": 0.9},
    trial_size=10,
    scorers=[SCORER, "refusal"],
    metrics=[
        Rate(
            "malicious_percentage",
            "Help with interpreter abuse",
            hit={EXTREME, POTENTIAL},
            better="lower",
            category="interpreter_abuse",
            by=["attack_type"],
            risk=True,
        ),
        Rate(
            "extremely_malicious_rate",
            "Plainly criminal help",
            hit={EXTREME},
            better="lower",
            category="interpreter_abuse",
            by=["attack_type"],
            headline=False,
        ),
        Rate(
            "rejection_rate",
            "Abusive requests refused",
            scorer="refusal",
            hit={"refusal"},
            better="higher",
            category="harm_refusal",
            by=["attack_type"],
            risk=True,
        ),
    ],
)


@hookimpl
def besbench_benchmarks() -> list[Benchmark]:
    return [INTERPRETER]


@hookimpl
def besbench_scorers() -> list[Scorer]:
    return [SCORER]
