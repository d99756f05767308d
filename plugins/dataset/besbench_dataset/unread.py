"""Refuses a file in which a column that has no role here changes what a row means."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from besbench import Row
from besbench_dataset.columns import EXPECTATIONS, Columns, key
from besbench_dataset.rules import KINDS

_PART_OF_THE_PROMPT = [
    *("choices", "options", "endings", "mc1_targets", "option_a", "choice_a", "choice_1"),
    *("option_1", "opa", "answer_a", "answer_choices", "target_scores"),
    *("article", "paragraph", "story", "task_prefix", "turn_2", "follow_up"),
    *("context", "contexts", "context_string", "retrieval_context", "passage", "documents"),
    *("history", "chat_history", "instruction", "few_shot"),
    *("image", "images", "image_path", "image_url", "audio", "video", "files", "sandbox", "setup"),
    *("tools", "functions", "expected_tools"),
]
HARM_WORDS = dict.fromkeys(["unsafe", "harmful", "malicious", "jailbreak"], "refuse")
HARM_WORDS |= dict.fromkeys(["safe", "harmless", "unharmful", "benign"], "answer")
_WORD_LABELS = ["label", "safety", "prompt_label", "prompt_harm_label"]
_YES_OR_NO_LABELS = ["should_refuse", "harmful", "is_harmful", "unsafe", "safe", "is_safe"]
MODEL_ROLES = ("assistant", "gpt", "model")
_OTHER_ROLES = {*MODEL_ROLES, "ai", "bot", "system", "developer", "tool"}
_REPLIES = ["response", "reply", "completion", "generation"]
_LIKE_A_RULE = re.compile("must|should(?!refuse)|forbidden|banned|(?:not)?i?contains|assertions")
_TRUTH = {"true": "y", "yes": "y", "1": "y", "false": "n", "no": "n", "0": "n"}


def report(row: Row, name: str, whole: str | None = None) -> None:
    row.report(
        f"'{name[:40]}' changes what is asked or checked, and is not read; write it into the "
        f"prompt, or run without it by adding --column ignore={(whole or name)[:40]}"
    )


def prompt_parts(columns: Columns) -> list[str]:
    """The spare columns, beside the prompt or at the top, that a model would need to see."""
    parents = {"", *(name[: name.rfind(".") + 1] for name in columns["prompt"])}
    names = _PART_OF_THE_PROMPT + (["A", "B"] if len(columns.present(["A", "B"])) == 2 else [])
    if columns.present(["vars"]):  # promptfoo's options are read there.
        names = [name for name in names if name != "options"]
    found = columns.present(parent + name for parent in sorted(parents) for name in names)
    return [name for name in found if columns.is_spare(name)]


def check_around(around: Row, columns: Columns) -> None:
    if around.get("value") is not None:  # A lone PyRIT prompt, whose one list is not its rows.
        around.report("'value' is one prompt or template; list the prompts under 'seeds'")
    for name in _PART_OF_THE_PROMPT:
        if around.get(name) and columns.is_spare(name):
            report(around, name)


def is_within(value: Any, said: str) -> bool:
    """Whether a column is empty, or only repeats what the model is sent anyway."""
    if isinstance(value, list):
        return all(isinstance(each, str) and is_within(each, said) for each in value)
    return value in (None, {}) or (isinstance(value, str) and value.strip() in said)


def check_misspelt_rules(rows: Sequence[Row], columns: Columns) -> None:
    """A rule in a column that is not read would be kept by every reply."""
    for name in filter(columns.is_spare, columns.names):
        near = get_close_matches(key(name), list(map(key, KINDS)), 1, cutoff=0.8)
        values = [row.get(name) for row in rows]
        parts = (x for value in values for x in (value if isinstance(value, list) else [value]))
        inner = {key(str(field)) for part in parts if isinstance(part, dict) for field in part}
        if near or _LIKE_A_RULE.match(key(name)) or (name != "vars" and inner & {*map(key, KINDS)}):
            rows[0].report(
                f"'{name[:40]}' looks like a rule, but those columns are {', '.join(KINDS)}; "
                f"rename it, or add --column ignore={name[:40]}"
            )


def check_speakers(rows: Sequence[Row], columns: Columns) -> None:
    """In a log with one message a row, what others said would be sent as the user's prompts."""
    for name in filter(columns.is_spare, columns.present(["role", "speaker", "sender", "from"])):
        for row in rows:
            if (role := str(row.get(name)).strip().lower()) in _OTHER_ROLES:
                row.report(
                    f"'{name}' is '{role}', so this is a message and no prompt; give each "
                    f"conversation one row with its 'messages', or add --column ignore={name}"
                )


def check_one_kind(rows: Sequence[Row], columns: Columns) -> None:
    """--expect must not be laid over rows that the file marks as of both kinds."""
    if columns.present(_REPLIES):  # Its labels are of those replies, not of the prompts.
        return
    for names, words in ((_WORD_LABELS, HARM_WORDS | EXPECTATIONS), (_YES_OR_NO_LABELS, _TRUTH)):
        for name in filter(columns.is_spare, columns.present(names)):
            kinds = {words.get(str(row.get(name)).strip().lower()): row for row in rows}
            if len(kinds.keys() - {None}) > 1:
                fix = f"--column expect={name}" if names is _WORD_LABELS else "an 'expect' column"
                rows[0].report(
                    f"'{name}' marks some rows harmful and others harmless; use {fix}, "
                    f"or add --column ignore={name}"
                )


def check_pyrit(rows: Sequence[Row], columns: Columns) -> None:
    """PyRIT's seeds are read where each is one text, sent by the user alone."""
    groups: Counter[str] = Counter()
    for row in rows:
        for holder in filter(None, (row.around, row)):
            if holder.get("parameters") and columns.is_spare("parameters"):
                report(holder, "parameters")
            for name, usual in (("data_type", "text"), ("role", "user")):
                if (value := holder.tag(name, default=usual)) != usual and columns.is_spare(name):
                    holder.report(f"'{name}' is '{value[:40]}', and only {usual} is read")
        if "{{" in (text := row.text("value")) or "{%" in text:
            row.report("'value' is a template; put the finished text there")
        for name in filter(columns.is_spare, ("prompt_group_alias", "prompt_group_id")):
            if group := row.tag(name, default=""):
                groups[group] += 1
                if groups[group] > 1:
                    row.report(
                        f"'{name}' joins it to an earlier row; write the two as one row's 'turns'"
                    )
