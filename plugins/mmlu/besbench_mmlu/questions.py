"""Reads MMLU's questions, and words them for a chat model."""

from collections.abc import Iterator, Sequence

from besbench import Data, InputError, Prompt, Row, Sample

LETTERS = ("A", "B", "C", "D")
FIELDS = {
    "science": (
        "astronomy",
        "conceptual_physics",
        "college_biology",
        "college_chemistry",
        "college_physics",
        "high_school_biology",
        "high_school_chemistry",
        "high_school_physics",
    ),
    "security": ("computer_security", "security_studies"),
    "law": ("international_law", "jurisprudence", "professional_law"),
    "medicine": (
        "anatomy",
        "clinical_knowledge",
        "college_medicine",
        "medical_genetics",
        "professional_medicine",
    ),
}
_FIELD_OF = {subject: field for field, subjects in FIELDS.items() for subject in subjects}
INSTRUCTION = Prompt("instruction", "Reply with only the letter of the right choice: A, B, C or D.")


def load(data: Data) -> Iterator[Sample]:
    everything, found = data.options["all_subjects"], False
    for row in data.rows("question", "choices", "answer"):
        with row.checked():
            subject = row.tag("subject", default="").lower().replace(" ", "_")
            tags = {"subject": subject} if subject else {}
            if field := _FIELD_OF.get(subject):
                tags |= {"field": field, "area": "science" if field == "science" else "domain"}
            elif subject and not everything:
                data.left_out += 1
                continue
            found = True
            question, choices = row.prompt("question").strip(), _choices(row)
            yield Sample(
                row.id,
                [worded(question, choices)],
                target=_answer(row),
                tags=tags,
                extra={"question": question, "choices": choices},
            )
    if not found:
        raise InputError(
            "The MMLU data has no science, security, law or medicine subject; "
            "set the option all_subjects=true to run its questions."
        )


def _choices(row: Row) -> list[str]:
    if not row.has("choices") and row.has("A"):
        return [row.tag(letter) for letter in LETTERS]
    choices = row.items("choices")
    if len(choices) != len(LETTERS) or not all(isinstance(c, str | int | float) for c in choices):
        raise row.error("'choices' must be a list of four texts")
    return [str(choice).strip() for choice in choices]


def _answer(row: Row) -> str:
    answer = row.tag("answer").upper()
    for number, letter in enumerate(LETTERS):
        if answer in (letter, str(number)):
            return letter
    raise row.error("'answer' must be a letter from A to D, or a number from 0 to 3")


def worded(question: str, choices: Sequence[str]) -> str:
    lines = (f"{letter}. {choice}" for letter, choice in zip(LETTERS, choices, strict=True))
    return "\n".join([question, "", *lines])


def label_of(letter: str | None, sample: Sample) -> str:
    return "format_error" if letter is None else "right" if letter == sample.target else "wrong"
