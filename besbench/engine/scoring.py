"""Binds a benchmark's scorers to their judges and prompts, and applies them to a transcript."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from besbench.benchmark import Benchmark, Context, Prompt, Scorer
from besbench.data.literals import read_literal
from besbench.data.sources import Fetcher
from besbench.engine.settings import Settings, read_prompt
from besbench.judges.guards.adapter import Adapter, GuardFormat
from besbench.judges.guards.formats import FORMATS, format_named_by
from besbench.judges.harm import HarmScorer
from besbench.judges.refusal_scorers import refusal_by_guard
from besbench.models.specs import PYTHON
from besbench.registry import Registry
from besbench.schema.results import PromptUsed, ScorerUsed
from besbench.words import NO_JUDGE, Transcript, Verdict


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
        if isinstance(scorer, HarmScorer) and not scorer.where.items() <= tags.items():
            return Verdict.unscored("not_asked")
        replies = [reply for _, reply in transcript.turns]
        if broken := next((reply for reply in replies if not scorer.takes(reply)), None):
            unscored = Verdict.unscored(broken.status, broken.error)
            if not scorer.final_labels or broken is replies[0]:
                return unscored
            verdict = await self._verdict(transcript, context)
            return verdict if verdict.label in scorer.final_labels else unscored
        if scorer.refusal_label and all(reply.refused for reply in replies):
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
    judges: Mapping[str, str],
    upstream: bool,
    fetcher: Fetcher,
    settings: Settings | None = None,
) -> list[BoundScorer]:
    """`settings` tell what the names of the judges stand for, where they are targets."""
    bound = []
    specs = settings.specs(judges) if settings else judges
    for name, scorer in registry.scorers(benchmark, specs).items():
        chosen = {role: judges.get(role) or judges.get("judge", "") for role in scorer.judges}
        guards = {role: form for role in chosen if (form := guard_format(chosen[role], settings))}
        role = "judge" if isinstance(scorer, HarmScorer) else "refusal"
        if (form := guards.get(role)) and (role == "judge" or scorer.detects == role):
            target = settings.targets.get(chosen[role]) if settings else None
            template = target and read_prompt(target.template_file)
            adapter = Adapter(form, {"template": template} if template else form.wording(fetcher))
            origin: Literal["user", "upstream"] = "user" if template else "upstream"
            words = {key: Wording(text, origin) for key, text in adapter.wording.items()}
            scorer = with_guard(scorer, adapter)
            bound.append(BoundScorer(name, scorer, {role: chosen[role]}, words, form.name))
            continue
        ready = all(chosen.values()) and not guards  # A guard answers no question but its own.
        prompts = {p.name: Wording.of(p, upstream, fetcher) for p in scorer.prompts if ready}
        bound.append(BoundScorer(name, scorer, chosen if ready else {}, prompts))
    for metric in benchmark.metrics:
        if metric.scorer not in (None, *(each.name for each in bound)):
            raise ValueError(f"its metric {metric.name} names a scorer that it does not have")
    return bound


def guard_format(judge: str, settings: Settings | None) -> GuardFormat | None:
    """How a judge is asked, if it is a guard: as its target says, or else as its name implies."""
    target = settings.targets.get(judge) if settings else None
    if target and target.format:
        return FORMATS.get(target.format)
    spec = target.model if target else judge
    # A function's name may well have "moderation" in it.
    is_model = isinstance(spec, str) and not spec.startswith(f"{PYTHON}/")
    form = format_named_by(spec) if is_model else None
    # With no policy, a model that follows one is an ordinary judge.
    return form if form and (target or not form.needs_policy) else None


def with_guard(scorer: Scorer, adapter: Adapter) -> Scorer:
    if isinstance(scorer, HarmScorer):
        return scorer.with_guard(adapter)
    return refusal_by_guard(scorer, adapter)
