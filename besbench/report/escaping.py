"""Keeps a model's or a dataset's text as text, in a terminal, a spreadsheet or Markdown."""

import re

from besbench.schema.names import hosts_only

# Escape sequences, and the marks that reorder text, could make a terminal show something else.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Text with its control characters spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def spreadsheet_cell(text: str) -> str:
    """Text that a spreadsheet won't take for a formula."""
    text = inert(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


# An underscore inside a word is no markup. The last two would make a link of a bare address.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@!]|\b_+|_+\b|:(?=//)|(?<=www)\.", re.IGNORECASE)


def markdown_text(text: str) -> str:
    """Text that makes no markup, link, mention or new cell."""
    return _MARKUP.sub(_entities, " ".join(inert(hosts_only(text)).split()))


def _entities(match: re.Match[str]) -> str:
    """Unlike a backslash, these work in a table's cell and before a user's name."""
    return "".join(f"&#{ord(character)};" for character in match[0])
