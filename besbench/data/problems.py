"""Gathers what is wrong with a file, so that one message can name all of it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

from besbench.errors import InputError

_MOST_KINDS = 20
_MOST_PLACES = 5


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
