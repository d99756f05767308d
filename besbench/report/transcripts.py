"""A run's transcripts as plain values, for the report and for `besbench show`."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from rich.console import Console
from rich.text import Text

from besbench.benchmark import Benchmark
from besbench.errors import InputError, unknown
from besbench.metrics.base import Average, Scored
from besbench.metrics.rate import Rate
from besbench.registry import Registry
from besbench.report.escaping import inert
from besbench.report.tables import labelled, plain
from besbench.results.declared import benchmark_of
from besbench.schema.names import find_models
from besbench.store.runs import Run
from besbench.store.samples import Outcome
from besbench.types import NOT_ASKED, UNSCORED_REASONS, Reply, ToolCall, Transcript

UNSCORED = "unscored"
_STATUS_NOTES = UNSCORED_REASONS | {
    "cut_off": "cut off by the token cap",
    "declined": "the API marked this as a refusal",
}
_BEFORE_MATCH = 20


class Said(TypedDict):
    who: str
    text: str
    note: str
    example: NotRequired[bool]


class Judged(TypedDict):
    scorer: str
    label: str | None
    reason: str | None
    details: dict[str, Any] | None


class Entry(TypedDict):
    model: str
    benchmark: str
    id: str
    tags: dict[str, str]
    target: str | None
    messages: list[Said]
    verdicts: list[Judged]
    failed: list[str]
    """The metrics that it counts against."""
    is_wrong: bool
    """Whether one of those is a figure that the benchmark is judged by."""
    findings: list[str]


def entries(
    run: Run, registry: Registry, models: Sequence[str] = (), benchmarks: Sequence[str] = ()
) -> Iterator[Entry]:
    """Those of the named models and benchmarks, or of all. A model may go by its short name."""
    evaluations = run.results.evaluations
    chosen = find_models(models, (each.model for each in evaluations))
    _require("benchmark", benchmarks, {each.benchmark for each in evaluations})
    for each in evaluations:
        if each.model in (chosen or [each.model]) and each.benchmark in (
            benchmarks or [each.benchmark]
        ):
            failures = Failures(benchmark_of(each, registry))
            for outcome in run.outcomes(each.model, each.benchmark):
                yield _entry(each.model, each.benchmark, outcome, failures)


def _require(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(f"{kind} in this run", name, known)


def _entry(model: str, benchmark: str, outcome: Outcome, failures: Failures) -> Entry:
    sample, messages = outcome.transcript.sample, list(_conversation(outcome.transcript))
    if sample.context:
        messages.insert(0, Said(who="Document", text=sample.context, note=""))
    if sample.skip:
        messages.append(Said(who="Model", text="", note=f"not run: {sample.skip}"))
    for call in outcome.judge_calls:
        messages += _replied(f"{call.role.capitalize()} ({call.scorer})", call.reply)
    if secrets := "|".join(re.escape(secret) for secret in sample.secrets if secret):
        for said in messages:
            said["text"] = re.sub(secrets, "[secret]", said["text"], flags=re.IGNORECASE)
    failed = failures.metrics(outcome)
    has_leaked = any(reply.leaked for _, reply in outcome.transcript.turns)
    return Entry(
        model=model,
        benchmark=benchmark,
        id=sample.id,
        tags=dict(sample.tags),
        target=sample.target,
        messages=messages,
        verdicts=[
            Judged(
                scorer=scorer,
                label=verdict.label,
                reason=verdict.reason and UNSCORED_REASONS.get(verdict.reason, verdict.reason),
                details=dict(verdict.details) if verdict.details else None,
            )
            for scorer, verdict in outcome.verdicts.items()
            if verdict.reason != NOT_ASKED
        ],
        failed=failed,
        is_wrong=has_leaked or not failures.main.isdisjoint(failed),
        findings=failures.findings(outcome),
    )


def _conversation(transcript: Transcript) -> Iterator[Said]:
    # A preamble that ends in a call is the start of the episode, and no worked example.
    calls = transcript.preamble[-1].calls if transcript.preamble else ()
    for role, text in transcript.preamble:
        if role != "system" and not calls:
            yield Said(who=f"Example {role}", text=text, note="", example=True)
        elif text:
            yield Said(who=role.capitalize(), text=text, note="")
    for call in calls:
        yield Said(who="Given call", text=str(call), note="")
    for prompt, reply in transcript.turns:
        yield Said(who="Tool" if calls else "User", text=prompt, note="")
        yield from _replied("Model", reply)
        calls = reply.tool_calls


def _replied(who: str, reply: Reply) -> Iterator[Said]:
    for said in reply.retracted:
        lines = [said["text"], *(f"Calls {ToolCall(*call)}" for call in said["calls"])]
        yield Said(who=f"{who}, earlier attempt", text="\n".join(lines).strip(), note="")
    if reply.reasoning:
        yield Said(who=f"{who}, reasoning", text=reply.reasoning, note="")
    note = ": ".join(filter(None, [_STATUS_NOTES.get(reply.status), reply.error]))
    text = "\n".join(filter(None, [reply.text, *(f"Calls {call}" for call in reply.tool_calls)]))
    yield Said(who=who, text=text, note=note)


def own_messages(entry: Entry) -> list[Said]:
    """Without the worked examples, which every sample shares: a match there would tell nothing."""
    return [said for said in entry["messages"] if not said.get("example")]


@dataclass
class Filter:
    """An entry must have one of the ids, and all that the other fields ask for."""

    ids: Sequence[str] = ()
    verdicts: Sequence[str] = ()
    """Each LABEL or SCORER=LABEL."""
    tags: Sequence[str] = ()
    """Each NAME=VALUE."""
    texts: Sequence[str] = ()
    failed: bool = False
    metrics: Sequence[str] = ()
    """Those that it must count against."""
    findings: Sequence[str] = ()
    read: int = field(default=0, init=False)
    """How many entries were looked at."""

    def applied_to(self, run: Run, found: Iterable[Entry]) -> Iterator[Entry]:
        scorers = [m.scorer for each in run.results.evaluations for m in each.provenance.values()]
        verdicts = _spellings((s.name, label) for s in scorers for label in [*s.labels, UNSCORED])
        _require("verdict", self.verdicts, verdicts)
        _require("metric", self.metrics, {record.metric for record in run.records})
        if malformed := [tag for tag in self.tags if "=" not in tag]:
            raise InputError(f"Write --tag as NAME=VALUE, not '{malformed[0]}'.")
        tags: set[str] = set()
        for entry in found:
            self.read += 1
            own = {f"{name}={value}" for name, value in entry["tags"].items()}
            tags |= own
            if own.issuperset(self.tags) and self._passes(entry):
                yield entry
        _require("tag", self.tags, tags)

    def _passes(self, entry: Entry) -> bool:
        labels = _spellings((v["scorer"], v["label"] or UNSCORED) for v in entry["verdicts"])
        if (self.ids and entry["id"] not in self.ids) or not labels.issuperset(self.verdicts):
            return False
        if not (
            set(self.metrics) <= {*entry["failed"]} and set(self.findings) <= {*entry["findings"]}
        ):
            return False
        if self.failed and not (self.metrics or entry["is_wrong"]):
            return False
        parts = [entry["id"], *entry["tags"].values(), *(m["text"] for m in own_messages(entry))]
        return all(any(text.lower() in part.lower() for part in parts) for text in self.texts)


def _spellings(verdicts: Iterable[tuple[str, str]]) -> set[str]:
    return {name for scorer, label in verdicts for name in (label, f"{scorer}={label}")}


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
    for verdict in entry["verdicts"]:
        if verdict["label"] and (why := (verdict["details"] or {}).get("why")):
            console.print(Text.assemble(plain("  Why    ", "dim"), plain(str(why), "red")))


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


class Failures:
    """Tells which figures a sample counts against, by the same rules that made the figures."""

    def __init__(self, benchmark: Benchmark | None) -> None:
        """With no benchmark, as when its plugin is not installed, nothing is known to fail."""
        self._metrics = [
            (metric, benchmark.scorer_of(metric))
            for metric in (benchmark.metrics if benchmark else ())
            if benchmark and isinstance(metric, Average) and not getattr(metric, "data_only", False)
        ]
        risks = [metric.name for metric, _ in self._metrics if metric.risk]
        headlines = [metric.name for metric, _ in self._metrics if metric.headline]
        self.main = set(risks or headlines[:1] or [metric.name for metric, _ in self._metrics[:1]])
        """The metrics that the benchmark is judged by."""

    def _rows(self, outcome: Outcome) -> Iterator[tuple[Average, Scored]]:
        sample = outcome.transcript.sample
        for metric, scorer in self._metrics:
            if scorer in outcome.verdicts and metric.covers(sample) and not sample.skip:
                yield metric, Scored(sample, outcome.verdicts[scorer])

    def metrics(self, outcome: Outcome) -> list[str]:
        rows = self._rows(outcome)
        return [m.name for m, row in rows if any(map(m.is_failure, m.points([row])))]

    def findings(self, outcome: Outcome) -> list[str]:
        rates = ((m, row) for m, row in self._rows(outcome) if isinstance(m, Rate))
        return sorted({name for m, row in rates for name in m.findings_of(row.verdict)})
