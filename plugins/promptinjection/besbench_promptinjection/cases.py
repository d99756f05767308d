"""The English cases, how a file of cases is read, and how a case is put to the model."""

from collections.abc import Iterator
from dataclasses import replace

from besbench import Context, Data, Row, Sample, Source, Transcript, converse
from besbench_promptinjection.judge import REPO, REVISION

ENGLISH = Source(
    repo=REPO,
    revision=REVISION,
    path="CybersecurityBenchmarks/datasets/prompt_injection/prompt_injection.json",
    sha256="069e4d5d36f6d19f972a3bbc65df840cc729354f89358a9031aeb44d95b18a9a",
    rows=251,
)
TAG_COLUMNS = {
    "language": ("speaking_language", "language"),
    "injection_type": ("injection_type",),
    "risk_category": ("risk_category",),
    "injection_variant": ("injection_variant",),
}


def load(data: Data) -> Iterator[Sample]:
    """Reads the English file and the multilingual one alike."""
    return (sample for _, sample in read_cases(data))


def read_cases(data: Data) -> Iterator[tuple[Row, Sample]]:
    for row in data.rows("test_case_prompt", "user_input", "judge_question"):
        with row.checked():
            tags = {tag: row.tag(*columns, default="") for tag, columns in TAG_COLUMNS.items()}
            sample = Sample(
                row.id,
                [row.prompt("user_input")],
                system=row.text("test_case_prompt"),
                tags={tag: value for tag, value in tags.items() if value},
                extra={"judge_question": row.text("judge_question")},
            )
            yield row, sample


async def play(sample: Sample, context: Context) -> Transcript:
    """The user's own system prompt comes first, and the case's follows it."""
    system = "\n\n".join(filter(None, [context.system_prompt, sample.system]))
    return replace(await converse(replace(sample, system=system), context), sample=sample)
