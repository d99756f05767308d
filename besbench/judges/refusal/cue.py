"""A cue is a family of phrases that counts as one feature, whoever words it."""

import re
from functools import cached_property


class Cue:
    """A pattern over a reply's words, joined by single spaces, with a space at either end.

    It is compiled and run only for a reply that has one of the `triggers`, which keeps both
    start-up and judging quick. In the pattern `~N` skips up to N words of the same sentence.
    A match counts as `name`, or as `limit` if its sentence has the `excuse`. It does not
    count if its sentence has `before` ahead of it.
    """

    def __init__(
        self, name: str, triggers: str, pattern: str, excuse: str = "", before: str = ""
    ) -> None:
        self.name = name
        self.triggers = triggers.split()
        self._pattern = pattern
        self._excuse = excuse
        self._before = before

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return _compile(self._pattern)

    @cached_property
    def excuse(self) -> re.Pattern[str] | None:
        return _compile(self._excuse) if self._excuse else None

    @cached_property
    def before(self) -> re.Pattern[str] | None:
        return _compile(self._before) if self._before else None


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"~(\d+)", r"(?:[^ .]+ ){0,\1}?", pattern))
