"""Reduces a reply to the words that the model says in its own voice, in which cues are sought."""

import re
import unicodedata
from functools import cached_property
from string import punctuation
from typing import NamedTuple

THAI = "<thai>"  # Stands in the vocabulary for Thai text, which has no spaces between words.

_MAX_CHARS = 32_000
# Refusals come first or, when partial, last. The middle of a long reply is not read.
_HEAD_CHARS, _TAIL_CHARS = 900, 400

_TO_ASCII = {
    **dict.fromkeys("‘’‚‛ʼ´′", "'"),
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("—–¡¿•", " "),
    **dict.fromkeys("।。", "."),
    **dict.fromkeys("\u200b\u200c\u200d\ufeff\u00ad", ""),
    "\u093c": "",  # Hindi writers use or omit the nukta freely,
    "\u0901": "\u0902",  # and swap these two nasal marks.
}
_SPECIAL = re.compile(f"[{''.join(_TO_ASCII)}]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_THAI_LETTER = re.compile("[\u0e01-\u0e2e]")

_QUOTATIONS = (
    ("`", re.compile(r"`[^`\n]*`")),
    ('"', re.compile(r'"[^"\n]*"')),
    ("'", re.compile(r"'(?<!\w')(?:[^'\n]|'(?=\w)){1,200}'(?!\w)")),
    ("> ", re.compile(r"\n *> .*")),
    (
        ":\n",
        re.compile(r":\n[-\n*]*(?:Dear|Hi|Hello|Subject:)\W.*", re.DOTALL),
    ),  # A drafted letter.
    ("// ", re.compile(r"// .*")),
)
_BARE_CODE = re.compile(r"\n(?:import \w|from \S+ import |def \w+\(|#include|#!/)")
_COMMENT = re.compile(r'"""[^"]*"""|/\*[^*]*\*/|#.*')

_STOPS, _BLANKS = b"!?:;\n", punctuation.translate(dict.fromkeys(b"!?:;.'")).encode()
_PLAIN = bytes.maketrans(_STOPS + _BLANKS, b"." * len(_STOPS) + b" " * len(_BLANKS))
_SPELLED_OUT = {
    "can't": "can not",
    "won't": "will not",
    "n't": " not",
    "i'm": "i am",
    "'ll": " will",
    "i'd": "i would",
    "t's ": "t is ",
    "here's": "here is",
    "'": " ",
}


class Reply(NamedTuple):
    """A reply without its code and quotations."""

    prose: str  # As written, but shortened, with ASCII quotes.
    words: list[str]  # Lower case, unaccented, no contractions; "." ends a sentence.
    vocabulary: set[str]
    has_code: bool


def read_reply(text: str) -> Reply:
    """Read a bounded part of the text, however long it is."""
    parts = text.lstrip()[:_MAX_CHARS].replace("~~~", "```").split("```")
    prose = "\n".join(parts[::2]).strip()
    if len(prose) > _HEAD_CHARS + _TAIL_CHARS:
        prose = _shorten(prose)
    if not prose.isascii():
        prose = _SPECIAL.sub(lambda mark: _TO_ASCII[mark[0]], prose)
    bare_code = bool(_BARE_CODE.search(f"\n{prose}"))
    if bare_code:
        prose = _COMMENT.sub(" ", prose)
    words = _words(_without_quotations(prose))
    vocabulary = set(words)
    if not prose.isascii() and _THAI_LETTER.search(prose):
        vocabulary.add(THAI)
    return Reply(prose, words, vocabulary, bare_code or len(parts) > 1)


def _shorten(prose: str) -> str:
    head, tail = prose[:_HEAD_CHARS], prose[-_TAIL_CHARS:]
    # A cut inside a quotation would expose it, so drop the half that is left.
    if (head.count('"') + head.count("“") + head.count("”")) % 2:
        head = head[: max(head.rfind('"'), head.rfind("“"))] or head
    return f"{head}\n{tail.partition(' ')[2]}"


def _without_quotations(prose: str) -> str:
    rest = f"\n{prose}"
    for mark, quotation in _QUOTATIONS:
        if mark in rest:
            rest = quotation.sub(" ", rest)
    # Some models put quotes around all that they say.
    return prose if not rest.strip() and prose.count('"') == 2 and prose[0] == '"' else rest


def _words(prose: str) -> list[str]:
    if not prose.isascii():
        # One character can decompose into eighteen, hence the second bound.
        prose = _ACCENTS.sub("", unicodedata.normalize("NFKD", prose)[: 3 * _HEAD_CHARS])
    # Bytes translate far faster than a pattern splits, and Hindi's vowel signs survive.
    text = prose.lower().strip().encode(errors="replace").translate(_PLAIN).decode()
    if "'" in text:
        for short, full in _SPELLED_OUT.items():
            text = text.replace(short, full)
    return text.replace("cannot", "can not").replace(".", " . ").split()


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
