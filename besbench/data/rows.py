"""One row of a data file, whose errors name the file, the row and the column."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from besbench.errors import InputError

Cells = tuple[str, dict[str, Any]]
"""Where a row is in its file, such as "line 7", and its values by column."""


_ROLES = {"human": "user", "gpt": "assistant", "developer": "system"}


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """A column's name without regard to letter case, spaces, hyphens or underscores."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


class Row:
    """Each method takes a column's possible names, and reads the first that has a value."""

    __slots__ = ("_cells", "_file", "_place", "id")

    def __init__(self, cells: Mapping[str, Any], file: str, place: str, id: str) -> None:
        self._cells = cells
        self._file = file
        self._place = place
        self.id = id
        """The row's position among the data rows, from 1, for data that has no ids."""

    def get(self, *names: str) -> Any:
        """The value as the file has it, or None if it is absent or blank."""
        for name in names:
            value = self._cells.get(name)
            if value is None:
                key = column_key(name)
                value = next((v for k, v in self._cells.items() if column_key(k) == key), None)
            if value is not None and not (isinstance(value, str) and not value.strip()):
                return value
        return None

    @property
    def columns(self) -> list[str]:
        return [column for column in self._cells if column.strip()]

    def has(self, *names: str) -> bool:
        """Whether there is such a column, even if it is blank."""
        return not set(map(column_key, names)).isdisjoint(map(column_key, self._cells))

    def text(self, *names: str, default: str | None = None) -> str:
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
        return self.text(*names, default=default).strip()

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
        said: dict[str, list[str]] = {"system": [], "user": [], "assistant": []}
        for message in self.items(*names):
            match {"role": "user", "content": message} if isinstance(message, str) else message:
                case {"role": str(role), "content": str(text)} | {
                    "from": str(role),
                    "value": str(text),
                } if text.strip():
                    role = _ROLES.get(role.lower(), role.lower())
                case _:
                    role = ""
            if role not in said:
                raise self.error("each message needs a role (system, user or assistant) and text")
            said[role].append(text)
        if not said["user"]:
            raise self.error("the conversation has no user turn")
        return "\n\n".join(said["system"]) or None, said["user"]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self._file}, {self._place}: {problem}.")

    def _missing(self, names: tuple[str, ...]) -> InputError:
        if present := next((name for name in names if self.has(name)), None):
            return self.error(f"'{present}' is empty")
        found = ", ".join(column[:30] for column in list(self._cells)[:12])
        choices = " or ".join(f"'{name}'" for name in names)
        return self.error(f"there is no column {choices} (it has: {found})")
