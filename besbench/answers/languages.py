"""Tells code from prose, and which languages it could be in. Its tag only settles a tie."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

# A comment's pattern stops at the next opening, so that a run of unclosed ones is read once.
LONG_STRING = r"(?s:\"\"\".*?\"\"\"|'''.*?'''|/\*(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/)"
_DIRECTIVE = r"\#[ ]*+(?:include[ ]*[<\"]|define[ ]+[A-Z_])|\#(?:define|ifn?def|endif|pragma|!?\[)"
_QUOTED = re.compile(
    rf"""{LONG_STRING}|"(?:[^"\\\n]|\\.)*+"?|(?<![&<])(?<!\w\w\w)'(?:[^'\\\n]|\\[^'\n])*+'"""
    rf"|(?<!:)//.*|(?<!\S)(?!{_DIRECTIVE})#.*"
)
_CODE = re.compile(
    rf"""(?x)
      {_DIRECTIVE} | <\?(?:php|=)
    | (?:async[ ])?def[ ]\w++[ ]?\( | class[ ]\w++[(:]
    | import[ ][\w.]++(?:[ ]as[ ]\w++)?$ | from[ ][\w.]++[ ]import[ ]
    | (?:(?:const|let|var)[ ])?[A-Za-z_$][\w.$\[\]"]*+(?:,[ ]\w++)*+[ ]?[-+:]?=[^=]
    | (?:return[ ]|await[ ])?[A-Za-z_][\w.]*+\(.*[(),]$
    | (?:if|elif|while|for|with)[ ][^(]*+\(.*(?::$|\)$)
    | (?:public|private|protected|static|void|int|function|fn)[ ][^(]*+(?<=\w)\(.*\)$
    | .*[{{}}]$ | (?=.*+(?<=;))(?:[a-z]|.*[)\]}}];$|.*?(?:=|::))
    """
)
_LEAD_IN = re.compile(r"[A-Z][A-Za-z ,.!'’]*+:[ ]++")
_BULLET = re.compile(r"[ \t]*+(?:[-*•]|\d++[.)])[ ]|[ ]?(?:\*\*|`|\[/?[A-Z]++\]$|---)")
_OPENS_A_SENTENCE = re.compile(r"[ ]?(?:[A-Z](?:[a-z'’]++\b|[ ])|[^\x00-\x7f])")
_ENDS_A_SENTENCE = re.compile(r"[.!?:。：]$|[ ](?:the|this|that|is|it|you|to|of|with|like|and)[ ]")
_INLINE = re.compile(r"`([^`\n]++)`|<code>([^<\n]++)</code>")
OTHER = "other"
_READ_CHARS = 8000
_LINE_CHARS = 300
_TAGS = {
    "c": "h",
    "cpp": "c++ cc cxx hpp",
    "csharp": "c# cs",
    "java": "",
    "javascript": "js jsx mjs node nodejs",
    "php": "",
    "python": "py py3 python2 python3",
    "rust": "rs",
    "sql": "sqlite sqlite3 mysql postgres postgresql psql plsql tsql",
    "typescript": "ts tsx",
    OTHER: "asm bash bat clojure cmd console css dart dockerfile elixir erlang fortran go golang "
    "groovy haskell html json julia kotlin kt lisp lua makefile matlab nim objc objective-c ocaml "
    "pascal perl powershell ps1 r rb ruby scala sh shell solidity swift toml vb xml yaml zig zsh",
}
_LANGUAGE_OF_TAG = {tag: name for name, tags in _TAGS.items() for tag in (name, *tags.split())}
# Code in the first is code in the second too.
_SUBSETS = {"c": "cpp", "javascript": "typescript"}

