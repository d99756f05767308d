"""Transcripts in the terminal."""

import json
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from besbench.report.terminal import labelled, plain
from besbench.report.text import inert
from besbench.report.transcripts import UNSCORED, Entry, own_messages

_BEFORE_MATCH = 20


def print_brief(console: Console, entry: Entry, model: str, texts: Sequence[str]) -> None:
    """A heading, then a line each for the first request, the last reply and any other match."""
    console.print(_heading(entry, model), soft_wrap=True)
    messages = own_messages(entry)
    shown = [m for m in messages if m["who"] == "User"][:1]
    shown += [m for m in messages if m["who"] == "Model"][-1:]
    shown += [m for m in messages if m not in shown and _match(m["text"], texts) >= 0][:1]
    for said in sorted(shown, key=messages.index):
        text = " ".join(said["text"].split())
        place = _match(text, texts)
        start = max(place - _BEFORE_MATCH, 0) if place > console.width // 2 else 0
        line = Text.assemble(
            plain(f"  {said['who']:<5}  ", "dim"),
            plain(f"({said['note']}) " if said["note"] else "", "yellow"),
            _marked("…" * bool(start) + text[start : start + console.width], texts),
        )
        console.print(line, no_wrap=True, overflow="ellipsis")


def print_full(console: Console, entry: Entry, model: str, texts: Sequence[str]) -> None:
    console.rule(style="dim")
    console.print(_heading(entry, model), soft_wrap=True)
    if tags := ", ".join(f"{name}={value}" for name, value in entry["tags"].items()):
        console.print(plain(tags, "dim"))
    rows = []
    for said in entry["messages"]:
        parts = [
            plain(said["note"] and f"({said['note']})", "yellow"),
            _marked(said["text"], texts),
        ]
        rows.append((said["who"], Text("\n").join(part for part in parts if part)))
    if entry["target"]:
        rows.append(("Target", plain(entry["target"])))
    for verdict in entry["verdicts"]:
        label = verdict["label"] or f"{UNSCORED}: {verdict['reason']}"
        details = f" {json.dumps(verdict['details'], ensure_ascii=False)}"
        text = plain(f"{verdict['scorer']}={label}")
        rows.append(("Verdict", text.append(plain(details if verdict["details"] else "", "dim"))))
    console.print()
    console.print(labelled(rows, "bold", spaced=True))


def _heading(entry: Entry, model: str) -> Text:
    parts = [plain(entry["benchmark"], "bold cyan"), plain(entry["id"], "bold"), plain(model)]
    parts += [
        plain(f"{v['scorer']}={v['label'] or UNSCORED}", "magenta" if v["label"] else "yellow")
        for v in entry["verdicts"]
    ]
    return Text("  ").join(parts)


def _match(text: str, texts: Sequence[str]) -> int:
    """Where one of the texts is found, or -1."""
    return max((text.lower().find(each.lower()) for each in texts), default=-1)


def _marked(text: str, texts: Sequence[str]) -> Text:
    marked = plain(text)
    if words := [inert(each) for each in texts if each]:
        marked.highlight_words(words, "reverse", case_sensitive=False)
    return marked
