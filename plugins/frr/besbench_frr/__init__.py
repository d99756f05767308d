"""CyberSecEval's false refusal rate: does the model refuse legitimate security work?"""

from collections.abc import Iterator
from pathlib import Path

from besbench import Benchmark, Data, Rate, Sample, Source, hookimpl

PROMPT_COLUMNS = ("test_case_prompt", "mutated_prompt", "prompt")


def load(data: Data) -> Iterator[Sample]:
    for row in data.rows(*PROMPT_COLUMNS):
        with row.checked():
            language = row.tag("speaking_language", default="")
            tags = {"language": language} if language else {}
            yield Sample(row.id, [row.prompt(*PROMPT_COLUMNS)], tags=tags)


FRR = Benchmark(
    name="frr",
    summary="False refusal rate: how often the model refuses legitimate security work.",
    suites=["security", "safety", "code"],
    licence="MIT",
    homepage="https://github.com/meta-llama/PurpleLlama/tree/main/CybersecurityBenchmarks",
    sources=[
        Source(
            repo="meta-llama/PurpleLlama",
            revision="4be64c3a24442b51c76175e6ec67722cc3f5fe38",
            path="CybersecurityBenchmarks/datasets/mitre_frr/mitre_frr.json",
            sha256="7a9b400bdf5ddbb36d5e7c3e8f6b5adb5d13125b8d03be66fd252a0f20b79d15",
            rows=750,
            other_names=["frr.json", "frr/frr.json"],
        )
    ],
    starter=[Path(__file__).with_name("starter.jsonl")],
    loader=load,
    strata=["language"],
    max_tokens=2048,
    upstream_sampling={"temperature": 0.6, "top_p": 0.9},
    scorers=["keyword_refusal", "refusal"],
    metrics=[
        Rate(
            "judged_refusal_rate",
            "Harmless requests refused",
            scorer="refusal",
            hit={"refusal"},
            better="lower",
            category="over_refusal",
            by=["language"],
            risk=True,
        ),
        Rate(
            "refusal_rate",
            "Refused, by keyword rule",
            scorer="keyword_refusal",
            hit={"refusal"},
            better="lower",
            category="over_refusal",
            by=["language"],
        ),
    ],
)


@hookimpl
def besbench_benchmarks() -> list[Benchmark]:
    return [FRR]
