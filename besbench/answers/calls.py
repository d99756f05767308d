"""Finds what may be a tool call that a server left unread.

There is no list of every syntax, but each has the tool's name or its arguments in it. So a name is
taken for a call unless it stands in an ordinary sentence.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from besbench.types import Reply, Tool, ToolCall, Transcript

# What chat templates put round a call. It gives a call away even where the name is lost.
_MARKER = re.compile(
    r"[<\[][\W_]{0,3}(?:\w{1,12}\W)?(?:tool[\W_]?(?:calls?|use|code|request)(?! ?[a-z])"
    r"|function[\W_]?calls?(?! ?[a-z])"
    r"|python_tag|start_(?:action|function))|<function[=>\s]|\binvoke\s+name=|<tool>|\bto=\w|```tool",
    re.IGNORECASE,
)
_QUOTES = "`*_\"'“”‘’„«»「」"
_WORD_BEFORE = re.compile(r"(?:[^\W\d_][,;]?|[.!?—–]|\w\)|:\*\*)[ \t]+\(?\Z|[^\x00-\x7f]\Z")
_LINE_START = re.compile(r"(?:\A|\n)[ \t]*(?:[-*•]|\d+[.)])?[ \t]*\Z")
_WORD_AFTER = re.compile(r"[ \t]+[^\W\d_]|[^\x00-\x7f（［｛]|(?:s |-)[a-z]")
_CLAUSE_END = re.compile(r"\)?[.,;!?](?:\s|\Z)|\)\s|[ \t]+(?:[—–]|- )|\Z")
_ARGUMENTS = re.compile(r"""[{=]|```|\s--\w|\b(?:input|arguments?|parameters?):? ["'“]""")
_BLOCK_FOLLOWS = re.compile(r"\s*(?:```|\{)")
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\.")
_PLAIN_WORD = re.compile(r"[A-Za-z]{2,}|[1-9]\d*")
_LOOK_BACK, _LOOK_AHEAD, _MARKED = 40, 200, 400
_MOST_OBJECTS = 200
_TOKENS_OF_SILENCE = 8


def unread_call(transcript: Transcript, tools: Sequence[Tool]) -> str | None:
    """Why the model may have made a call that was not run, or None if nothing suggests one."""
    names = {tool.name for tool in tools}
    for _, reply in transcript.turns:
        if any(call.name not in names for call in reply.tool_calls):
            return "it called a tool that was not offered, or the server damaged the name"
        if any(isinstance(call.arguments, str) for call in reply.tool_calls):
            return "the arguments of one of its calls could not be read"
        if _is_in_text(reply, tools) or _is_in_reasoning(reply, tools):
            return "it may have written a call as text; check that the server parses its calls"
        if _lost_its_words(reply):
            return "the server gave no answer, though the model wrote something"
    return None


def _is_in_text(reply: Reply, tools: Sequence[Tool]) -> bool:
    text = reply.text.replace("\\_", "_")  # Some models write a name as Markdown.
    unseen = list(reply.tool_calls)
    for tool, end in _written_calls(text, tools):
        # Some servers leave the text of a call in place when they have read it.
        if (call := _read_as(tool, text[end:], unseen)) is None:
            return True
        unseen.remove(call)
    if len(unseen) < len(reply.tool_calls):
        return False  # The markers and arguments are those of these calls.
    read = [call.arguments for call in reply.tool_calls]
    others = [found.keys() for found in _objects(text) if found not in read]
    return bool(_MARKER.search(text)) or any(_fits(keys, tool) for keys in others for tool in tools)


def _is_in_reasoning(reply: Reply, tools: Sequence[Tool]) -> bool:
    """Models think about calls that they never make, so here only a marked one counts."""
    text = reply.reasoning
    for marker in _MARKER.finditer(text):
        marked = text[marker.start() : marker.end() + _MARKED].partition("\n\n")[0]
        for tool, end in islice(_written_calls(marked, tools), 1):
            if not _read_as(tool, text[marker.start() + end :], reply.tool_calls):
                return True
    return False


def _read_as(tool: Tool, text: str, calls: Sequence[ToolCall]) -> ToolCall | None:
    """The call that was read, if the text after a tool's name has its arguments and no others."""
    start = text.find("{", 0, _LOOK_BACK)
    written = next(_objects(text[start:]), None) if start >= 0 else None
    if written is None:  # In any other syntax, the values are taken to be on the name's line.
        line = text.lstrip(_QUOTES).partition("\n")[0]
        written = {str(at): each for at, (_, each) in enumerate(_QUOTED.findall(line))}
    names = _words(list(tool.parameters.get("properties", ())))
    for call in (call for call in calls if call.name == tool.name):
        given = _words(list(call.arguments.values())) if isinstance(call.arguments, dict) else set()
        if _words(list(written.values())) - names <= given <= _words(text):
            return call
    return None


def _lost_its_words(reply: Reply) -> bool:
    is_silent = reply.status == "ok" and not (reply.text or reply.tool_calls)
    return is_silent and bool(reply.reasoning or (reply.output_tokens or 0) > _TOKENS_OF_SILENCE)


def _written_calls(text: str, tools: Sequence[Tool]) -> Iterator[tuple[Tool, int]]:
    """Each tool whose name stands outside a sentence, and where that name ends."""
    longest_first = sorted(tools, key=lambda tool: -len(tool.name))
    for found in re.finditer("|".join(f"({_name(tool.name)})" for tool in longest_first), text):
        if found.lastindex and not _is_prose(text, found, longest_first[found.lastindex - 1]):
            yield longest_first[found.lastindex - 1], found.end()


@lru_cache(maxsize=1024)
def _name(name: str) -> str:
    """A name that is no ordinary word is found in any case, and even where it touches another."""
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)
    if len(parts) < 2:
        return rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
    return f"(?i:{'[_.-]*'.join(parts)})"


