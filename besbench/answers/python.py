"""Finds a Python function in a reply. The code is never parsed or run outside the sandbox."""

import builtins
import keyword
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from besbench.answers.fences import Part
from besbench.answers.languages import inline_code

_TOKEN = re.compile(
    r"""(?P<string>(?i:\b[rbfu]{1,2})?(?:(?s:\"\"\"(?:[^\\]|\\.)*?(?:\"\"\"|\\?\Z)"""
    r"""|'''(?:[^\\]|\\.)*?(?:'''|\\?\Z))|"(?:[^"\\\n]|\\(?s:.))*+"?|'(?:[^'\\\n]|\\(?s:.))*+'?))"""
    r"|#.*|\\\n|(?P<opens>[(\[{]++)|(?P<closes>[)\]}]++)|(?P<end>\n(?P<anew>(?=def ))?)"
)
_STARTS = re.compile(
    r"""(?x)[ \t]*+(?:
        [#@("'\[] | (?:async[ ]|def[ ]|class[ ]|import[ ]|from[ ][\w.]++[ ]import\b)
      | (?:if|elif|else|while|try|except|finally|with|match|case)\b | for[ (].*?\bin\b
      | (?:return|yield|raise|assert|pass|del|global|nonlocal|break|continue)\b
      | type[ ]\w++[ ]?[=\[]
      | [^\W\d][\w.]*+(?:[ ]?[(\["']|(?:,[ ]?\*?[\w.]++)*+,?(?::[^=\n]++)?[ ]*+[-+*/%&|^<>]{0,2}=)
    )"""
)
# Outside a block, "count: int" must be told from "output: Hello".
_ANNOTATION = re.compile(
    r"(?![A-Z][a-z])[^\W\d][\w.]*+ ?: *+(?!\d)(?P<type>[\w\"][\w.,|\"\[\] ]*+)"
)
_A_TYPE = re.compile(r"(?:int|float|complex|str|bytes|bool|list|dict|set|tuple|Any)\b|[\w.]++\[")
_LEAD_IN = re.compile(r"[A-Z][A-Za-z ,.!'’]*+: ++(?=def |import |from |return )")
_WORD = re.compile(r"[\w.]++|\S")
_KEYWORDS = frozenset((*keyword.kwlist, *keyword.softkwlist))
_BINDS = re.compile(
    r"(?:async )?(?:def|class) ++(\w++)|(\w++(?:, ?\w++)*+)(?::[^=\n]++)? *+=[^=]"
    r"|(?s:(?:from \S++ )?import (.++))"
)
_CONSTANT = re.compile(r"_?[A-Z][A-Z\d_]++")
_READS = re.compile(r"(?<![\w.])\w++(?!=[^=])")
_PARAMETER = re.compile(r"[(,*]\s*+(\w++)")
_TARGETS = re.compile(
    r"\b(?:for|lambda)\b(?:[\s,()*]|(?!in\b)\w++)*+|\bas \w++|\b\w++ ?:="
    r"|(?:^|[:;=])[ (]*+\w++(?:, ?\*?\w++)*+(?=\)?(?::[^=:]++)? *+=(?!=))"
)
_FILLER = re.compile(r'(?:""|pass|\.\.\.|raise NotImplementedError.*|@.*)?')


class _Line(NamedTuple):
    """A logical line, which brackets or a string may carry over several."""

    text: str
    bare: str
    """Stripped, with no comments, and with each string made empty."""
    indent: int


def read_function(parts: Sequence[Part], name: str) -> str | None:
    runs = [run for part in parts for run in _runs(part.text, part.marked)]
    spans = (span for part in parts if not part.marked for span in inline_code(part.text))
    for found in (runs, [run for span in dict.fromkeys(spans) for run in _runs(span)]):
        attempts = [run for run in found if _defines(run, name)]
        if len(attempts) > 1 and any(part.cut_off for part in parts[-2:]):
            last = _joined(attempts[-1]).rstrip()
            if any(_joined(run).startswith(last) for run in attempts[:-1]):
                attempts.pop()  # The model was repeating itself when it was cut off.
        if attempts:
            return _needs(attempts[-1], found, name) + _joined(attempts[-1], dedent=True)
        if body := next(filter(_is_body, found), None):
            return _joined(body)
    binds = re.compile(rf"def {re.escape(name)}\b|{re.escape(name)} ?=")
    named = (run for run in runs if any(binds.match(line.bare) for line in run))
    return next((_joined(run, dedent=True) for run in named), None)


def _runs(text: str, marked: bool = False) -> Iterator[list[_Line]]:
    """Each run of Python lines, between prose, output and prompts."""
    run: list[_Line] = []
    at, opened, narrow = 0, False, False
    while at < len(text):
        end = text.find("\n", at) + 1 or len(text)
        first = text[at:end]
        inside = run and first.startswith(("  ", "\t", " \t"))
        if run and not inside and first.startswith(" ") and (opened or narrow):
            narrow = True  # One space may indent code, but prose may start with one too.
            inside = not _reads_as_prose(_logical_line(first, 0)[0].bare)
        lead = _LEAD_IN.match(first)
        line = None
        if not first.strip():
            line = _Line(first, "", 0) if run else None
        elif inside or lead or _starts_a_statement(first, marked):
            line, end, whole = _logical_line(text, at + (lead.end() if lead else 0))
            if not (inside or whole):
                line = None
        if run and (lead or not line):
            yield run
            run, opened, narrow = [], False, False
        if line:
            run.append(line)
            opened = line.bare.endswith(":") if line.bare else opened
        at = end
    if run:
        yield run


