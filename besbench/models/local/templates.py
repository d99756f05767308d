"""Turns a request into tokens with nothing lost, and reads the tool calls in what comes back."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from besbench.models.backend import CallError, Request
from besbench.models.quirks import with_system_folded
from besbench.models.tools import PROBE, PROBE_CALL, chat, check_template, cleaned, offered
from besbench.types import Message, Tool, ToolCall

# Templates trim white space, and some act on a switch such as /no_think and then remove it.
_NOT_TEXT = re.compile(r"\s+|/(?:no_?think|think|system_override)\b")
# Qwen, Hermes, Granite, Llama 3 and Phi write a JSON object; Qwen3-Coder and Nemotron write tags.
_START = re.compile(r'\{\s*"(?:name|type|arguments|parameters)"\s*:|<function=([\w.-]+)>')
_NAME = re.compile(r'\{\s*"name"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters)"\s*:')
_PARAMETER = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)
_WRAPPING = re.compile(r"<[/|]{0,2}(?:tool_calls?|python_tag)\|?>|\[TOOL_CALLS\]")


def encode(tokenizer: Any, request: Request) -> tuple[list[int], bool]:
    """The tokens, and whether the system prompt had to go into the first turn."""
    messages = request.messages
    if request.raw:
        return list(tokenizer(messages[-1].content).input_ids), False
    switches = dict(request.template_switches or {})
    if request.tools:
        _check_tools(tokenizer, switches)
        switches["tools"] = offered(request.tools)
    if not tokenizer.chat_template:
        lines = [f"{role.title()}: {text}" for role, text in messages]
        return list(tokenizer("\n\n".join([*lines, "Assistant:"])).input_ids), False
    render = partial(_rendered, tokenizer, switches)
    if any(role == "system" for role, _ in messages):
        with suppress(Exception):  # A template raises whatever it likes.
            return _tokens(tokenizer, render, messages), False
        return _tokens(tokenizer, render, with_system_folded(messages)), True
    return _tokens(tokenizer, render, messages), False


def _check_tools(tokenizer: Any, switches: Any) -> None:
    """The template must show tools and results, and write a call in a form that can be read."""
    text = ""
    with suppress(Exception):
        text = _rendered(tokenizer, {**switches, "tools": offered(PROBE.tools)}, PROBE.messages)
    check_template(text, "choose a model whose template has tools")
    if PROBE_CALL[:2] not in [cleaned(call)[:2] for call in split_calls(text, PROBE.tools)[1]]:
        why = "besbench can't read this model's form of tool call"
        raise CallError("no_tools", f"{why}; serve it with llama.cpp, Ollama or vLLM")


def _tokens(
    tokenizer: Any, render: Callable[[Sequence[Message]], str], messages: Sequence[Message]
) -> list[int]:
    text = render(messages)
    # A stand-in shows whether a message has a place, even if its text also occurs elsewhere.
    stand_ins = [replace(each, content=f"message{n}stands") for n, each in enumerate(messages)]
    places, whole = render(stand_ins), _NOT_TEXT.sub("", text)
    for message, (_, stand_in) in zip(messages, stand_ins, strict=True):
        role, content = message
        said = _NOT_TEXT.sub("", content)
        # Templates rightly leave out what looks like the model's own earlier reasoning.
        intact = said in whole or (role == "assistant" and "</think>" in content)
        if role == "tool":  # Some write a result as JSON.
            forms = (json.dumps(content, ensure_ascii=each)[1:-1] for each in (True, False))
            intact = intact or any(_NOT_TEXT.sub("", form) in whole for form in forms)
        is_aside = role == "assistant" and message.calls  # Some keep only the calls.
        if said and not (is_aside or (stand_in in places and intact)):
            raise ValueError(f"its chat template leaves out text of a {role} message")
    return list(tokenizer(text, add_special_tokens=False).input_ids)


def _rendered(tokenizer: Any, switches: Any, messages: Sequence[Message]) -> str:
    turns = chat(messages, as_objects=True)
    return str(
        tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True, **switches)
    )


def split_calls(text: str, tools: Sequence[Tool]) -> tuple[str, list[ToolCall]]:
    """The text around the calls, and the calls."""
    said, calls, end = "", [], 0
    while start := _START.search(text, end):
        call, after = _tagged(text, start, tools) if start[1] else _in_json(text, start)
        said += text[end : start.start() if call else after]
        calls += [call] if call else []
        end = after
    if not calls:
        return text, []
    return _WRAPPING.sub("", said + text[end:]).strip(" \n[],;"), calls


def _in_json(text: str, start: re.Match[str]) -> tuple[ToolCall | None, int]:
    try:
        value, end = json.JSONDecoder().raw_decode(text, start.start())
    except (ValueError, RecursionError):
        if not (named := _NAME.match(text, start.start())):
            return None, start.end()
        closing = _WRAPPING.search(text, named.end())
        end = closing.start() if closing else len(text)
        return ToolCall(named[1], text[named.end() : end].strip()), end
    match value:
        case {"name": str(name), "arguments": given} | {"name": str(name), "parameters": given}:
            return ToolCall(name, given), end
    return None, start.end()


def _tagged(text: str, start: re.Match[str], tools: Sequence[Tool]) -> tuple[ToolCall, int]:
    body, closing, _ = text[start.end() :].partition("</function>")
    schema = {t.name: t.parameters.get("properties", {}) for t in tools}.get(start[1], {})
    arguments: dict[str, Any] = dict(_PARAMETER.findall(body))
    for name, value in arguments.items():
        if schema.get(name, {}).get("type") != "string":
            with suppress(ValueError, RecursionError):
                arguments[name] = json.loads(value)
    return ToolCall(start[1], arguments or body.strip()), start.end() + len(body + closing)