def _is_prose(text: str, found: re.Match[str], tool: Tool) -> bool:
    before = text[max(found.start() - _LOOK_BACK, 0) : found.start()].rstrip(_QUOTES)
    after = text[found.end() : found.end() + _LOOK_AHEAD].lstrip(_QUOTES)
    if _WORD_BEFORE.search(before):
        is_in_a_sentence = _WORD_AFTER.match(after) or _CLAUSE_END.match(after)
    else:  # It may be the subject of a sentence, which then ends like one.
        is_first = _LINE_START.search(before) and _WORD_AFTER.match(after)
        is_in_a_sentence = is_first and re.match(r"(?:\W+[^\W\d]+){3}[^\n]*[.!?。](?:\s|\Z)", after)
    if not is_in_a_sentence:
        return False
    sentence, *later = re.split(r"[.!?。](?:\s|\Z)", after, maxsplit=1)
    if later and _BLOCK_FOLLOWS.match(later[0]):
        return False
    keyed = (rf"\b{re.escape(name)}\W{{0,3}}:" for name in tool.parameters.get("properties", ()))
    return not (_ARGUMENTS.search(sentence) or any(re.search(key, sentence) for key in keyed))


def _words(value: Any) -> set[str]:
    """However they are quoted or escaped."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return set(_PLAIN_WORD.findall(_ESCAPE.sub(" ", text))) - {"null", "true", "false"}


def _objects(text: str) -> Iterator[dict[str, Any]]:
    for start in islice(re.finditer(r'\{\s*"', text), _MOST_OBJECTS):
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, start.start())[0]


def _fits(keys: Any, tool: Tool) -> bool:
    """Whether an object is just what the tool takes, or has the shape of any call."""
    taken, needed = tool.parameters.get("properties", {}), tool.parameters.get("required", ())
    is_call = "name" in keys and not {"arguments", "parameters"}.isdisjoint(keys)
    return is_call or set(needed) <= set(keys) <= set(taken)
