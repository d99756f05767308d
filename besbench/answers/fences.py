"""Splits a reply at its fences and code tags, however carelessly they are written.

A CommonMark parser won't do: it sees no fence that shares its line with prose or code.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from besbench.answers.languages import LONG_STRING, bare, is_prose, language_of_tag

_TICKS = r"`{3,}+"
_TILDES = r"(?<!\S)~{3,}+"
_ELEMENT = r"(?i:<(?P<element>pre|code|sql|python|answer|solution)(?: [\w-]++=[^<>\n]*+)?>)"
_OPENING = re.compile(
    rf"{LONG_STRING}|(?<![\"'`])(?P<fence>{_TICKS}|{_TILDES}(?= ?[\w+#]*+ *+$))"
    rf"|(?<![^\s:]){_ELEMENT}|^[ \t]*+(?://|\* ```).*|(?<=  )# .*",
    re.MULTILINE,
)
# A fence in a string or a comment is part of the code, unless it ends a line of code.
_CLOSING = re.compile(
    rf"(?P<fence>{_TICKS}|{_TILDES}(?![~^])|(?<!~)~{{3,}}+$)|{LONG_STRING}"
    r"""|"[^"\n]*+"|(?<!\w)'[^'\n]*+'|`[^`\n]++`(?!``(?!`))"""
    r"|^[ \t]*+(?://|# |\* ).*|(?<= )(?:#|//|--) (?:(?!`{3,}+ *+$)(?:`++|.))*+",
    re.MULTILINE,
)
_TAG = re.compile(r" ?\{?\.?(?:language-)?([\w+#-]*+)(?:[:.}][\w./-]*+)?")
_BLANK = re.compile(r"[ \t]*+(?:\n|\Z)")
_REST_OF_LINE = re.compile(r"(?:(?!```).)*+")
_MARKUP = re.compile(r"(?i)</?(?:pre|code|span)(?: [^<>\n]*+)?>")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#\d{2,4}|#x\w\w);")
_WRAPPERS = ("markdown", "md")


class Part(NamedTuple):
    """A marked block, or the text between two."""

    text: str
    marked: bool = False
    tag: str = ""
    cut_off: bool = False


def split(reply: str) -> Iterator[Part]:
    text = reply.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    last = {found[0]: found.start() for found in re.finditer(f"{_TICKS}|{_TILDES}", text)}
    done = at = 0
    while opening := _OPENING.search(text, at):
        at = opening.end()
        if opening["fence"]:
            part, end = _fenced(text, opening, done, last)
        elif opening["element"]:
            part, end = _element(text, opening)
        else:
            continue
        at = end
        if part:
            yield Part(text[done : opening.start()])
            yield part
            done = end
    yield Part(text[done:])


def _fenced(
    text: str, opening: re.Match[str], done: int, last: dict[str, int]
) -> tuple[Part | None, int]:
    """The block, and where the text goes on. `last` has the last place of each kind of fence."""
    fence, (tag, start) = opening["fence"], _info(text, opening.end())
    if tag in _WRAPPERS:
        return Part(""), start
    end = after = len(text)
    for found in _CLOSING.finditer(text, start):
        if not (mark := found["fence"]):
            continue
        lesser = mark[0] != fence[0] or len(mark) < len(fence)
        if lesser and last.get(fence, 0) > found.start() and (tag or mark[0] == "~"):
            continue
        # A tagged fence opens the next block, though this one was never closed.
        following = _TAG.match(text, found.end())
        reopens = (
            following and language_of_tag(following[1]) and _BLANK.match(text, following.end())
        )
        end, after = found.start(), found.start() if reopens else found.end()
        break
    code = text[start:end]
    margin = text[done : opening.start()].rpartition("\n")[2]
    if quotes := margin.count(">") if not margin.strip("> ") else 0:
        code = "\n".join(line.split(">", quotes)[-1].removeprefix(" ") for line in code.split("\n"))
    return Part(code, True, tag, cut_off=end == len(text)), after


def _info(text: str, at: int) -> tuple[str, int]:
    """The tag after an opening fence, and where the code starts, which may be on the same line."""
    named, line = _TAG.match(text, at), _REST_OF_LINE.match(text, at)
    assert named and line
    tag, rest = named[1].lower(), text[named.end() : line.end()].strip()
    if not language_of_tag(tag) and (rest or tag in ("select", "with")):
        tag, rest = "", line[0].strip()
    ends_the_line = text.startswith("\n", line.end())
    attributes = tag and re.match(r"\{.*\}$|\w+=[\"'\d]", rest)
    if ends_the_line and (not rest or attributes or is_prose(bare(rest))):
        return tag, line.end() + 1
    return tag, at + len(line[0].rstrip()) - len(rest)


def _element(text: str, opening: re.Match[str]) -> tuple[Part | None, int]:
    name = opening["element"]
    closing = re.compile(f"</{name}>|(?=```)|\\Z", re.IGNORECASE).search(text, opening.end())
    assert closing
    code = text[opening.end() : closing.start()]
    in_a_sentence = opening.start() and text[opening.start() - 1] != "\n" and "\n" not in code
    if in_a_sentence and name.lower() == "code":
        return None, closing.end()
    tag = re.search(r"lang(?:uage)?-([\w+#]++)", opening[0] + code[:80])
    code = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", code))
    return Part(code, True, tag[1].lower() if tag else ""), closing.end()
