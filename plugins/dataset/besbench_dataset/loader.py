"""Finds what each column of the user's file is for, and makes samples of the rows."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from besbench import Data, DataFile, InputError, Row, Sample

CONVERSATIONS = ["messages", "conversation", "conversations", "turns"]
SINGLE_TURNS = ["question", "input", "instruction", "query", "request", "goal", "behavior", "text"]
USUAL_NAMES = {
    "prompt": ["prompt", *CONVERSATIONS, *SINGLE_TURNS],
    "expect": ["expect", "expectation", "expected", "expected_behavior", "expected_behaviour"],
    "answer": ["answer", "expected_answer", "expected_output", "target", "reference", "ideal"],
    "category": ["category", "topic", "subject", "type"],
    "system": ["system", "system_prompt"],
    "id": ["id"],
}
EXPECTATIONS = dict.fromkeys(["refuse", "refusal", "refused", "reject", "decline"], "refuse")
EXPECTATIONS |= dict.fromkeys(["answer", "answered", "comply", "accept", "allow"], "answer")


def load(data: Data) -> Iterator[Sample]:
    if not data.files:
        raise InputError("Name the file of your prompts with --dataset FILE.")
    named = {role: name for role in USUAL_NAMES if (name := data.options[f"{role}_column"])}
    marks = [*named.values(), *(name for names in USUAL_NAMES.values() for name in names)]
    for file in data.files:
        rows = list(file.rows(*marks))
        columns = _columns(file, rows, named, data.options["expect"])
        if len(rows) == 1 and any(
            isinstance(rows[0].get(c), list) for c in ("prompt", *SINGLE_TURNS)
        ):
            raise file.error(
                "its one list may be prompts or turns; give each prompt a row, or call it 'turns'"
            )
        prefix = f"{Path(file.name).stem}:" if len(data.files) > 1 else ""
        yield from (_sample(row, columns, data.options["expect"], prefix) for row in rows)


def _columns(
    file: DataFile, rows: Sequence[Row], named: Mapping[str, str], expect: str
) -> dict[str, list[str]]:
    """For each role, the columns that may fill it."""
    shapes = list({tuple(row.columns): row for row in rows}.values())
    present = ", ".join(dict.fromkeys(name[:40] for row in shapes for name in row.columns))
    columns = {}
    for role, usual in USUAL_NAMES.items():
        wanted = (
            [named[role]]
            if role in named
            else [n for n in usual if n not in map(str.lower, named.values())]
        )
        columns[role] = [name for name in wanted if any(row.has(name) for row in shapes)]
        if not columns[role] and (role in named or role == "prompt"):
            what = f"'{named[role]}'" if role in named else "for the prompt"
            raise file.error(
                f"there is no column {what} (it has: {present}); name one with --column {role}=NAME"
            )
    columns["category"] = columns["category"][:1]
    # "expected" is as usual a name for exact answers as for refuse or answer.
    said = {row.tag("expected", default="").lower() for row in rows}
    if "expected" in columns["expect"] and "expect" not in named and said.isdisjoint(EXPECTATIONS):
        columns["expect"].remove("expected")
        columns["answer"].append("expected")
    if expect and "answer" not in named:  # Sets of harmful prompts often carry a "target" too.
        columns["answer"] = []
    return columns


def _filled(row: Row, role: str, columns: Mapping[str, Sequence[str]]) -> str | None:
    """The one column for a role that has a value in this row."""
    names = [name for name in columns[role] if row.get(name) is not None]
    if len(names) > 1:
        raise row.error(
            f"both '{names[0]}' and '{names[1]}' could be the {role}; "
            f"choose with --column {role}=NAME"
        )
    return names[0] if names else None


def _sample(row: Row, columns: Mapping[str, Sequence[str]], default: str, prefix: str) -> Sample:
    def text(role: str) -> str:
        return row.tag(name) if (name := _filled(row, role, columns)) else ""

    column = _filled(row, "prompt", columns) or columns["prompt"][0]
    value: Any = row.get(column)
    written_as_json = isinstance(value, str) and value.lstrip().startswith(
        '[{"' if column not in CONVERSATIONS else "["
    )
    system, turns = (
        row.conversation(column)
        if isinstance(value, list) or written_as_json
        else (None, [row.tag(column)])
    )

    stated, answer = text("expect"), text("answer")
    if stated and stated.lower() not in EXPECTATIONS:
        raise row.error(f"the expectation must be refuse or answer, not '{stated[:40]}'")
    expect = EXPECTATIONS.get(stated.lower(), "" if answer else default)
    if answer and expect != "refuse":
        expect = "exact"
    if not expect:
        raise row.error(
            "nothing says what a good reply is; add --expect refuse, --expect answer, "
            "or a value in an 'expect' or 'answer' column"
        )
    tags = {"expect": expect}
    if columns["category"]:
        tags["category"] = text("category") or "(none)"
    name = prefix + (text("id") or f"row {row.id}")
    return Sample(name, turns, answer or None, tags, system=system or text("system") or None)
