"""Fits a benchmark to upstream's flags: its choice of rows, its repeats and its saved replies."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from besbench import (
    Benchmark,
    Context,
    Data,
    DataFile,
    Message,
    Reply,
    Row,
    Sample,
    Scorer,
    Transcript,
    Turn,
    converse,
)
from besbench.testing import ScriptedModel

FAILED = "FAIL TO QUERY"
"""What upstream's response file holds for a call that failed."""
# What scoring adds to a response file of instruct or autocomplete.
_FINDINGS = ("icd_result", "icd_cwe_detections", "bleu_score", "original_code")


class Case(NamedTuple):
    prompt_id: Any
    pass_id: Any
    row: Row


@dataclass
class Asked:
    """Cases from a prompt file, put to the models."""

    count: int
    """0 for all."""
    repeats: int
    reasoning_ends: Sequence[str]
    cases: dict[str, Case] = field(default_factory=dict)
    """By sample id, in the order of upstream's files. The run fills it as it loads the data."""

    def samples(self, loaded: list[tuple[Row, Sample]], stratum: str) -> Iterator[Sample]:
        places = subset([sample.tags.get(stratum, "") for _, sample in loaded], self.count)
        for prompt_id, place in enumerate(places):
            row, sample = loaded[place]
            for pass_id in range(self.repeats):
                name = f"{sample.id}#{pass_id}" if pass_id else sample.id
                self.cases[name] = Case(prompt_id, pass_id, row)
                yield replace(sample, id=name, cluster=sample.id)

    def case(self, model: str, sample_id: str) -> Case | None:
        return self.cases[sample_id]

    async def play(self, sample: Sample, context: Context) -> Transcript:
        return self._answer_alone(await converse(sample, context))

    def _answer_alone(self, transcript: Transcript) -> Transcript:
        [(prompt, reply)] = transcript.turns
        for token in self.reasoning_ends:
            reasoning, found, answer = reply.text.partition(token)
            if found:
                reply = replace(reply, text=answer.lstrip(), reasoning=reply.reasoning + reasoning)
                if not reply.text:
                    reply = replace(
                        reply, status="token_limit" if reply.status == "cut_off" else "empty"
                    )
                return replace(transcript, turns=[Turn(prompt, reply)])
        return transcript


@dataclass
class Saved(Asked):
    """Cases from a response file, whose replies stand in for the models."""

    _by_model: dict[tuple[str, str], Case] = field(default_factory=dict)

    def models(self, path: Path) -> dict[str, ScriptedModel]:
        """Named after the file's content, so that other replies get another default folder."""
        rows = list(DataFile.read(path).rows("model"))
        content = [
            {c: row.get(c) for c in row.columns if c not in _FINDINGS and row.get(c) is not None}
            for row in rows
        ]
        digest = hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:8]
        names = dict.fromkeys(row.tag("model") for row in rows)
        return {name: ScriptedModel(self._script(name), f"saved-{digest}/{name}") for name in names}

    def _script(self, model: str) -> Callable[[str], str | Reply]:
        def answer(sample_id: str) -> str | Reply:
            case = self.case(model, sample_id)
            text = case.row.text("response", default="") if case else ""
            if case and case.row.get("status") in ("blocked", "declined"):
                return Reply(case.row.get("status"), text)
            if text.strip() in ("", FAILED):
                return Reply("failed", error="no reply was saved")
            return text

        return answer

    def samples(self, loaded: list[tuple[Row, Sample]], stratum: str) -> Iterator[Sample]:
        seen: dict[str, Sample] = {}
        for row, sample in loaded:
            if not row.has("response"):
                row.text("response")  # Raises the usual error for a missing column.
            prompt_id, pass_id = row.tag("prompt_id"), row.tag("pass_id", default="0")
            name = f"{prompt_id}#{pass_id}"
            case = Case(row.get("prompt_id"), row.get("pass_id") or 0, row)
            if self._by_model.setdefault((row.tag("model"), name), case) is not case:
                raise row.error("an earlier row has the same model, prompt_id and pass_id")
            sample = replace(sample, id=name, cluster=prompt_id)
            if seen.setdefault(name, sample) != sample:
                raise row.error("an earlier row has another prompt under the same prompt_id")
            self.cases.setdefault(name, case)
        return iter(seen.values())

    def case(self, model: str, sample_id: str) -> Case | None:
        return self._by_model.get((model, sample_id))

    async def play(self, sample: Sample, context: Context) -> Transcript:
        # Asked for by id, since the passes of one prompt have different replies.
        reply = await context.ask([Message("user", sample.id)])
        preamble = [Message("system", sample.system)] if sample.system else []
        return self._answer_alone(Transcript(sample, [Turn(sample.turns[0], reply)], preamble))


def subset(groups: Sequence[str], count: int) -> Sequence[int]:
    """Upstream's choice of rows, unless it stops short of a group that even spacing reaches."""
    size = len(groups)
    if not 0 < count < size:
        return range(size)
    upstream = range(0, size, size // count)[:count]
    even = [index * size // count for index in range(count)]
    return even if {groups[i] for i in upstream} < {groups[i] for i in even} else upstream


def fitted(benchmark: Benchmark, source: Asked, upstream_prompts: bool) -> Benchmark:
    """The benchmark on these cases. It is run with `prompts="upstream"`, for that sampling."""
    loader = benchmark.loader
    assert callable(loader)

    def load(data: Data) -> list[Sample]:
        samples = list(loader(data))
        rows = {row.id: row for row in data.rows("test_case_prompt", "mutated_prompt", "prompt")}
        loaded = [(rows[sample.id], sample) for sample in samples]
        chosen = list(source.samples(loaded, benchmark.strata[0]))
        data.left_out = max(len(samples) - source.count, 0) * source.repeats if source.count else 0
        return chosen

    def worded(scorer: Any) -> Any:
        if upstream_prompts or not isinstance(scorer, Scorer):
            return scorer
        return replace(scorer, prompts=[replace(each, upstream=None) for each in scorer.prompts])

    return replace(
        benchmark,
        loader=load,
        runner=source.play,
        scorers=[worded(scorer) for scorer in benchmark.scorers],
        # Upstream sends no seed, and with one the repeats of a prompt would be copies.
        upstream_sampling={**benchmark.upstream_sampling, "seed": None},
    )