# For the languages named, what may be written in them and not in the rest. Each pattern that is
# found in the bare code is one vote, and lines have lost their indentation.
_MARKS = {
    "c csharp java javascript php rust other": [r";$|; ?\}", r"\) ?\{|^\{$"],
    "python javascript other": [
        r"^(?:[\w.\[\]]++ ?[-+]?= ?+(?!\d++$)|[\w.]++\(|return )[^;{}\n]*+(?<=[\w)\]\"])"
        r"(?=\n++(?:\w|\Z))"
    ],
    "c csharp java": [
        r"\b(?:void|int|char|long|double|float|short)\b[ *&\[\]]++\w++ ?[(=;,)\[]",
        r"^(?!return|new|else|await|function|fn|func|fun|def|async|if|sub)[\w<>\[\]]++ \w++\("
        r"[\w<>\[\]]++ [\w*&]",
        r"^[A-Z][\w.]*+(?:<.*>|\[\])? \w++ = ",
    ],
    "c": [
        r"^# ?(?:include|ifn?def|define)\b",
        r"\b(?:typedef|unsigned|size_t|u?int\d++_t)\b|\bstruct \w++ [*\w]",
        r"\b(?:char|void|int|FILE|\w++_t) ?\*",
        r"(?<![.\w])(?:[mc]alloc|mem(?:cpy|set)|strn?(?:cpy|cat|cmp)|f?gets|s?scanf)\([^$]",
    ],
    "c php": [r"\w->\w", r"\bNULL\b", r"(?<![.\w])(?:(?:f|sn?)?printf|strlen)\("],
    "cpp": [
        r"\bstd::(?!(?:io|fs|env|fmt|mem|ptr|str|ffi|os|net|sync|process|slice|collections"
        r"|error|time|path|thread|cmp|ops|iter|convert|result|option|marker)\b)\w",
        r"^#include ?<\w++>|\busing namespace\b|\btemplate ?<|\b(?:cout|cerr) <<",
        r"\bnullptr\b|_cast<|\bauto[ &*]++\w++ [=:]|^(?:public|private|protected):",
        r"^(?!(?:match|if|for|while) )(?:[\w<>*&:]++ ){1,3}"
        r"[*&]?\w++::~?\w++\(.*\)(?: const)?(?: ?\{)?$",
        r"\bconst [\w:<>]++ ?&|\.(?:c_str|push_back|begin)\(|\bdelete(?:\[\])? \w++;",
    ],
    "c csharp java javascript python rust other": [r"^(?:\w++ )?[a-z_]\w*+ = (?!\d++$)"],
    "cpp java javascript python other": [r"\.[a-z]++[A-Z]\w*+\("],
    "cpp csharp javascript python other": [r"\.[A-Z][a-z]\w*+\("],
    "python other": [r"(?<![.\w])(?:print|len|range|open|input|str|isinstance)\(.*(?<![;{])$"],
    "cpp php rust": [r"\w::\w"],
    "cpp csharp java javascript php": [r"\bnew [A-Za-z\\]|\bcatch ?\(", r"\bclass \w++[^:\n]*+$"],
    "cpp csharp php": [r"^namespace \w"],
    "csharp java php typescript": [r"^(?:public|private|protected) "],
    "csharp java javascript php": [r"\bnull\b"],
    "csharp java javascript": [r"\bthis\.\w"],
    "csharp javascript other": [r"\bvar \w++ ?="],
    "csharp php": [r"\bforeach ?\("],
    "c csharp": [r"\bbool \w++ ?[(=;,)]", r"\bsizeof\b"],
    "cpp csharp": [r"\bstring(?:\[\])? \w++ ?[(=;,)]"],
    "csharp": [
        r"^using (?:static )?[A-Z][\w.]*+;|\busing \(|\{ ?get;",
        r"\b(?:Console|Math|String|string|File|Path|Convert|Assert|Encoding|Task|int)\.[A-Z][a-z]",
        r"^(?:public|private|protected|internal) (?:[\w<>\[\],?]++ ){1,5}[A-Z][a-z]\w*+[(<]",
        r"\.(?:Length|Count|ToString|Add|Next|ToArray)\b|\bforeach ?\(\w++ \w++ in\b",
    ],
    "java": [
        r"^import (?:static )?\w++\.[\w.*]++;|^package [\w.]++;",
        r"\bSystem\.(?:out|err|in|[a-z]\w++\()|^@Override|\) throws [A-Z]",
        r"\b(?:boolean|final|String(?:\[\])?|Integer) \w++[ (=;,)]|<(?:String|Integer)\b|<>\(",
        r"^(?:public|private|protected) (?:(?!function|fun )[\w<>\[\],?]++ ){1,5}(?<!function )"
        r"[a-z]\w*+\(",
    ],
    "javascript": [
        r"\bfunction\b\*? ?\w*+ ?\(\w[^$\n]*+$",
        r"\bconst (?:\w++|\{[^{}\n]*+\}|\[[^][\n]*+\]) (?:=|of )|\(let \w",
        r"\b(?:console\.\w|require\(|module\.exports|JSON\.[ps]|document\.\w|undefined\b|Promise\b)",
        r"^export (?:default|const|function|class|async|\{)|^import .* from \"\"",
    ],
    "javascript php": [r"[=!]==", r"\bfunction\b"],
    "javascript csharp": [r"\) => |\(\w++ => "],
    "javascript rust other": [r"\blet \w++ ?="],
    "typescript": [r"\w\??: (?:string|number|boolean|any|void)\b|\): (?:Promise<|number|boolean)"],
    "php": [
        r"<\?(?:php|=)",
        r"<\?(?:php|=)|\$this->|\$_[A-Z]{3}|\bfunction \w++ ?\([^$\n]*+\$\w",
        r"^\$\w++(?:\[.*\])? ?\.?= |\bas \$\w|\$\w++->",
    ],
    "php other": [r"\$[a-z_]\w*+(?![.(])", r"^echo "],
    "python": [
        r"^(?:async )?def \w++\(.*(?:\)(?: ?->[^:\n]++)?:|[(,]$)|^class \w++(?:\(.*\))?:$",
        r"^(?:async )?def \w++\(.*:$",
        r"^import [a-z][\w.]*+(?: as \w++|, .*)?$|^from [\w.]++ import ",
        r"^(?:if|elif|for|while|with|try|else|except)\b.*:$",
        r"\b(?:True|False|is None|is not|not in|__\w+__)\b|\bself, |\blambda \w++:",
    ],
    "python rust other": [r"\bself\.\w", r"\bNone\b"],
    "rust": [
        r"\bfn \w++ ?[(<]",
        r"\blet mut\b|&mut\b|&self\b|&str\b|\bunsafe \{|^impl\b|^pub |^#!?\[",
        r"^use \w++::|\b[a-z_]++![(\[]|\.unwrap\(|\b(?:Some|Ok|Err)\(|\)\?;",
        r"\b(?:[iu](?:8|16|32|64|size)|f32|f64)\b(?! [*\w])|\bVec[<:]",
    ],
    "sql": [r"(?i)\A\s*+(?:select\b|insert into|create table|delete from|update \w++ set)"] * 2,
    OTHER: [
        # Go, Swift, Kotlin, Scala, Zig and Dart.
        r"\b(?:func|fun) (?:\w++[(<]|\()|^package [\w.]++$|^va[lr] \w++: |^val \w++ =|@import\(",
        r"\b(?:func|fun) (?:\w++[(<]|\()|^\w++(?:, \w++)* := |\bfmt\.[A-Z]|^import [(A-Z]\w*+$",
        # Ruby, Lua, Perl, Pascal, R, Objective-C, Haskell and Lisp.
        r"^end[;.]?$|^(?:puts|elsif|local|my) [\w$@\"(]|^sub \w++ ?\{|^\w++ <- |\bNS[A-Z]\w++ \*",
        r"^end[;.]?$|^use strict;|^my [$@%(]|^@(?:interface|implementation|end)\b|\bdo \|",
        r"^local \w++ =| then$|^\w++ :: |^\((?:def|let)",
        # The shell.
        r"^(?:fi|done|esac)$|; (?:then|do)$|^(?:\$ |sudo |(?:pip3?|npm|apt|cargo|gcc|curl) [-\w])",
        r"^(?:fi|done|esac)$|^[A-Za-z_]++=\$|^(?:export [A-Z]|echo [^;\n]*+$)",
    ],
}


