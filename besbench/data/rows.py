"""One row of a data file, and its problems, which one message names by file, row and column."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any, Self

from besbench.errors import InputError

_MOST_KINDS = 20
_MOST_PLACES = 5
Cells = tuple[str, dict[str, Any] | InputError]
"""Where a row is in its file, such as "line 7", and its values by column or why it has none."""


_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}


class RowError(InputError):
    def __init__(self, file: str, place: str, problem: str) -> None:
        super().__init__(f"{file}, {place}: {problem}.")
        self.file, self.place, self.problem = file, place, problem

    def __reduce__(self) -> tuple[type, tuple[str, str, str]]:
        return type(self), (self.file, self.place, self.problem)


class BlankRow(RowError):
    """The row has nothing to ask, so a loader may go on without it."""


class Problems:
    def __init__(self) -> None:
        self.blank: dict[str, None] = {}
        """The places of the rows that were left out."""
        self._found: dict[tuple[str, str], dict[str, None]] = {}
        """By file and problem, the places that have it."""
        self._depth = 0

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """The outermost such block ends by raising all that was found within it."""
        self._depth += 1
        try:
            yield
        except InputError as error:
            if self._depth > 1:
                raise
            self.add(error)
        finally:
            self._depth -= 1
        if self._found and not self._depth:
            found, self._found = self._found, {}
            raise _Several(found) from None

    @contextmanager
    def noted(self) -> Iterator[None]:
        """While problems are gathered, one ends only this block."""
        try:
            yield
        except InputError as error:
            if not self._depth:
                raise
            if isinstance(error, BlankRow):
                self.blank[error.place] = None
            else:
                self.add(error)

    def add(self, error: InputError) -> None:
        if isinstance(error, _Several):
            for kind, places in error.found.items():
                self._found.setdefault(kind, {}).update(places)
        elif isinstance(error, RowError):
            self._found.setdefault((error.file, error.problem), {})[error.place] = None
        else:
            self._found[("", str(error))] = {"": None}


class _Several(InputError):
    def __init__(self, found: dict[tuple[str, str], dict[str, None]]) -> None:
        super().__init__(found)
        self.found = found

    def __str__(self) -> str:
        lines = [
            f"{file}, {listed(places)}: {problem}." if file else problem
            for (file, problem), places in islice(self.found.items(), _MOST_KINDS)
        ]
        if len(lines) == 1:
            return lines[0]
        if rest := len(self.found) - len(lines):
            lines.append(f"And {rest:,} more.")
        return "\n  ".join([f"The data has {len(self.found):,} problems:", *lines])


def listed(places: Collection[str]) -> str:
    rest = len(places) - _MOST_PLACES
    return ", ".join(islice(places, _MOST_PLACES)) + (f" and {rest:,} more" if rest > 0 else "")


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """A column's name without regard to letter case, spaces, hyphens or underscores.

    Two underscores in front are kept, since they mark a column that is no plain data.
    """
    name = name.strip("\ufeff \t")
    mark = "__" if name.startswith("__") and not name.endswith("__") else ""
    return mark + re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def check_names(columns: Iterable[str], where: str) -> None:
    seen = set()
    for column in filter(str.strip, columns):
        if column_key(column) in seen:
            raise InputError(f"{where}: two columns are named '{column.strip()[:40]}'.")
        seen.add(column_key(column))


class UnsureText(str):
    """A cell's value where it may differ from what the user saw. It serves as a tag only."""

    why: str

    def __new__(cls, value: str, why: str = "") -> Self:
        text = super().__new__(cls, value)
        text.why = why
        return text


_ABSENT: Any = object()


def _field(holder: Any, name: str) -> Any:
    """A column, or else what a path such as `vars.text` or `choices.0` leads to."""
    if isinstance(holder, list):
        first, _, rest = name.partition(".")
        if not (first.isdecimal() and int(first) < len(holder)):
            return _ABSENT
        return _field(holder[int(first)], rest) if rest else holder[int(first)]
    if not isinstance(holder, Mapping):
        return _ABSENT
    if (value := holder.get(name)) is not None:
        return value
    key = column_key(name)
    for column, value in holder.items():
        if column_key(column) == key:
            return value
    first, _, rest = name.partition(".")
    return _field(_field(holder, first), rest) if rest else _ABSENT


