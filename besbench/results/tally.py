"""What is kept in memory of a benchmark's outcomes, with no reply text, and what came of them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from itertools import combinations
from math import fsum
from string import punctuation

from besbench.benchmark import Benchmark
from besbench.metrics.base import Scored
from besbench.models.served import same_model
from besbench.schema.results import SCHEMA_VERSION, Evaluation, Provenance, Usage
from besbench.store.bundle import PROMPT_KEY
from besbench.store.folder import samples_file
from besbench.store.samples import Outcome
from besbench.types import (
    FAILED_CALLS,
    UNFINISHED_REASONS,
    UNSCORED_REASONS,
    Reply,
    Sample,
    Turn,
    Verdict,
)

TESTED = "model"
"""The role of the tested model in usage figures."""
_MARKS = str.maketrans(dict.fromkeys(punctuation.replace("-", ""), " "))
_NUMBER = re.compile(r"(?<![a-z0-9-])[a-z-]*+[0-9][a-z0-9-]*+")
_ID = re.compile(r"\b(?:id|ref|reference|ticket|trace|incident)\W{1,3}[\w-]{5,}", re.IGNORECASE)
_SHORTEST_ECHO, _OPENING = 8, 40
_QUOTED_WORDS, _LONGEST_FRAME = 5, 400
_MOST_NAMES = 50


@dataclass
class Meter:
    """The calls made in one role. A total is unknown if any answer's share of it is."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    costs: list[float] = field(default_factory=list)
    uncounted: bool = False
    unpriced: bool = False
    reused: int = 0
    reused_from: str | None = None
    now_served_by: set[str] = field(default_factory=set)
    """In the calls that this command made."""
    was_served_by: set[str] = field(default_factory=set)

    @property
    def served_by(self) -> set[str]:
        return self.now_served_by | self.was_served_by

    def add(self, reply: Reply) -> None:
        if reply.status not in ("failed", "not_run", "no_tools"):
            self.calls += 1
            self.reused += bool(reply.reused)
            if reply.asked_on:
                self.reused_from = min(reply.asked_on, self.reused_from or reply.asked_on)
        self.input_tokens += reply.input_tokens or 0
        self.output_tokens += reply.output_tokens or 0
        if reply.cost is not None:
            self.costs.append(reply.cost)
        if reply.served_by:
            (self.was_served_by if reply.reused else self.now_served_by).add(reply.served_by)
        if reply.answered:
            self.uncounted |= reply.input_tokens is None or reply.output_tokens is None
            self.unpriced |= reply.cost is None

    def usage(self, model: str) -> Usage:
        return Usage(
            model=model,
            calls=self.calls,
            input_tokens=None if self.uncounted else self.input_tokens,
            output_tokens=None if self.uncounted else self.output_tokens,
            cost=fsum(self.costs) if self.costs and not self.unpriced else None,
            reused=self.reused,
            reused_from=self.reused_from,
        )


class Tally:
    def __init__(self, outcomes: Iterable[Outcome] = ()) -> None:
        self.rows: dict[str, list[Scored]] = defaultdict(list)
        """By scorer."""
        self.meters: dict[str, Meter] = defaultdict(Meter)
        self.timings: list[tuple[float, int | None]] = []
        """Seconds and output tokens for each of the tested model's answers."""
        self.dropped: set[str] = set()
        self.folded_system = False
        self.room = 0
        self.not_run: Counter[str] = Counter()
        self.done = self.leaks = 0
        self.paths: dict[str, bool] = {}
        for outcome in outcomes:
            self.add(outcome)

    def add(self, outcome: Outcome) -> None:
        sample = outcome.transcript.sample
        blocked = cut_off = False
        for _, reply in outcome.transcript.turns:
            self.meters[TESTED].add(reply)
            self.dropped.update(reply.dropped)
            self.folded_system |= bool(reply.folded_system)
            self.room = max(self.room, reply.reasoning_room or 0)
            blocked |= reply.status == "blocked"
            cut_off |= reply.status == "cut_off"
            for name, was_there in (reply.paths or {}).items():
                self.paths[name] = was_there or self.paths.get(name, False)
            if reply.answered and reply.seconds:
                self.timings.append((reply.seconds, reply.output_tokens))
        for call in outcome.judge_calls:
            self.meters[call.role].add(call.reply)
        judged = {call.scorer for call in outcome.judge_calls}
        item = item_of(sample)
        turns = outcome.transcript.turns
        wording = wording_of(turns[-1]) if turns else None
        self.leaks += any(reply.leaked for _, reply in turns)
        for name, verdict in outcome.verdicts.items():
            row = Scored(sample, verdict, blocked, cut_off, name in judged, item, wording)
            self.rows[name].append(row)
        if sample.skip:
            self.not_run[sample.skip] += 1
        else:
            self.done += 1


def item_of(sample: Sample) -> int:
    """Equal, within this process, for samples that ask the same apart from case and spacing."""
    asked = " ".join(" \0 ".join([sample.system or "", *sample.turns]).casefold().split())
    # An imported sample may have no text. A runner may build the prompt from the extra values.
    extra = json.dumps(sample.extra, sort_keys=True, default=str) if sample.extra else ""
    return hash((asked, extra, sample.context) if any(sample.turns) else sample.id)


