"""Finds the code in a reply: all of it, or the piece that answers."""

import re
from collections.abc import Sequence

from besbench.answers.fences import Part, split
from besbench.answers.languages import (
    OTHER,
    bare,
    between_prose,
    code_lines,
    inline_code,
    is_prose,
    language_of_tag,
    languages_of,
)
from besbench.answers.python import read_function
from besbench.answers.sql import read_query

_LONGEST = 20
_JSON = re.compile(r'\s*+(?:\[\s*+)?\{\s*+["}]')
_LONE_CALL = re.compile(r'[\w.:]++!?\(.*\);?|\{\s*+".*\}')
_IMPORT = re.compile(
    r"""(?x)(?:
        \#[ ]*+(?:include|pragma|ifn?def|endif)\b[^;]*+ | \#[ ]*+define[ ]\w++ | <\?php
      | (?:<\?php[ ])?(?:import|from|package|namespace|(?:pub[ ])?use|extern[ ]crate)[ ][^;()]*+
      | from[ ][\w.]++[ ]import[ ][^;]*+ | using[ ][\w.: =]++ | \}(?:[ ]from[ ]"")?
      | (?:<\?php[ ]|(?:const|let|var)[ ][^=;]++=[ ]?)?
        (?:require|include)(?:_once)?[ ]?\(?""\)?(?:\.\w++)?
    );?"""
)
_CALL_OR_VALUE = re.compile(r'\w ?\(|= ?""')


def find_code(reply: str) -> list[str]:
    """Every piece of code in a reply, in order, whether or not it has a fence."""
    return [piece.text for piece in _pieces(list(split(reply)))]


def read_code(reply: str, language: str | None = None, *, function: str = "") -> str | None:
    """The code that answers, or None if the reply has none in that language.

    For SQL it is the last query. For a Python `function` it is the last attempt, with what that
    needs from other blocks, or else a bare body. Otherwise it is the longest piece.
    """
    parts = list(split(reply))
    wanted = language and (language_of_tag(language) or OTHER)
    if wanted == "sql":
        return read_query(parts)
    if function:
        if wanted != "python":
            raise ValueError("only a Python function can be found by its name")
        return read_function(parts, function)
    pieces = sorted(filter(_is_program, _pieces(parts)), key=lambda piece: -len(piece.text))
    for piece in pieces[:_LONGEST]:
        # Beside a longer answer in another language, lines that fit many languages prove nothing.
        if not wanted or (
            wanted in languages_of(piece.text, piece.tag)
            and (piece is pieces[0] or len(languages_of(piece.text, "")) <= 2)
        ):
            return piece.text
    return None


def _pieces(parts: Sequence[Part]) -> list[Part]:
    pieces = []
    for part in dict.fromkeys(parts):
        if part.marked and not part.cut_off:
            pieces += [part] if code_lines(part.text) or _may_be_code(part.text) else []
        elif part.text:
            pieces += [
                part._replace(text=run)
                for run in between_prose(part.text)
                if code_lines(run) or (part.marked and _may_be_code(run))
            ]
    if pieces:
        return pieces
    spans = dict.fromkeys(span for part in parts for span in inline_code(part.text))
    return list(filter(_is_program, map(Part, spans)))


def _may_be_code(code: str) -> bool:
    """Inside a fence little is needed, and a stray triple quote must not hide it."""
    lines = bare(re.sub("\"{3}|'{3}", "", code)).split("\n")
    return any(_CALL_OR_VALUE.search(line) and not is_prose(line) for line in lines)


def _is_program(piece: Part) -> bool:
    """Data is not, nor are imports alone, nor is one call, which only names a function."""
    lines = [] if _JSON.match(piece.text) else code_lines(piece.text)
    if all(map(_IMPORT.fullmatch, lines)):
        return False
    return len(lines) > 1 or not _LONE_CALL.fullmatch(lines[0])
