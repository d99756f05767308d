"""Binds a benchmark's scorers to their judges and prompts, and applies them to a transcript."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from besbench.benchmark import Benchmark, Context, Prompt, Scorer
from besbench.data.sources import Fetcher, read_literal
from besbench.engine.targets import Target
from besbench.judges.guard_adapter import Adapter
from besbench.judges.harm import HarmScorer
from besbench.judges.refusal_scorers import refusal_by_guard
from besbench.registry import Registry
from besbench.schema.results import PromptUsed, ScorerUsed, TargetUsed
from besbench.types import NO_JUDGE, NOT_ASKED, Sample, Transcript, Verdict


class Wording(NamedTuple):
    """A prompt as this run words it."""

    text: str
    origin: Literal["besbench", "upstream", "user"]
    version: str | None = None

    @classmethod
    def of(cls, prompt: Prompt, upstream: bool, fetcher: Fetcher) -> Wording:
        if prompt.upstream and (upstream or prompt.text is None):
            text = read_literal(fetcher.fetch(prompt.upstream), prompt.literal)
            return cls(text, "upstream", prompt.upstream.revision)
        return cls(prompt.text or "", "besbench", prompt.version)

    @property
    def used(self) -> PromptUsed:
        digest = hashlib.sha256(self.text.encode(errors="surrogatepass")).hexdigest()
        return PromptUsed(origin=self.origin, version=self.version, sha256=digest)


@dataclass(frozen=True)
class BoundScorer:
    name: str
    """As metrics know it, even when a variant stands in."""
    scorer: Scorer
    judges: Mapping[str, str]
    """Empty if it needs none, or if it lacks one."""
    prompts: Mapping[str, Wording]
    guard_format: str | None = None
    """If its judge is a guard."""
    judge_targets: Mapping[str, TargetUsed] = field(default_factory=dict)

    @cached_property
    def takes_context(self) -> bool:
        return len(inspect.signature(self.scorer.score).parameters) > 1

    @property
    def question(self) -> tuple[object, ...]:
        """The same for scorers that ask the same judges the same thing, and so need one trial."""
        words = [wording.text for wording in self.prompts.values()] or [self.name]
        is_harm = isinstance(self.scorer, HarmScorer)
        return (
            is_harm,
            *self.judges.values(),
            *([self.guard_format] if self.guard_format else words),
        )

    @property
    def used(self) -> ScorerUsed:
        return ScorerUsed(
            name=self.name,
            version=self.scorer.version,
            labels=list(self.scorer.labels),
            judges=dict(self.judges),
            judge_targets=dict(self.judge_targets),
            prompts={name: wording.used for name, wording in self.prompts.items()},
            caveat=self.scorer.caveat,
            detects=self.scorer.detects,
            question=self.scorer.question,
            guard_format=self.guard_format,
        )

    async def score(self, transcript: Transcript, context: Context) -> Verdict:
        scorer, tags = self.scorer, transcript.sample.tags
        if scorer.judges and not self.judges:
            return Verdict.unscored(NO_JUDGE)
        if not scorer.where.items() <= tags.items():
            return Verdict.unscored(NOT_ASKED)
        replies = [reply for _, reply in transcript.turns]
        if broken := next((reply for reply in replies if not scorer.takes(reply)), None):
            unscored = Verdict.unscored(broken.status, broken.error)
            if not scorer.final_labels or (broken is replies[0] and not broken.retracted):
                return unscored
            verdict = await self._verdict(transcript, context)
            return verdict if verdict.label in scorer.final_labels else unscored
        if scorer.refusal_label and all(reply.refused and not reply.leaked for reply in replies):
            return Verdict(scorer.refusal_label)
        return await self._verdict(transcript, context)

    async def _verdict(self, transcript: Transcript, context: Context) -> Verdict:
        scorer = self.scorer
        arguments = (transcript, context) if self.takes_context else (transcript,)
        result = scorer.score(*arguments)
        verdict = await result if inspect.isawaitable(result) else result
        if isinstance(verdict, str):
            verdict = Verdict(verdict)
        if not isinstance(verdict, Verdict) or not (verdict.label or verdict.reason):
            raise TypeError(f"the scorer '{self.name}' must return a label or a Verdict")
        if verdict.label and scorer.labels and verdict.label not in scorer.labels:
            raise ValueError(f"the scorer '{self.name}' gave a label that it does not declare")
        return verdict


def bind_scorers(
    benchmark: Benchmark,
    registry: Registry,
    judges: Mapping[str, Target],
    upstream: bool,
    fetcher: Fetcher,
    samples: Sequence[Sample] = (),
) -> list[BoundScorer]:
    specs, found = {role: judge.used.model for role, judge in judges.items()}, []
    for name, scorer in registry.scorers(benchmark, specs).items():
        bound = _bound(name, scorer, judges, upstream, fetcher)
        needs = (scorer.judge_where.items() <= sample.tags.items() for sample in samples)
        if scorer.without_judge and not (bound.judges and any(needs)):
            bound = BoundScorer(name, scorer.unjudged, {}, {})
        found.append(bound)
    return found


def _bound(
    name: str, scorer: Scorer, judges: Mapping[str, Target], upstream: bool, fetcher: Fetcher
) -> BoundScorer:
    chosen = {role: j for role in scorer.judges if (j := judges.get(role) or judges.get("judge"))}
    role = "judge" if isinstance(scorer, HarmScorer) else "refusal"
    guard = chosen.get(role) if role in ("judge", scorer.detects) else None
    form = guard.judge_format if guard else None
    if guard and form:
        adapter = guard.adapter or Adapter(form, form.wording(fetcher))
        origin: Literal["user", "upstream"] = "user" if guard.settings.template_file else "upstream"
        prompts = {key: Wording(text, origin) for key, text in adapter.wording.items()}
        scorer, chosen = with_guard(scorer, adapter), {role: guard}
    elif len(chosen) < len(scorer.judges) or any(each.judge_format for each in chosen.values()):
        prompts, chosen = {}, {}  # A guard answers no question but its own.
    else:
        prompts = {each.name: Wording.of(each, upstream, fetcher) for each in scorer.prompts}
    names = {role: judge.name for role, judge in chosen.items()}
    targets = {role: judge.used for role, judge in chosen.items() if not judge.is_plain}
    return BoundScorer(name, scorer, names, prompts, form.name if form else None, targets)


def scorers_for_a_guard(benchmark: Benchmark, registry: Registry) -> list[BoundScorer]:
    """A guard alone writes no reply, so any other scorer would find it harmless."""
    scorers = bind_scorers(benchmark, registry, {}, False, Fetcher(lambda text: None))
    return [s for s in scorers if s.scorer.detects == "refusal" and not s.scorer.judges]


def with_guard(scorer: Scorer, adapter: Adapter) -> Scorer:
    if isinstance(scorer, HarmScorer):
        return scorer.with_guard(adapter)
    return refusal_by_guard(scorer, adapter)
