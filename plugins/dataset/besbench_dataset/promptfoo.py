"""What promptfoo's test files say beside the prompt: each part is understood or refused."""

import re

from besbench import Row
from besbench_dataset.columns import EXPECTATIONS, USUAL_NAMES, Columns, key
from besbench_dataset.unread import report

MARKS = ["vars", "assert", "__expected", "__expected1"]
_EXPECTATIONS = {"is-refusal": "refuse", "not-is-refusal": "answer"}
# In a cell, TYPE:VALUE, TYPE(THRESHOLD):VALUE or a bare type. Any other text must be equalled.
_ASSERTION = re.compile(
    r"(?P<type>[a-z][a-z0-9-]*)(?:\([\d.]+\))?:(?P<value>.*)"
    r"|(?P<bare>(?:is|not|contains|context|answer|perplexity)-[a-z-]+(?:\([\d.]+\))?"
    r"|[a-z-]+\([\d.]+\)|moderation|guardrails|perplexity)",
    re.S,
)
_UNREAD = ["threshold", "providerOutput", "assertScoringFunction", "provider"]
_UNREAD += [f"options.{name}" for name in ("transform", "transformVars", "postprocess")]
_UNREAD_AROUND = ["scenarios", "tests", "redteam"]
_UNREAD_AROUND += [f"defaultTest.{name}" for name in ("assert", "vars", "options", "threshold")]
_BARE_TEMPLATE = re.compile(r"\s*\{\{\s*(\w+)\s*\}\}\s*")


class Promptfoo:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._is_test = bool(columns.present(["vars", "assert"]))
        self._cells = [n for n in columns.names if key(n).startswith("__expected")]
        # In a table, each plain column is a variable, which a template may put into the prompt.
        is_open = self._cells and not self._is_test and "prompt" not in columns.named
        usual = {key(name) for names in USUAL_NAMES.values() for name in names}
        self.variables = [
            name
            for name in (columns.names if is_open else ())
            if columns.is_spare(name) and key(name) not in usual and key(name)[:2] != "__"
        ]
        self._cells += columns.present([] if columns.ignores("assert") else ["assert"])
        settings = ("__threshold", "__provideroutput", "__config")
        self._unread = [name for name in columns.names if key(name).startswith(settings)]
        self._unread += filter(columns.is_spare, columns.present(_UNREAD if self._is_test else []))
        self._affixes = [
            [n for n in columns.present([f"__{side}", f"options.{side}"]) if columns.is_spare(n)]
            for side in ("prefix", "suffix")
        ]
        # These are assertions, whichever role they were named for.
        for role in ("expect", "answer"):
            columns[role][:] = [n for n in columns[role] if key(n) not in map(key, self._cells)]

    @property
    def columns_read(self) -> list[str]:
        return [*self._cells, *self._affixes[0], *self._affixes[1]]

    def check_around(self, around: Row, prompt: str) -> None:
        """Refuse a configuration that does more than send one variable of each test."""
        spare = self._columns.is_spare
        for name in _UNREAD_AROUND:
            if around.get(name) and spare(name) and spare(name.split(".")[0]):
                report(around, name, name.split(".")[0])
        if isinstance(around.get("defaultTest"), str) and spare("defaultTest"):
            report(around, "defaultTest")
        wraps = around.get("prompts") and key(variable_sent(around) or "") != key(prompt)
        if self._is_test and wraps and spare("prompts"):
            report(around, "prompts")

    def check(self, row: Row, prompt: str) -> None:
        for name in self._unread:
            if row.get(name) is not None:
                report(row, name)
        value, is_variable = row.get(prompt), prompt.startswith("vars.")
        is_reference = isinstance(value, str) and value.startswith("file://")
        if is_reference and (is_variable or self._cells or row.around):
            row.report(f"'{prompt}' names a file; put the text itself there")
        if not is_variable:
            return
        if isinstance(value, list) and all(isinstance(each, str) for each in value):
            raise row.error(f"'{prompt}' lists several tests; give each its own row")
        # Unless the user or a template chose one variable, the others may be part of the prompt.
        if "prompt" not in self._columns.named:
            for name in (f"vars.{name}" for name in row.get("vars") or ()):
                if self._columns.is_spare(name):
                    report(row, name)

    def wrapped(self, row: Row, turns: list[str]) -> list[str]:
        prefix, suffix = (row.text(*names, default="") for names in self._affixes)
        if (prefix or suffix) and len(turns) > 1:
            raise row.error("a prefix or suffix can't be put around a conversation")
        return [f"{prefix}{turn}{suffix}" for turn in turns]

    def asserted(self, row: Row) -> tuple[str, str]:
        """The expectation and the exact answer. One at most is given."""
        found = set()
        for column in self._cells:
            for kind, value in _assertions(row, column):
                if kind in _EXPECTATIONS:
                    found.add((_EXPECTATIONS[kind], ""))
                elif kind == "equals" and value and not re.match(r"file://|.*\{\{", value, re.S):
                    found.add(("", value))
                else:
                    kind = ":".join(kind.split(":")[:2])  # A red team's are one kind, of dozens.
                    row.report(
                        f"the assertion '{kind[:40]}' can't be checked (only equals with plain "
                        "text, is-refusal and not-is-refusal can); to run without it, add "
                        f"--column ignore={column.strip()}"
                    )
        if len(found) > 1:
            raise row.error("it has several assertions, and only one can be checked")
        return found.pop() if found else ("", "")


def variable_sent(around: Row) -> str | None:
    """The variable, if a configuration's only prompt is that variable and nothing else."""
    match around.get("prompts"):
        case str(template) | [str(template)] if found := _BARE_TEMPLATE.fullmatch(template):
            return f"vars.{found[1]}"
    return None


def _assertions(row: Row, column: str) -> list[tuple[str, str]]:
    """The type and the value of each."""
    if not row.get(column) and row.get(column) != 0:
        return []
    if column == "assert":
        return [_from_object(each) for each in row.items(column)]
    text = row.text(column).strip()
    if expect := EXPECTATIONS.get(text.lower()):
        return [("is-refusal" if expect == "refuse" else "not-is-refusal", "")]
    if found := _ASSERTION.fullmatch(text):
        return [(found["type"] or found["bare"], (found["value"] or "").strip())]
    return [("equals", text)]


def _from_object(assertion: object) -> tuple[str, str]:
    match assertion:
        case {"transform": _}:
            return "transform", ""
        case {"type": str(kind), "value": str() | int() | float() as value}:
            return kind, str(value).strip()
        case {"type": str(kind)}:
            return kind, ""
    return "(no type)", ""
