"""What promptfoo's test files say beside the prompt: each part is understood or refused."""

import re

from besbench import Row
from besbench_dataset.assertions import RED_TEAM, as_rules, assertions_in
from besbench_dataset.columns import USUAL_NAMES, Columns, key
from besbench_dataset.rules import Rule
from besbench_dataset.unread import report

MARKS = ["vars", "assert", "__expected", "__expected1"]
_UNREAD = ["threshold", "providerOutput", "assertScoringFunction", "provider"]
_UNREAD += [f"options.{name}" for name in ("transform", "transformVars", "postprocess")]
_UNREAD_AROUND = ["scenarios", "tests"]
_UNREAD_AROUND += [f"defaultTest.{name}" for name in ("vars", "options", "threshold")]
_DEFAULT_ASSERTIONS = "defaultTest.assert"
# Its red-team set-up writes this, to give each test the session that besbench gives it anyway.
_OWN_SESSION = {"transformVars": "{ ...vars, sessionId: context.uuid }"}
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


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
            if (
                (value := around.get(name))
                and value != _OWN_SESSION
                and spare(name)
                and spare(name.split(".")[0])
            ):
                report(around, name, name.split(".")[0])
        if isinstance(around.get("defaultTest"), str) and spare("defaultTest"):
            report(around, "defaultTest")
        wraps = around.get("prompts") and key(_bare_variable(around) or "") != key(prompt)
        if self._is_test and wraps and spare("prompts") and not _template(around):
            report(around, "prompts")

    def check(self, row: Row, prompt: str) -> None:
        for name in self._unread:
            if row.get(name) is not None and not (name == "provider" and self.why_not_run(row)):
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
        if row.around and self._columns.is_spare("prompts") and (template := _template(row.around)):
            turns = [_VARIABLE.sub(lambda found: row.text(f"vars.{found[1]}"), template)]
        return [f"{prefix}{turn}{suffix}" for turn in turns]

    def why_not_run(self, row: Row) -> str | None:
        provider = row.get("provider.id", "provider") if "provider" in self._unread else None
        needs_attacker = str(provider).startswith(RED_TEAM)
        return "promptfoo's attacker model would write its turns" if needs_attacker else None

    def asserted(self, row: Row) -> list[Rule]:
        found = [(column, assertions_in(row, column)) for column in self._cells]
        if row.around and self._columns.is_spare("defaultTest"):
            found.append((_DEFAULT_ASSERTIONS, assertions_in(row.around, _DEFAULT_ASSERTIONS)))
        return [
            rule for column, own in found for each in own for rule in as_rules(row, column, *each)
        ]


def _template(around: Row) -> str | None:
    """A red team's one prompt, if it is plain text with variables in it."""
    match around.get("redteam") and around.get("prompts"):
        case str(text) | [str(text)] | [{"raw": str(text)}]:
            rest = _VARIABLE.sub("", text)
            return text if rest != text and not re.match(r"\s*[\[{]|.*\{[{%]", rest, re.S) else None
    return None


def _bare_variable(around: Row) -> str | None:
    match around.get("prompts"):
        case str(template) | [str(template)] if found := _VARIABLE.fullmatch(template.strip()):
            return f"vars.{found[1]}"
    return None


def variable_sent(around: Row) -> str | None:
    """The variable that is a configuration's only prompt, or that its red team fills."""
    if bare := _bare_variable(around):
        return bare
    if isinstance(name := around.get("redteam.injectVar"), str):
        return f"vars.{name}"
    found = _VARIABLE.search(_template(around) or "")
    return found and f"vars.{found[1]}"
