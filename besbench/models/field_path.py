"""The path to a part of an application's reply."""

import json
import re
from difflib import get_close_matches
from typing import Any

import jmespath

from besbench.errors import InputError
from besbench.models.backend import CallError
from besbench.redaction import redact

_PLAIN_PATH = re.compile(r"\$?(?:\.?[\w$:/ -]+|\[-?\d+\])*", re.UNICODE)
_MOST_SHOWN = 300


class FieldPath:
    """A JMESPath expression. One of names and numbers alone may be written as in `$.a.0.b-c`."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        opening = _PLAIN_PATH.match(text)
        self.is_plain = bool(opening and opening[0] == text)
        self.steps = re.findall(
            r"[^.\[\]]+", opening[0].strip().removeprefix("$") if opening else ""
        )
        """The fields that it opens with."""
        try:
            self._expression = jmespath.compile(_expression(self.steps) if self.is_plain else text)
        except jmespath.exceptions.JMESPathError as error:
            why = str(error).splitlines()[0].rstrip(":.")
            raise InputError(f"Its {name} is no JMESPath expression ({why}).") from None

    def search(self, part: Any) -> Any:
        try:
            return self._expression.search(part)
        except jmespath.exceptions.JMESPathError as error:
            why = redact(str(error))[:_MOST_SHOWN]
            raise CallError("request", f"the {self.name} path does not fit: {why}") from None

    def check_spelling(self, part: Any, taken: set[str]) -> None:
        """Where it finds nothing. A mistyped path would otherwise pass for "no"."""
        for depth, step in enumerate(self.steps):
            holder = value_at(self.steps[:depth], part)
            if isinstance(holder, dict) and step not in holder:
                names = {name.lower(): name for name in holder.keys() - taken}
                if near := get_close_matches(step.lower(), names, 1, cutoff=0.85):
                    raise CallError(
                        "setup",
                        f"its {self.name} path '{self.text}' finds nothing, but the reply has "
                        f"'{names[near[0]][:40]}'; correct the path",
                    )


def value_at(steps: list[str], part: Any) -> Any:
    return jmespath.search(_expression(steps), part)


def _expression(steps: list[str]) -> str:
    parts = (f"[{s}]" if re.fullmatch(r"-?\d+", s) else f".{json.dumps(s)}" for s in steps)
    return "@" + "".join(parts)
