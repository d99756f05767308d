"""The samples files: one line for each sample, with its transcript and verdicts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from besbench.errors import BesbenchError, InputError
from besbench.store.journal import calls_from_json, calls_to_json, reply_from_json, reply_to_json
from besbench.types import Message, Reply, Sample, Transcript, Turn, Verdict

SHARED = "same call"
"""The role of a judge's reply that another scorer has asked for, and been metered for."""
_SAMPLE_FIELDS = (
    "id",
    "target",
    "tags",
    "extra",
    "system",
    "cluster",
    "aside",
    "skip",
    "secrets",
    "context",
)


class TooDeep(BesbenchError):
    """Bad input, but no `InputError`, which commands that can do without samples pass over."""

    exit_status = InputError.exit_status


class JudgeCall(NamedTuple):
    scorer: str
    role: str
    reply: Reply


class Outcome(NamedTuple):
    transcript: Transcript
    verdicts: Mapping[str, Verdict]
    """By scorer."""
    judge_calls: Sequence[JudgeCall] = ()


def encode(outcome: Outcome) -> bytes:
    transcript = outcome.transcript
    sample = transcript.sample
    line: dict[str, Any] = {
        "sample": {name: value for name in _SAMPLE_FIELDS if (value := getattr(sample, name))},
        "turns": [{"prompt": p, "reply": reply_to_json(reply)} for p, reply in transcript.turns],
        "verdicts": {name: _verdict_to_json(v) for name, v in outcome.verdicts.items()},
    }
    if list(sample.turns) != [turn.prompt for turn in transcript.turns]:
        line["sample"]["turns"] = list(sample.turns)
    if transcript.preamble:
        line["preamble"] = [
            {"role": m.role, "content": m.content} | calls_to_json(m.calls)
            for m in transcript.preamble
        ]
    if outcome.judge_calls:
        line["judge_calls"] = [
            {"scorer": scorer, "role": role, "reply": reply_to_json(reply)}
            for scorer, role, reply in outcome.judge_calls
        ]
    return json.dumps(line).encode() + b"\n"


def _verdict_to_json(verdict: Verdict) -> dict[str, Any]:
    values: dict[str, Any] = {"label": verdict.label}
    if verdict.reason:
        values["reason"] = verdict.reason
    if verdict.details:
        values["details"] = dict(verdict.details)
    return values


def read_outcomes(path: Path) -> Iterator[Outcome]:
    number = 0
    try:
        with path.open("rb") as file:
            for number, text in enumerate(file, 1):  # noqa: B007 (the error names the line)
                yield _decode(json.loads(text))
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    except RecursionError:
        raise TooDeep(
            f"{path}, line {number} is nested too deeply to read; move it away."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{path}, line {number} is damaged; the run's own command rebuilds it."
        ) from None


def _message(saved: dict[str, Any]) -> Message:
    return Message(saved["role"], saved["content"], calls_from_json(saved))


def _decode(line: dict[str, Any]) -> Outcome:
    turns = [Turn(turn["prompt"], reply_from_json(turn["reply"])) for turn in line["turns"]]
    sample = Sample(**{"id": "", "turns": [turn.prompt for turn in turns], **line["sample"]})
    verdicts = {name: Verdict(**verdict) for name, verdict in line["verdicts"].items()}
    texts = [
        sample.id,
        *sample.tags.values(),
        *(v.label or v.reason or "" for v in verdicts.values()),
    ]
    texts += [text for prompt, reply in turns for text in (prompt, reply.text, reply.reasoning)]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError
    return Outcome(
        Transcript(sample, turns, list(map(_message, line.get("preamble", ())))),
        verdicts,
        [
            JudgeCall(call["scorer"], call["role"], reply_from_json(call["reply"]))
            for call in line.get("judge_calls", ())
        ],
    )
