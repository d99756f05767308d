"""Checks a server's account of a call against the request: which model, and how much it read."""

import re
from collections.abc import Sequence

from besbench.types import Message

_ALIAS = re.compile(
    r"^(?:[a-z-]+\.)+(?=[a-z]{4})(?!gguf$)"  # Bedrock's region and vendor
    r"|\.gguf$|:(?:latest|free|nitro|floor)$|-v\d+:\d+$"
    r"|[-@](?:latest|\d{4}-\d\d-\d\d|\d\d-\d\d(?:\d\d)?|\d{8}|\d{6}|\d{4}|00\d)(?=$|[-:])"
)
# Fewer than this is no window, but a server that does not count.
_SMALLEST_WINDOW = 256
_USUAL_WINDOW = 2048
_MARGIN = 1.25
"""No tokenizer makes one token of more words than this, on average."""
_IDEOGRAPH = re.compile("[\u3040-\u9fff]")


def same_model(spec: str, served_by: str) -> bool:
    """Whether the names differ by no more than an owner, a date or punctuation."""
    asked = _plain(spec.partition("@http")[0])
    served = _plain(served_by)
    if asked[0] != served[0]:
        return False
    return not (asked[1] and served[1]) or asked[1] == served[1]  # Two dates are two models.


def _plain(name: str) -> tuple[str, list[str]]:
    """The bare name, and its dates."""
    name = name.rpartition("/")[2].lower()
    dates = [re.sub(r"\D", "", each) for each in _ALIAS.findall(name) if each[1].isdigit()]
    return re.sub(r"[\W_]", "", _ALIAS.sub("", name)), dates


def was_cut(messages: Sequence[Message], input_tokens: int | None) -> bool:
    """Whether a server counted far fewer tokens than any tokenizer would make of the request."""
    if not input_tokens or input_tokens < _SMALLEST_WINDOW:
        return False
    characters = sum(len(text) for _, text in messages)
    if characters < 2 * input_tokens:
        return False
    # Counts fall on the size of a usual window by chance too, so there it only takes less proof.
    fills_a_window = input_tokens >= _USUAL_WINDOW and input_tokens.bit_count() == 1
    least = sum(_least_tokens(text) for _, text in messages)
    return least > (1 if fills_a_window else _MARGIN) * input_tokens


def lacks_system_prompt(messages: Sequence[Message], input_tokens: int) -> bool:
    """Whether a server's count would do for the other messages, but not with the system's."""
    system, rest = (
        sum(_least_tokens(text) for role, text in messages if (role == "system") == wanted)
        for wanted in (True, False)
    )
    return rest <= _MARGIN * input_tokens < system + rest


def _least_tokens(text: str) -> float:
    return len(text.split()) + (0 if text.isascii() else len(_IDEOGRAPH.findall(text)) / 2)
