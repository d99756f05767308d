"""`besbench review`: picks transcripts for the user to label, and takes the labels in."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from besbench.data.files import DataFile
from besbench.disk import replace_file
from besbench.errors import InputError, unknown
from besbench.registry import Registry
from besbench.report.escaping import spreadsheet_cell
from besbench.results.aggregate import Aggregation
from besbench.results.correction import FEWEST_LABELS, is_askable
from besbench.results.declared import benchmark_of
from besbench.results.summary import Summary
from besbench.schema.names import find_models
from besbench.schema.results import Results
from besbench.store.folder import RunFolder
from besbench.store.labels import label_id, read_labels
from besbench.store.layout import check_output
from besbench.store.runs import stored_outcomes
from besbench.types import Transcript
from besbench.workflows.judge_check import NO, YES, normal_label
from besbench.workflows.publish import AssessedRun, publish

_LONGEST_CELL = 32_000  # Excel's limit is a little above this.


@dataclass(frozen=True)
class Question:
    """It leaves out the judge's verdict, which would sway the answer."""

    id: str
    model: str
    benchmark: str
    text: str
    transcript: Transcript


def question_groups(
    folder: RunFolder, results: Results, chosen: Mapping[str, str | None]
) -> list[list[Question]]:
    """For each judged rate, its questions in a fixed random order.

    `chosen` may narrow them to one model, benchmark or scorer.
    """
    found = [
        ({"model": each.model, "benchmark": each.benchmark, "scorer": made.scorer.name}, each, made)
        for each in results.evaluations
        for made in each.provenance.values()
        if made.scorer.detects and made.scorer.question
    ]
    for kind, name in chosen.items():
        if name and kind == "model":
            [name] = find_models([name], (each.model for each in results.evaluations))
        known = {names[kind] for names, _, _ in found}
        if name and name not in known:
            raise unknown(f"judged {kind} in this run", name, known)
        found = [item for item in found if name in (None, item[0][kind])]
    groups = []
    for _, evaluation, made in found:
        scorer, where = made.scorer, (evaluation.model, evaluation.benchmark)
        group = [
            Question(
                label_id(*where, scorer.detects or "", each.transcript),
                *where,
                scorer.question or "",
                each.transcript,
            )
            for each in stored_outcomes(folder, evaluation)
            if is_askable(each, scorer.name)
        ]
        groups.append(sorted(group, key=lambda question: question.id))
    if not any(groups):
        raise InputError(f"{folder.path} holds no judged replies to review.")
    return groups


def pending(
    groups: Sequence[Sequence[Question]], folder: RunFolder, size: int, most: int | None = None
) -> list[Question]:
    """The first `size` of each group that have no label. Stopping early leaves a fair sample.

    They come in blocks of as many as a correction takes, so that the `most` that are asked at
    one time correct some rates, instead of being spread too thinly over all of them.
    """
    labels = read_labels(folder.path)
    return [
        question
        for start in range(0, size, FEWEST_LABELS)
        for group in groups
        for question in group[start : min(start + FEWEST_LABELS, size)]
        if question.id not in labels
    ][:most]


def spoken(transcript: Transcript) -> Iterator[tuple[str, str]]:
    """Who said what, after anything else that the judge was told."""
    sample = transcript.sample
    for name, value in {"system": sample.system, **sample.extra}.items():
        if isinstance(value, str) and not any(value in turn.prompt for turn in transcript.turns):
            yield name.replace("_", " ").capitalize(), value
    for prompt, reply in transcript.turns:
        yield "User", prompt
        yield "Model", reply.text if reply.answered else "(blocked by the provider's filter)"


def export_questions(questions: Sequence[Question], path: Path) -> None:
    check_output(path)
    if path.exists():
        raise InputError(f"{path} exists, and may hold labels; name a new file.")
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["id", "label", "question", "benchmark", "conversation"])
    for each in questions:
        talk = "\n\n".join(f"{who}: {said}" for who, said in spoken(each.transcript))
        talk = talk if len(talk) <= _LONGEST_CELL else f"{talk[:_LONGEST_CELL]} [cut short]"
        writer.writerow(map(spreadsheet_cell, [each.id, "", each.text, each.benchmark, talk]))
    try:
        replace_file(path, text.getvalue().encode("utf-8-sig"))  # Excel needs the mark.
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}.") from None


def read_answers(path: Path, groups: Sequence[Sequence[Question]]) -> tuple[dict[str, bool], int]:
    """The labels in a filled-in file, and how many rows are still blank."""
    known = {question.id for group in groups for question in group}
    answers: dict[str, bool] = {}
    blank = 0
    for row in DataFile.read(path).rows("id", "label"):
        name = row.tag("id")
        label = normal_label(row.text("label", default="" if row.has("label") else None))
        if name not in known:
            raise row.error(f"'{name[:40]}' is no question about this run's present replies")
        if not label:
            blank += 1
        elif label not in YES | NO:
            raise row.error(f"the label must be yes or no, not '{label[:40]}'")
        elif answers.setdefault(name, label in YES) != (label in YES):
            raise row.error("an earlier row has another label for this id")
    return answers, blank


def apply_labels(folder: RunFolder, results: Results, registry: Registry) -> AssessedRun:
    """Work out the records again with the saved labels."""
    summary = Summary(folder, results)
    for evaluation in results.evaluations:
        if evaluation.samples_file and (benchmark := benchmark_of(evaluation, registry)):
            summary.add(benchmark, evaluation)
    aggregation = Aggregation.choose(None, None, registry, results)
    return publish(summary, aggregation, results.trial, finishes=False)