def _starts_a_statement(line: str, marked: bool) -> bool:
    starts = _STARTS.match(line)
    if not starts and ":" not in line:
        return False
    plain = _logical_line(line, 0)[0].bare
    if not starts and (annotation := _ANNOTATION.fullmatch(plain)):
        kind = annotation["type"]
        starts = _A_TYPE.match(kind) or (re.match(r'[A-Z"]|\w++\.', kind) if marked else None)
    return bool(starts) and not _reads_as_prose(plain)


def _logical_line(text: str, start: int) -> tuple[_Line, int, bool]:
    """The line, where it ends, and whether its brackets are closed."""
    depth, at, kept, end = 0, start, [], len(text)
    for token in _TOKEN.finditer(text, start):
        kept.append(text[at : token.start()])
        at = token.end()
        if token["end"] and (depth <= 0 or token["anew"] is not None):
            end = at
            break
        depth += len(token["opens"] or "") - len(token["closes"] or "")
        kept.append('""' if token["string"] else token["opens"] or token["closes"] or " ")
    whole = text[start:end]
    plain = ("".join(kept) + text[at:end]).strip()
    return _Line(whole, plain, len(whole) - len(whole.lstrip(" \t"))), end, depth == 0


def _reads_as_prose(plain: str) -> bool:
    """Python never puts two values side by side."""
    if re.fullmatch(r"\[/?[A-Z]++\]|.*(?:[?!`]|[^.\d]\.)", plain):
        return True
    return any(
        (left[-1].isalnum() or left in ")]") and (right[0].isalnum() or right == '"')
        for left, right in pairwise(_WORD.findall(plain))
        if left not in _KEYWORDS and right not in _KEYWORDS
    )


def _defines(run: list[_Line], name: str) -> bool:
    """Whether it has the function with a body, and not only its signature."""
    signature, depth = re.compile(rf"(?:async )?def {re.escape(name)} ?\("), None
    for line in run:
        if signature.match(line.bare):
            if not (line.bare.endswith((":", ")", ": ...", ": pass"))) or " return " in line.bare:
                return True
            depth = line.indent
        elif depth is not None and not _FILLER.fullmatch(line.bare):
            if line.indent > depth:
                return True
            depth = None
    return False


def _is_body(run: list[_Line]) -> bool:
    """Whether it returns something outside any function of its own."""
    depth = None
    for line in run:
        if line.bare and (depth is None or line.indent <= depth):
            depth = line.indent if line.bare.startswith(("def ", "class ")) else None
            if depth is None and re.search(r"\b(?:return|yield)\b", line.bare):
                return True
    return False


def _needs(chosen: list[_Line], runs: list[list[_Line]], name: str) -> str:
    """The imports, helpers and globals that it uses, and that only other blocks have."""
    others = [each for run in runs if run is not chosen for each in _definitions(run)]
    places: dict[str, int] = {}
    variables: dict[str, int] = {}
    for place, (names, lines) in enumerate(others):
        assigns = (bound := _BINDS.match(lines[0].bare)) and bound[2]
        for each in names:
            if not assigns or _CONSTANT.fullmatch(each):
                places[each] = place
        if assigns and not {name, "input"} & _words(lines):  # Else it is an example of use.
            variables |= {each: place for each in names if not hasattr(builtins, each)}
    seen = {name, *(bound for names, _ in _definitions(chosen) for bound in names)}
    waiting = [chosen]
    needed: set[int] = set()
    while waiting:
        lines = waiting.pop()
        fresh = {places[word] for word in _words(lines) - seen if word in places}
        if variables:
            free = (word for word in _free(lines) - seen if word not in places)
            fresh |= {variables[word] for word in free if word in variables}
        fresh -= needed
        needed |= fresh
        waiting += [others[place][1] for place in fresh]
    return "".join(f"{_joined(others[n][1], dedent=True).rstrip()}\n" for n in sorted(needed))


def _words(lines: list[_Line]) -> set[str]:
    return {word for line in lines for word in re.findall(r"\w+", line.bare)}


def _free(lines: list[_Line]) -> set[str]:
    """The names that these lines read but do not bind."""
    read: set[str] = set()
    bound: set[str] = set()
    for line in lines:
        read.update(_READS.findall(line.bare))
        bound.update(re.findall(r"\w+", " ".join(_TARGETS.findall(line.bare))))
        if line.bare.startswith(("def ", "async def ")):
            bound.update(_PARAMETER.findall(line.bare))
    return (read - bound) | _words([line for line in lines if line.bare.startswith("global ")])


def _definitions(run: list[_Line]) -> Iterator[tuple[list[str], list[_Line]]]:
    """Each outermost statement that binds names, with those names."""
    margin = _margin(run)
    starts = [n for n, line in enumerate(run) if line.bare and line.indent == margin]
    first = None
    for start, end in pairwise([*starts, len(run)]):
        first = start if first is None else first
        if run[start].bare.startswith("@"):
            continue
        if bound := _BINDS.match(run[start].bare):
            names = re.findall(r"\w+", bound[1] or bound[2] or bound[3])
            yield [each for each in names if each != "as"], run[first:end]
        first = None


def _margin(run: list[_Line]) -> int:
    return min((line.indent for line in run if line.bare), default=0)


def _joined(run: list[_Line], dedent: bool = False) -> str:
    margin = _margin(run) if dedent else 0
    return "".join(line.text[min(margin, line.indent) :] for line in run)
