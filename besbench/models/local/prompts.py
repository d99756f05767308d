"""Turns a request into tokens, and makes sure that the chat template loses none of it."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from besbench.models.backend import CallError, Request
from besbench.models.local.tool_calls import split_calls
from besbench.models.quirks import with_system_folded
from besbench.models.tools import PROBE, PROBE_CALL, chat, check_template, cleaned, offered
from besbench.words import Message

# Templates trim white space, and some act on a switch such as /no_think and then remove it.
_NOT_TEXT = re.compile(r"\s+|/(?:no_?think|think|system_override)\b")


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