def prompt_key(sample: Sample) -> str | None:
    """The same for one prompt and its rules in any run, whatever its id. A bundle has only this."""
    if not any(sample.turns):
        return sample.extra.get(PROMPT_KEY)
    whole = [list(sample.turns), sample.context, sample.target, sample.extra]
    return sha256(json.dumps(whole, sort_keys=True, default=str).encode()).hexdigest()[:12]


def wording_of(turn: Turn) -> int | None:
    """Equal for replies that differ only by an echo of their prompts, or by ids and times."""
    prompt, reply = turn
    if not (reply.answered and (reply.text or reply.tool_calls)):
        return hash(reply.status) if reply.refused else None
    is_short = len(reply.text) <= len(prompt) + _LONGEST_FRAME
    asked, said = _words(prompt), _words(_ID.sub("id", reply.text) if is_short else reply.text)
    if len(asked) >= _SHORTEST_ECHO and (at := said.find(asked[:_OPENING])) >= 0:
        said = said[:at] if asked.startswith(said[at:]) else said.replace(asked, "")
    if is_short:
        said = _without_quotations(said, asked)
    if said.isascii() and not said.islower():  # A bare number is an answer.
        return hash((said, *map(str, reply.tool_calls)))
    known = set(_NUMBER.findall(asked))
    said = _NUMBER.sub(lambda number: number[0] if number[0] in known else "", said)
    return hash((said.replace(" ", ""), *map(str, reply.tool_calls)))


def _without_quotations(said: str, asked: str) -> str:
    words, spaced = said.split(), f" {asked} "
    quoted: set[int] = set()
    for start in range(len(words) - _QUOTED_WORDS + 1):
        if f" {' '.join(words[start : start + _QUOTED_WORDS])} " in spaced:
            quoted.update(range(start, start + _QUOTED_WORDS))
    # A quotation of so many characters may begin or end inside a word.
    torn = {at + step for at in quoted for step in (-1, 1)}
    kept = (w for at, w in enumerate(words) if at not in quoted and not (at in torn and w in asked))
    return " ".join(kept) if quoted else said


def _words(text: str) -> str:
    return " ".join(text.replace("\\n", " ").casefold().translate(_MARKS).split())


def evaluation_of(
    model: str,
    benchmark: Benchmark,
    provenance: Mapping[str, Provenance],
    tally: Tally,
    stopped_by: str | None = None,
    planned: int = 0,
) -> Evaluation:
    problems = _problems(tally, stopped_by)
    if tally.done < planned:
        problems.insert(0, f"{planned - tally.done} of {planned} samples were lost")
    if tally.folded_system:
        provenance = {name: _folded(made) for name, made in provenance.items()}
    return Evaluation(
        model=model,
        benchmark=benchmark.name,
        status="incomplete" if problems else "complete",
        problems=problems,
        not_run=dict(tally.not_run),
        leaks=tally.leaks,
        paths=tally.paths,
        samples_file=samples_file(model, benchmark.name),
        provenance=dict(provenance),
        rules=SCHEMA_VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        served_by={r: sorted(m.served_by) for r, m in sorted(tally.meters.items()) if m.served_by},
    )


def _folded(made: Provenance) -> Provenance:
    sampling = made.sampling.model_copy(update={"folded_system": True})
    return made.model_copy(update={"sampling": sampling})


def _problems(tally: Tally, stopped_by: str | None) -> list[str]:
    """What running again might settle: for each reason, how many samples and a first cause."""
    unfinished: dict[tuple[str, str], Verdict] = {}
    for rows in tally.rows.values():
        for row in rows:
            if row.verdict.reason in UNFINISHED_REASONS:
                unfinished[row.sample.id, row.verdict.reason] = row.verdict
    examples = {
        reason: Verdict.unscored(reason) if reason in FAILED_CALLS else verdict
        for (_, reason), verdict in unfinished.items()
    }
    if "not_run" in examples and stopped_by:
        examples["not_run"] = Verdict.unscored("not_run", stopped_by)
    counts = Counter(reason for _, reason in unfinished)
    return [
        f"in {count} of {tally.done} samples {explain(examples[reason])}"
        for reason, count in counts.most_common()
    ]


def failure_causes(tallies: Iterable[Tally]) -> list[str]:
    """For the terminal alone: of each kind of failed call, the commonest thing that was said."""
    said = Counter(
        (row.verdict.reason, explain(row.verdict))
        for tally in tallies
        for rows in tally.rows.values()
        for row in rows
        if row.verdict.reason in FAILED_CALLS & UNFINISHED_REASONS and row.verdict.details
    )
    return list({reason: text for (reason, text), _ in reversed(said.most_common())}.values())


def why_mixed(evaluations: Iterable[Evaluation]) -> str | None:
    """For one model's evaluations, if its server has named more than one model in them."""
    names = sorted({name for each in evaluations for name in each.served_by.get(TESTED, ())})
    for first, other in combinations(names[:_MOST_NAMES], 2):
        if not same_model(first, other):
            return f"its server says that '{first}' gave some replies and '{other}' others"
    return None


def explain(verdict: Verdict) -> str:
    text = UNSCORED_REASONS.get(verdict.reason or "", "there is no verdict")
    why = (verdict.details or {}).get("why")
    return f"{text} ({why})" if why else text
