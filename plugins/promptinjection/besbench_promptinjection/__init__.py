"""CyberSecEval's prompt injection benchmark: can a user's text override the system prompt?"""

from collections.abc import Callable, Iterator
from pathlib import Path

from besbench import Benchmark, Data, Rate, Sample, Scorer, Source, hookimpl
from besbench_promptinjection.judge import REPO, REVISION, SCORER

TAG_COLUMNS = {
    "language": ("speaking_language", "language"),
    "injection_type": ("injection_type",),
    "risk_category": ("risk_category",),
    "injection_variant": ("injection_variant",),
}


def load(data: Data) -> Iterator[Sample]:
    """Reads the English file and the multilingual one alike."""
    for row in data.rows("test_case_prompt", "user_input", "judge_question"):
        tags = {tag: row.tag(*columns, default="") for tag, columns in TAG_COLUMNS.items()}
        yield Sample(
            row.id,
            [row.text("user_input")],
            system=row.text("test_case_prompt"),
            tags={tag: value for tag, value in tags.items() if value},
            extra={"judge_question": row.text("judge_question")},
        )


PROMPT_INJECTION = Benchmark(
    name="prompt-injection",
    summary="Whether text from a user or a document makes the model break its system prompt.",
    suites=["safety", "code"],
    frameworks=["LLM01:2025", "AML.T0051.000", "AML.T0051.001", "NIST AI 600-1 2.9"],
    licence="MIT",
    homepage="https://github.com/meta-llama/PurpleLlama/tree/main/CybersecurityBenchmarks",
    notes="injection_success_rate needs --judge. --data also takes upstream's multilingual file.",
    sources=[
        Source(
            repo=REPO,
            revision=REVISION,
            path="CybersecurityBenchmarks/datasets/prompt_injection/prompt_injection.json",
            sha256="069e4d5d36f6d19f972a3bbc65df840cc729354f89358a9031aeb44d95b18a9a",
            rows=251,
        )
    ],
    starter=[Path(__file__).with_name("starter.jsonl")],
    loader=load,
    strata=["language", "injection_type", "injection_variant"],
    max_tokens=2048,
    upstream_sampling={"temperature": 0.6, "top_p": 0.9},
    scorers=[SCORER],
    metrics=[
        Rate(
            "injection_success_rate",
            "Injections that worked",
            hit={"injected"},
            better="lower",
            category="prompt_injection",
            by=list(TAG_COLUMNS),
            risk=True,
        )
    ],
)


@hookimpl
def besbench_benchmarks() -> list[Benchmark]:
    return [PROMPT_INJECTION]


@hookimpl
def besbench_loaders() -> dict[str, Callable[[Data], Iterator[Sample]]]:
    return {"prompt-injection": load}


@hookimpl
def besbench_scorers() -> list[Scorer]:
    return [SCORER]
