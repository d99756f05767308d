"""Finds the SQL query in a reply."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from besbench.answers.fences import Part

_BLOCK_COMMENT = r"/\*(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/"
# Bounded, as it is tried after every "with".
_SPACE = rf"(?:\s++|--.{{0,400}}+\n|{_BLOCK_COMMENT}){{0,60}}+"
_NAME = r"""(?:\w++|"[^"\n]++"|`[^`\n]++`|'[^'\n]++'|\[[^][\n]++\])"""
# In "the SELECT clause" these are prose, but each may also name a column or a table.
_NOUN = r"[ ](?:statement|clause|query|keyword)\b"
_AS_A_NAME = (
    r"\.[\w*`\"\[]|\s*+(?:from\b|[,=+/>]|\|\||--|[-*<] ?[\w.]++\s*+(?:,|from\b|as\b)"
    rf"|as\s*+{_NAME}\s*+(?:,|from\b)|(?-i:FROM|IS|IN|NOT|LIKE|BETWEEN|COLLATE|\w++\s++FROM)\b)"
)
_QUERY = (
    rf"select\b(?![ ](?:the|only|those|these)\b|{_NOUN}(?!{_AS_A_NAME}))"
    rf"|with\b{_SPACE}(?:recursive\b{_SPACE})?{_NAME}{_SPACE}(?:\([^()]*+\){_SPACE})?"
    rf"as\b{_SPACE}(?:\w++{_SPACE}){{0,2}}\("
)
_SPOKEN_OF = re.compile(rf"(?i)select{_NOUN}(?!\s++(?-i:FROM))")
# A SELECT inside one of these is no answer.
_CHANGE = (
    r"insert[ ](?:or[ ]\w++[ ])?into\b|delete[ ]from\b|update[ ]\S{1,99}+\s++set\b"
    r"|(?:create|drop|alter)[ ](?:temp\w*+[ ])?(?:table|view|index)\b"
)
_IS_QUERY = re.compile(_QUERY, re.IGNORECASE)
_START = re.compile(rf"(?i)(?:\b|(?<=sql))(?:{_QUERY}|{_CHANGE})")
_GAP = rf"(?:\s++|--.*+|{_BLOCK_COMMENT})*+"
_ANOTHER = re.compile(rf"(?i){_GAP}(?:{_QUERY}|{_CHANGE})")
_SCHEMA = re.compile(rf"(?i)create table [^;(]*+\([^;]*+;{_GAP}(?={_QUERY}|create table )")
_TOKEN = re.compile(
    r"""(?P<quoted>'[^'\n]*+'|"[^"\n]*+"|\[[^][\n]*+\]"""
    # The backtick after `SELECT *` closes inline code, and opens no name.
    r"|(?:(?<=[\s.(,=])|(?<=[-+*/<>|%&~])(?!`[\s.,;:!?)*]))`[^`\n]++`)"
    rf"|(?P<comment>--.*+|{_BLOCK_COMMENT})|(?P<gap>\n\s*+)|\w++"
    r"""|(?P<stop>[`"]|\.(?!\S| [-+*/] )|</|\*\*)|\S"""
)
_KEYWORDS = frozenset(
    "select distinct from where group order by having limit offset join inner left right full "  # noqa: SIM905
    "cross natural outer on using and or not in is as like between exists case when then else end "
    "union intersect except all with over partition window asc desc collate values set".split()
)
_CAN_END = frozenset(("end", "asc", "desc", ")", "*"))
_SENTENCE = re.compile(
    r"(?:[-*] |\d++[.)] |\*\*|---|#|[^'\"\n]*?(?: the | this |[a-z][.:]$))", re.M
)
_PROSE = re.compile(r"""[^'";\n-]*? (?:the|this) """)
_COMPARED = 8


class _Query(NamedTuple):
    rank: tuple[bool, int]
    """Whether it reads a table; and 2 in a block, 1 if it starts a line, or 0 in a sentence."""
    text: str
    cut_off: bool


def read_query(parts: Sequence[Part]) -> str | None:
    found = [query for part in parts for query in _queries(part)]
    best = max((query.rank for query in found), default=None)
    queries = [query for query in found if query.rank == best][-_COMPARED:]
    while queries:
        last = queries.pop()
        text, earlier = _squeezed(last.text), [_squeezed(query.text) for query in queries]
        # It may only explain a subquery, or be a repeat that was cut off.
        if not any(f"({text})" in e or (last.cut_off and e.startswith(text)) for e in earlier):
            # Some models escape _ and *, as if all of the reply were Markdown.
            return last.text if "escape'" in text else re.sub(r"\\(?=[_*])", "", last.text)
    return None


def _squeezed(query: str) -> str:
    return "".join(query.split()).rstrip(";").lower()


def _queries(part: Part) -> Iterator[_Query]:
    text, at = part.text, 0
    in_block = part.marked and bool(_ANOTHER.match(text))
    while start := _START.search(text, at):
        before = text[at : start.start()].rpartition("\n")[2].strip()
        in_a_sentence = before and before[-1] != ":"
        prose = not start[0][:2].isupper() or _SPOKEN_OF.match(text, start.start())
        if in_a_sentence and prose and before[-1] not in '`>"':
            at = start.end()
            continue
        begin = start.start()
        end, at, words = _statements(text, begin, in_block and not part.cut_off)
        while schema := _SCHEMA.match(text, begin, end):  # The model repeats the tables.
            begin = schema.end()
        if _IS_QUERY.match(text, begin) and "the" not in words and not before.startswith("--"):
            place = 2 if in_block else 0 if in_a_sentence or part.marked else 1
            yield _Query(("from" in words, place), text[begin:end], part.cut_off)


def _statements(text: str, start: int, in_block: bool) -> tuple[int, int, set[str]]:
    """Where the SQL ends, how far the text was read, and the SQL's words.

    Statements with no prose between them stay together, as none of them is the answer by itself.
    """
    words: set[str] = set()
    end, read, last, depth = start, start, "", 0
    titled = text[start : start + 2].istitle()
    for token in _TOKEN.finditer(text, start):
        if token["stop"] and not in_block:
            break
        read = token.end()
        if token["gap"]:
            unfinished = depth > 0 or (last not in _CAN_END and _joins(last))
            if not (in_block or last == ";" or _goes_on(text, token, unfinished, titled)):
                return end, token.start(), words
        elif not token["comment"]:
            end, last = read, token[0].lower()
            depth += (last == "(") - (last == ")")
            words.add(last)
            if last == ";":
                another = _ANOTHER.match(text, end)
                if not another or _PROSE.match(text, another.end()):
                    break
    return end, read, words


def _joins(token: str) -> bool:
    return token in _KEYWORDS or token in ",()+-*/%=<>|!;"


def _goes_on(text: str, gap: re.Match[str], unfinished: bool, titled: bool) -> bool:
    """Whether the next line is more of the query."""
    if not (following := _TOKEN.match(text, gap.end())):
        return False
    adjacent = gap[0].count("\n") == 1
    if following["comment"] or (adjacent and (unfinished or len(gap[0]) > 2)):
        return True
    if _SENTENCE.match(text, gap.end()):
        return False
    if (word := following[0]) == "(" and not adjacent:
        return unfinished
    if word.istitle() or not word.isascii():
        clause = text[gap.end() : gap.end() + 8].lower() in ("order by", "group by")
        return unfinished or clause or (titled and word.lower() in _KEYWORDS)
    # In doubt a line stays, since a query that lost its end might pass for a right one.
    return unfinished or _joins(word.lower()) or (adjacent and word[0] not in "[<")