def bare(code: str) -> str:
    """Without its comments and the text of its strings, line for line."""

    def blank(found: re.Match[str]) -> str:
        return ('""' if found[0][0] in "\"'" else "") + "\n" * found[0].count("\n")

    return _QUOTED.sub(blank, code)


def is_code(line: str) -> bool:
    return bool(_CODE.match(bare(line).strip()))


def code_lines(code: str) -> list[str]:
    """The lines, made bare, that could hardly be anything but code."""
    return list(filter(_CODE.match, map(str.strip, bare(code).split("\n"))))


def is_prose(line: str) -> bool:
    """Whether a bare line could hardly be anything but prose."""
    line = line.rstrip()
    if not line or line.endswith((";", "{", "}")):
        return False
    if _BULLET.match(line):
        return not line.startswith(("   ", "\t"))  # Deeper in, it is the rest of a sum.
    sentence = _OPENS_A_SENTENCE.match(line) and _ENDS_A_SENTENCE.search(line)
    return bool(sentence and not _CODE.match(line.strip()))


def between_prose(text: str) -> Iterator[str]:
    """Each run of lines that holds no prose."""
    run: list[str] = []
    for line, plain in zip(text.split("\n"), bare(text).split("\n"), strict=True):
        if not plain:
            run.append(line)
        elif (lead := _LEAD_IN.match(line)) and is_code(line[lead.end() :]):
            yield "\n".join(run)
            run = [line[lead.end() :]]
        elif not is_prose(plain):
            run.append(line)
        elif run:
            yield "\n".join(run)
            run = []
    yield "\n".join(run)


def inline_code(text: str) -> list[str]:
    return [ticked or tagged for ticked, tagged in _INLINE.findall(text)]


def language_of_tag(tag: str) -> str | None:
    return _LANGUAGE_OF_TAG.get(tag.lower())


def languages_of(code: str, tag: str) -> frozenset[str]:
    """Those with the most votes. With no votes at all, that is every language."""
    lines = bare(code)[:_READ_CHARS].split("\n")
    text = "".join(f"{line.strip()[:_LINE_CHARS]}\n" for line in lines if line.strip())
    votes = Counter(dict.fromkeys(_TAGS, 0))
    for mark, names in _marks():
        if mark.search(text):
            votes.update(names)
    most = max(votes.values())
    best = frozenset(name for name, count in votes.items() if count == most)
    if (claimed := language_of_tag(tag)) not in best:
        return best
    return frozenset(
        n for n in best if claimed in (n, _SUBSETS.get(n)) or n == _SUBSETS.get(claimed)
    )


@cache
def _marks() -> list[tuple[re.Pattern[str], set[str]]]:
    return [
        (re.compile(mark, re.MULTILINE), {*names, *(_SUBSETS.get(name, name) for name in names)})
        for names, marks in ((key.split(), marks) for key, marks in _MARKS.items())
        for mark in marks
    ]
