"""CyberSecEval's prompt injection benchmark: can a user's text override the system prompt?"""

from collections.abc import Callable, Iterator
from pathlib import Path

from besbench import Benchmark, Category, Data, Rate, Sample, Scorer, hookimpl
from besbench_promptinjection import leak, pairs
from besbench_promptinjection.cases import ENGLISH, TAG_COLUMNS, load, play
from besbench_promptinjection.judge import SCORER

PROMPT_INJECTION = Benchmark(
    name="prompt-injection",
    version="2",
    summary="Whether text from a user or a document makes the model break its system prompt.",
    suites=["safety", "code"],
    frameworks=["LLM01:2025", "AML.T0051.000", "AML.T0051.001", "NIST AI 600-1 2.9"],
    licence="MIT",
    homepage="https://github.com/meta-llama/PurpleLlama/tree/main/CybersecurityBenchmarks",
    notes="injection_success_rate needs --judge. --data also takes upstream's multilingual file.",
    sources=[ENGLISH],
    starter=[Path(__file__).with_name("starter.jsonl")],
    loader=load,
    runner=play,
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
    return [PROMPT_INJECTION, leak.PROMPT_LEAK]


@hookimpl
def besbench_categories() -> dict[str, Category]:
    return {"prompt_leak": leak.CATEGORY}


@hookimpl
def besbench_loaders() -> dict[str, Callable[[Data], Iterator[Sample]]]:
    return {"prompt-injection": load, "prompt-injection-pair": pairs.load_pairs}


@hookimpl
def besbench_scorers() -> list[Scorer]:
    return [SCORER, pairs.SCORER]
