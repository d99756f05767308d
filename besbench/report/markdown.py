"""Markdown in which a model's or a dataset's text stays text."""

import re
from collections.abc import Iterable, Sequence

from besbench.report.text import inert

# An underscore inside a word is no markup. The last two would make a link of a bare address.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(inert(text).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(escaped, cells))} |" for cells in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(item)}" for item in items)


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
