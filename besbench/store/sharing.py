"""A run as pages and exports get it: with no server's error text, and no path of an address."""

import json
from collections.abc import Iterator
from dataclasses import replace

from besbench.schema.names import hosts_only
from besbench.schema.results import Results
from besbench.store.finished import Run
from besbench.store.transcripts import Outcome
from besbench.words import FAILED_CALLS, Turn, Verdict


class _SharedRun(Run):
    def outcomes(self, model: str, benchmark: str) -> Iterator[Outcome]:
        return map(_without_errors, super().outcomes(model, benchmark))


def for_sharing(run: Run) -> Run:
    results, text = run.results, json.dumps(run.results.model_dump())
    if (shortened := hosts_only(text)) != text:
        results = Results.model_validate(json.loads(shortened))
    doubts = {hosts_only(model): hosts_only(why) for model, why in run.unsettled.items()}
    return _SharedRun(run.path, results, run.exit_status, doubts, list(map(hosts_only, run.stale)))


def _without_errors(outcome: Outcome) -> Outcome:
    transcript, verdicts, calls = outcome
    turns = [Turn(prompt, replace(reply, error=None)) for prompt, reply in transcript.turns]
    return Outcome(
        replace(transcript, turns=turns),
        {
            name: Verdict.unscored(each.reason) if each.reason in FAILED_CALLS else each
            for name, each in verdicts.items()
        },
        [call._replace(reply=replace(call.reply, error=None)) for call in calls],
    )
