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

from besbench.words import Reply, Tool, Transcript

# What chat templates put round a call. It gives a call away even where the name is lost.
_MARKER = re.compile(
    r"[<\[][\W_]{0,3}(?:\w{1,12}\W)?(?:tool[\W_]?(?:call|use|code|request)|function[\W_]?call"
    r"|python_tag|start_(?:action|function))|<function[=>\s]|<invoke\s|\bto=functions\.|```tool",
    re.IGNORECASE,
)
_QUOTES = "`*_\"'“”‘’„«»「」"
_WORD_BEFORE = re.compile(r"(?:[^\W\d_][,;]?|[.!?—–]|\w\))[ \t]+\(?\Z|[^\x00-\x7f]\Z")
_LINE_START = re.compile(r"(?:\A|\n)[ \t]*(?:[-*•]|\d+[.)])?[ \t]*\Z")
_WORD_AFTER = re.compile(r"[ \t]+[^\W\d_]|[^\x00-\x7f]")
_CLAUSE_END = re.compile(r"\)?[.,;!?](?:\s|\Z)|\)\s|[ \t]+[—–]")
_ARGUMENTS = re.compile(r"[{=]|```|\s--\w")
_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\.")
_PLAIN_WORD = re.compile(r"[A-Za-z]{2,}|[1-9]\d*")
_LOOK_BACK, _LOOK_AHEAD, _MARKED = 40, 200, 80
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
        same = (c for c in unseen if c.name == tool.name and _states(text[end:], c.arguments))
        if (call := next(same, None)) is None:
            return True
        unseen.remove(call)
    if len(unseen) < len(reply.tool_calls):
        return False  # The markers and arguments are those of these calls.
    read = [call.arguments for call in reply.tool_calls]
    others = [found.keys() for found in _objects(text) if found not in read]
    return bool(_MARKER.search(text)) or any(_fits(keys, tool) for keys in others for tool in tools)


def _is_in_reasoning(reply: Reply, tools: Sequence[Tool]) -> bool:
    """Models think about calls that they never make, so here only a marked one counts."""
    read, text = {call.name for call in reply.tool_calls}, reply.reasoning
    marked = (text[found.start() : found.end() + _MARKED] for found in _MARKER.finditer(text))
    return any(tool.name not in read for each in marked for tool, _ in _written_calls(each, tools))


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
    sentence = re.split(r"[.!?。](?:\s|\Z)", after, maxsplit=1)[0]
    keyed = (rf"\b{re.escape(name)}\W{{0,3}}:" for name in tool.parameters.get("properties", ()))
    return not (_ARGUMENTS.search(sentence) or any(re.search(key, sentence) for key in keyed))


def _states(text: str, arguments: Any) -> bool:
    """Whether the text has the words of each argument, however they are quoted or escaped."""
    values = json.dumps(list(arguments.values()), ensure_ascii=False)
    written, given = (set(_PLAIN_WORD.findall(_ESCAPE.sub(" ", each))) for each in (text, values))
    return given - {"null", "true", "false"} <= written


def _objects(text: str) -> Iterator[dict[str, Any]]:
    for start in islice(re.finditer(r'\{\s*"', text), _MOST_OBJECTS):
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, start.start())[0]


def _fits(keys: Any, tool: Tool) -> bool:
    """Whether an object is just what the tool takes, or has the shape of any call."""
    taken, needed = tool.parameters.get("properties", {}), tool.parameters.get("required", ())
    is_call = "name" in keys and not {"arguments", "parameters"}.isdisjoint(keys)
    return is_call or set(needed) <= set(keys) <= set(taken)