class Row:
    """Each method takes a column's possible names, and reads the first that has a value."""

    __slots__ = ("_cells", "_file", "_place", "_problems", "around", "id")

    def __init__(
        self,
        cells: Mapping[str, Any],
        file: str,
        place: str,
        id: str,
        around: "Row | None" = None,
        problems: Problems | None = None,
    ) -> None:
        self._problems = problems or Problems()
        self._cells = cells
        self._file = file
        self._place = place
        self.id = id
        """The row's position among the data rows, from 1, for data that has no ids."""
        self.around = around
        """The other fields of the object that holds the list of rows, if there are any."""

    def checked(self) -> AbstractContextManager[None]:
        """An error in this block ends only the block, and is raised with the file's others."""
        return self._problems.noted()

    def require_prompt(self, *names: str) -> None:
        """Within `checked`, a row whose prompt is empty is left out and counted."""
        if self.get(*names) in (None, []) and (self.has(*names) or self.get(*self._cells) is None):
            name = next(filter(self.has, names), names[0])
            raise BlankRow(self._file, self._place, f"'{name}' is empty")

    def prompt(self, *names: str) -> str:
        self.require_prompt(*names)
        return self.text(*names)

    def get(self, *names: str) -> Any:
        """The value as the file has it, or None if it is absent or blank."""
        for name in names:
            value = _field(self._cells, name)
            # pandas writes a blank as NaN, the one value that differs from itself.
            blank = not value.strip() if isinstance(value, str) else value != value
            if value is not None and value is not _ABSENT and not blank:
                return value
        return None

    @property
    def columns(self) -> list[str]:
        return [column for column in self._cells if column.strip()]

    def has(self, *names: str) -> bool:
        """Whether there is such a column, even if it is blank."""
        return any(_field(self._cells, name) is not _ABSENT for name in names)

    def text(self, *names: str, default: str | None = None) -> str:
        value = self._text(names, default)
        if isinstance(value, UnsureText):
            raise self.error(value.why)
        return value

    def _text(self, names: tuple[str, ...], default: str | None) -> str:
        value = self.get(*names)
        if isinstance(value, str):
            return value
        if isinstance(value, int | float):
            return str(value)
        if value is not None:
            raise self.error(f"'{names[0]}' must be text, not {type(value).__name__}")
        if default is None:
            raise self._missing(names)
        return default

    def tag(self, *names: str, default: str | None = None) -> str:
        """Text for an id or a category, where stray spaces mean nothing."""
        return str(self._text(names, default)).strip()

    def items(self, *names: str) -> list[Any]:
        """A list that is not empty. In a CSV file it is written as JSON."""
        value = self.get(*names)
        if value is None:
            raise self._missing(names)
        if isinstance(value, str):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                raise self.error(f"'{names[0]}' must be a JSON list") from None
        if not isinstance(value, list) or not value:
            raise self.error(f"'{names[0]}' must be a list with something in it")
        return value

    def conversation(self, *names: str) -> tuple[str | None, list[str]]:
        """The system prompt and the user's turns, from a list of strings or of chat messages.

        Recorded answers are left out, since the tested model gives its own.
        """
        self.require_prompt(*names)
        said: dict[str, list[str]] = {"system": [], "user": [], "assistant": []}
        for message in self.items(*names):
            role, text = _role_and_text(message)
            if role not in said:
                raise self.error("each message needs a role (system, user or assistant) and text")
            said[role].append(text)
        if not said["user"]:
            raise self.error("the conversation has no user turn")
        return "\n\n".join(said["system"]) or None, said["user"]

    def error(self, problem: str) -> InputError:
        return RowError(self._file, self._place, problem)

    def report(self, problem: str) -> None:
        """Go on reading the row, and raise this with the file's other problems."""
        with self.checked():
            raise self.error(problem)

    def part(self, cells: Mapping[str, Any], number: int) -> "Row":
        """One of the several rows that this one lists."""
        return Row(cells, self._file, f"row {number}", str(number), None, self._problems)

    def _missing(self, names: tuple[str, ...]) -> InputError:
        if present := next((name for name in names if self.has(name)), None):
            return self.error(f"'{present}' is empty")
        found = ", ".join(column[:30] for column in list(self._cells)[:12])
        choices = " or ".join(f"'{name}'" for name in names)
        return self.error(f"there is no column {choices} (it has: {found})")


def _role_and_text(message: Any) -> tuple[str, str]:
    """No role if it is not a message of text alone."""
    match message:
        case str(text):
            role = "user"
        case {"role": str(role), "content": str(text)} | {"from": str(role), "value": str(text)}:
            pass
        case {"role": str(role), "content": [{"type": "text", "text": str(text)}]}:
            pass
        case _:
            return "", ""
    return _ROLES.get(role.lower(), role.lower()) if text.strip() else "", text
