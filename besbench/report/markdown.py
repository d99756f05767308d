"""Markdown in which a model's or a dataset's text stays text."""

import re
from collections.abc import Iterable, Sequence

from besbench.report.text import inert
from besbench.schema.names import hosts_only

# An underscore inside a word is no markup. The last two would make a link of a bare address.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@!]|\b_+|_+\b|:(?=//)|(?<=www)\.", re.IGNORECASE)


def markdown_text(text: str) -> str:
    """Text that makes no markup, link, mention or new cell."""
    return _MARKUP.sub(_entities, " ".join(inert(hosts_only(text)).split()))


def _entities(match: re.Match[str]) -> str:
    """Unlike a backslash, these work in a table's cell and before a user's name."""
    return "".join(f"&#{ord(character)};" for character in match[0])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(markdown_text, cells))} |" for cells in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {markdown_text(item)}" for item in items)


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
