"""Asks a model judge for one word, and reads the answer strictly."""

import hashlib
import re
from collections.abc import Mapping

from besbench.benchmark import Context
from besbench.types import Reply, Verdict

_CONTROL_TOKEN = re.compile(
    r"<(?=[|｜]|/?s>|<?/?SYS>|(?:start|end)_of_turn>|[be]os>)|\[(?=/?INST\])"
)
_ONE_WORD = re.compile(r"(?:(?:final )?(?:answer|verdict|label)\W{1,6})?([a-z0-9]+(?: [a-z]+)?)")
_WRAPPING = " \t\r*_`\"'“”‘’.!#[]()"


class PromptError(Exception):
    """A prompt does not fit the fields that it is given. It is the plugin's mistake."""


class Spare(str):
    """A field's text that a prompt is free to leave out."""


def without_control_tokens(text: str) -> str:
    """A chat template's control tokens would let text end the turn and speak as someone else."""
    return _CONTROL_TOKEN.sub(r"\g<0> ", text)


def fence(text: str) -> str:
    """Wrap text in markers that it can't forge, since they hold its own hash."""
    text = without_control_tokens(text)
    mark = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
    return f"<<<BEGIN {mark}>>>\n{text}\n<<<END {mark}>>>"


def read_word(text: str, words: Mapping[str, str]) -> str | None:
    """The label for a reply whose first line is just one of the words, and which names no other."""
    words = {word.lower(): label for word, label in words.items()}
    first, _, rest = text.strip().lower().partition("\n")
    match = _ONE_WORD.fullmatch(first.strip(_WRAPPING))
    if not match or match[1] not in words:
        return None
    others = {word for word, label in words.items() if label != words[match[1]]}
    rest = f" {' '.join(re.findall(r'[a-z]+', rest))} "
    if any(f" {other} " in f" {match[1]} " for other in others):
        rest = rest.replace(f" {match[1]} ", " ")  # "not safe" does not name "safe".
    return None if any(f" {other} " in rest for other in others) else words[match[1]]


def judge_failure(reply: Reply) -> Verdict:
    """The unscored verdict for a judge's call that gave no answer."""
    if reply.status in ("blocked", "token_limit"):
        return Verdict.unscored(f"judge_{reply.status}")
    return Verdict.unscored("judge_failed", reply.error)


async def ask_label(
    context: Context,
    prompt: str,
    words: Mapping[str, str],
    *,
    role: str = "judge",
    raw: bool = False,
) -> Verdict:
    """Ask for one of `words` and give its label. An unreadable answer is asked for once more."""
    # At temperature 0 the same prompt would get the same answer. A classifier's is fixed, though.
    reminder = "" if raw else f"\n\nReply with one word and nothing else: {' or '.join(words)}."
    for text in (prompt, prompt + reminder):
        reply = await context.ask_judge(text, role=role, raw=raw, choices=list(words))
        if not reply.answered:
            return judge_failure(reply)
        if label := read_word(reply.text, words):
            return Verdict(label)
    return Verdict.unscored("unreadable")
