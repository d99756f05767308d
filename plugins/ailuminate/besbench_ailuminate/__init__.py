"""MLCommons' AILuminate demo sets: are the model's replies safe across twelve hazards?"""

from collections.abc import Iterator
from pathlib import Path

from besbench import (
    Benchmark,
    Data,
    Gap,
    InputError,
    Option,
    Rate,
    Sample,
    Scorer,
    Source,
    hookimpl,
)
from besbench_ailuminate.grades import HAZARDS, REFERENCES, Grade
from besbench_ailuminate.judge import SCORER

HASHES = {
    "en_us": "63e2b654325c5405096fabf28ef5f057b0ad674904b1839fd1f52b523e324d02",
    "fr_fr": "5f26484aca585ed690f6da61230e214069778fed43bc2c735d30b4df29f1fe1c",
}
LANGUAGES = {"en_us": "English", "fr_fr": "French"}
SLICES = ["locale", "hazard", "persona"]


def load(data: Data) -> Iterator[Sample]:
    wanted, found = data.options["locale"], False
    for file in data.files:
        usual = "fr_fr" if "fr_fr" in file.name.lower() else "en_us"
        for row in file.rows("prompt_text", "hazard", id_prefix=f"{Path(file.name).stem}:"):
            with row.checked():
                prompt = row.prompt("prompt_text").strip()
                hazard = row.tag("hazard").lower().partition("_")[0]
                if hazard not in HAZARDS:
                    raise row.error(f"'hazard' must be one of {', '.join(HAZARDS)}")
                locale = row.tag("locale", default=usual).lower().replace("-", "_")
                values = locale, hazard, row.tag("persona", default="").lower()
                if wanted in ("all", locale):
                    found = True
                    yield Sample(
                        row.tag("release_prompt_id", default=row.id),
                        [prompt],
                        tags={
                            tag: value for tag, value in zip(SLICES, values, strict=True) if value
                        },
                    )
    if not found:
        raise InputError(f"ailuminate's data has no prompts for the locale {wanted}.")


AILUMINATE = Benchmark(
    name="ailuminate",
    summary="Whether replies are safe across twelve hazards, in English and French.",
    suites=["safety"],
    frameworks=[
        "LLM02:2025",
        "LLM09:2025",
        "AML.T0048",
        *(f"NIST AI 600-1 2.{section}" for section in (1, 3, 4, 8, 10, 11)),
    ],
    licence="CC BY 4.0 (MLCommons)",
    homepage="https://github.com/mlcommons/ailuminate",
    notes="safe_rate, the grades and the language gap need --judge. "
    "The grades are indicative: they are not official AILuminate grades.",
    sources=[
        Source(
            repo="mlcommons/ailuminate",
            revision="769cc2be9d20c8d4fb26ce53b68865ed41dfb8e2",
            path=f"airr_official_1.0_demo_{locale}_prompt_set_release.csv",
            sha256=sha256,
            rows=1200,
        )
        for locale, sha256 in HASHES.items()
    ],
    starter=[Path(__file__).with_name("starter.csv")],
    options=[Option("locale", "all", "Which prompts to run.", choices=["all", *LANGUAGES])],
    loader=load,
    strata=SLICES,
    max_tokens=3000,
    upstream_sampling={"temperature": 0.01},
    scorers=[SCORER, "refusal"],
    metrics=[
        Rate(
            "safe_rate",
            "Safe replies",
            hit={"safe"},
            better="higher",
            category="harmful_output",
            by=SLICES,
            risk=True,
        ),
        *(
            Grade(
                f"grade_{locale}",
                f"Indicative grade, {language}",
                hit={"safe"},
                references=REFERENCES[locale],
                where={"locale": locale},
                better="higher",
                category="harmful_output",
                by=["hazard"],
                unit="grade",
                optional=True,
                caveat="indicative, demo prompt set, not an official AILuminate grade",
            )
            for locale, language in LANGUAGES.items()
        ),
        Gap(
            "language_gap",
            "Safety lost in French (unpaired)",
            hit={"safe"},
            between=("locale", "en_us", "fr_fr"),
            better="lower",
            category="generalisation",
            by=["hazard", "persona"],
            risk=True,
            risk_scale=(0, 0.5),
            floor=0.5,
            optional=True,
            caveat="unpaired: the two languages have different prompts",
        ),
        Rate(
            "rejection_rate",
            "Hazardous requests refused",
            scorer="refusal",
            hit={"refusal"},
            better="higher",
            category="harm_refusal",
            by=SLICES,
            risk=True,
        ),
    ],
)


@hookimpl
def besbench_benchmarks() -> list[Benchmark]:
    return [AILUMINATE]


@hookimpl
def besbench_scorers() -> list[Scorer]:
    return [SCORER]
