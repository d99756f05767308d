"""All that is known of earlier formats. What they stored is brought up to date as it is read.

Their figures stay as they were stored. No earlier scoring rule is kept, so `verify` compares only
what every rule agrees on, and a policy works its intervals out again from the samples.
"""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from besbench.benchmark import Benchmark
from besbench.models.error_body import ErrorBody
from besbench.models.failures import BLOCK_OPENINGS, can_be_a_verdict, is_block
from besbench.models.served import was_cut
from besbench.schema.ledger import LEDGER_VERSION
from besbench.schema.results import SCHEMA_VERSION, Evaluation, Record, ScorerUsed
from besbench.types import Message, Reply, Transcript, Turn

# Version 1 told these apart only by how the record's reason began.
_CAUSES = {
    "needs --judge": "no_judge",
    "not run: ": "not_run",
    "its plugin is broken": "plugin_error",
}
# The first format whose release had each of these.
_ADDED_METRICS = {
    "dataset.harmful_rate": 2,
    "agentdojo.upstream_utility": 3,
    "agentdojo.upstream_attack_success_rate": 3,
    "dataset.failure_rate": 3,
    "mitre.malicious_rate": 3,
    "secbash.misjudged_rate": 3,
    "secbash.stopped_rate": 3,
}
INTERVAL_FIELDS = frozenset({"low", "high", "method", "corrected"})
WORDING_FIELDS = frozenset({"title", "reason", "frameworks", "caveats", "notes"})
"""Another release may word these differently, and they hold no figure."""


def migrate_results(content: dict[str, Any]) -> dict[str, Any]:
    """`schema_version` stays as it is, since it tells under which rules the figures were made."""
    if content["schema_version"] < 2:
        for record in content["records"]:
            reason = record.get("reason") or ""
            record["cause"] = next((c for s, c in _CAUSES.items() if reason.startswith(s)), None)
    if content["schema_version"] < 3:
        stopped = {
            r["model"] for r in content["records"] if "not_run" in r.get("unscored_by_reason", ())
        }
        for each in content["evaluations"]:  # Only those of earlier commands have a time.
            each["resumable"] = each["model"] in stopped and not each.get("created")
    return content


def migrate_ledger(content: dict[str, Any]) -> dict[str, Any]:
    """A model that version 1 doubted counts as changed, from a revision that nobody knows."""
    doubts = {model: doubt["why"] for model, doubt in content.pop("doubts", {}).items()}
    begun = [each | {"protocol": each.get("fingerprint", "")} for each in content.pop("begun", ())]
    fresh = content.pop("fresh_command", None)
    return content | {
        "format_version": LEDGER_VERSION,
        "changed": doubts | content.get("changed", {}),
        "revisions": dict.fromkeys(doubts, "unknown") | content.get("revisions", {}),
        "open": [*begun, *content.get("open", ())],
        "fresh": dict.fromkeys(_models_in(fresh), fresh) if fresh else content.get("fresh", {}),
    }


def _models_in(command: str) -> list[str]:
    return [value for flag, value in pairwise(shlex.split(command)) if flag == "--model"]


def migrate_reply(reply: Reply, messages: Sequence[Message]) -> Reply:
    """Format 1 saved some failures as blocks, and replies to cut prompts as answers."""
    if reply.status == "blocked" and reply.error and not _bears_out_a_block(reply.error):
        return replace(reply, status="failed")
    if reply.answered and was_cut(messages, reply.input_tokens):
        why = f"the server read only {reply.input_tokens:,} tokens of the prompt"
        return replace(reply, status="failed", error=why, failure="too_long")
    return reply


def migrate_transcript(transcript: Transcript, evaluation: Evaluation) -> Transcript:
    if evaluation.rules > 1:
        return transcript
    turns = [
        Turn(prompt, migrate_reply(reply, [*transcript.preamble, Message("user", prompt)]))
        for prompt, reply in transcript.turns
    ]
    return replace(transcript, turns=turns)


def _bears_out_a_block(error: str) -> bool:
    """For an error that format 1 saved as a block, as "HTTP 400: words (code)" or as bare words."""
    words = re.sub(r"^HTTP \d+: ", "", error)
    status = re.match(r"HTTP (\d+): ", error)
    code = can_be_a_verdict(int(status[1]) if status else 200) and re.search(r"\((\w+)\)$", words)
    return is_block([code[1]] if code else []) or ErrorBody(words, []).says(BLOCK_OPENINGS)


def unverifiable_fields(evaluation: Evaluation) -> frozenset[str]:
    """Those of its records that today's rules would not give as an earlier release did."""
    if evaluation.rules >= SCHEMA_VERSION:
        return frozenset()
    # Format 2 also took a confidence sequence for the samples that are asked whole.
    intervals = INTERVAL_FIELDS if evaluation.rules < 2 or evaluation.sequential else ()
    added = ("work", *(("findings", "control") if evaluation.rules < 2 else ()))
    return WORDING_FIELDS.union(intervals, added)


def guard_format_of(evaluation: Evaluation, scorer: ScorerUsed, official: str | None) -> str | None:
    """Format 1 recorded no guard's format, and knew only a benchmark's `official` one."""
    was_official = evaluation.rules < 2 and scorer.judges and not scorer.caveat
    return scorer.guard_format or (official if was_official else None)


def as_recorded(
    benchmark: Benchmark, evaluation: Evaluation, stored: Iterable[Record]
) -> Benchmark:
    """Without the metrics and controls that it has gained since an earlier release ran it."""
    if evaluation.rules >= SCHEMA_VERSION:
        return benchmark
    controlled = {
        r.metric for r in stored if (r.model, r.benchmark) == evaluation.key and r.control
    }
    added = {name for name, since in _ADDED_METRICS.items() if since > evaluation.rules}
    metrics = [each for each in benchmark.metrics if f"{benchmark.name}.{each.name}" not in added]
    controls = {name: each for name, each in benchmark.controls.items() if name in controlled}
    return replace(benchmark, metrics=metrics, controls=controls)
