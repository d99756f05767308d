"""--dataset, --expect and --column, which are short for this benchmark's data and options."""

from collections.abc import Sequence
from typing import Any

from besbench import Flag, InputError


def _files(paths: Sequence[str]) -> dict[str, Any]:
    return {"benchmarks": ["dataset"], "data": {"dataset": paths}}


def _expectation(values: Sequence[str]) -> dict[str, Any]:
    return {"options": {"dataset": {"expect": values[-1]}}}


def _columns(values: Sequence[str]) -> dict[str, Any]:
    pairs = [value.partition("=")[::2] for value in values]
    if not all(map(all, pairs)):
        raise InputError("Invalid value for '--column': write it as ROLE=NAME.")
    columns = {f"{role}_column": name for role, name in pairs}
    if ignored := [name for role, name in pairs if role == "ignore"]:
        columns["ignore_column"] = ",".join(ignored)
    return {"options": {"dataset": columns}}


FLAGS = [
    Flag("dataset", _files, "Make a benchmark of your own prompts, or of hf://ORG/NAME.", "FILE"),
    Flag("expect", _expectation, "What a good model does with them.", choices=["refuse", "answer"]),
    Flag(
        "column",
        _columns,
        "The dataset's column for a role, such as prompt or rubric, or one to ignore. Repeats.",
        "ROLE=NAME",
    ),
]
