"""A run folder with results in it: as it is loaded, what is in doubt, and as it may be shared."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from besbench.disk import user_path
from besbench.errors import InputError
from besbench.schema.decision import Decision
from besbench.schema.names import hosts_only
from besbench.schema.results import Evaluation, Record, Results, Tavoss
from besbench.store.folder import RunFolder, samples_file
from besbench.store.samples import Outcome, read_outcomes
from besbench.types import FAILED_CALLS, Turn, Verdict

_COLUMNS = ("model", "benchmark", "metric", "slice", "value", "low", "high", "n", "unscored")
_MORE_COLUMNS = ("unit", "better", "taxonomy", "category", "comparable", "reason")
_FINISH = "run it again to finish it"


def stored_outcomes(folder: RunFolder, evaluation: Evaluation) -> Iterator[Outcome]:
    if evaluation.samples_file:
        yield from read_outcomes(folder.samples_path(evaluation.samples_file))


@dataclass(frozen=True)
class Run:
    path: Path
    results: Results
    """All of results.json."""
    exit_status: int = 0
    """After `run`, what the command line would exit with. After `load`, 3 if work is missing."""
    unsettled: Mapping[str, str] = field(default_factory=dict)
    """By model, why it can pass no policy for now, such as a command that did not finish."""
    stale: Collection[str] = ()
    """Those among them whose replies are from another model of the same name."""

    @property
    def records(self) -> list[Record]:
        return self.results.records

    @property
    def tavoss(self) -> list[Tavoss]:
        return self.results.tavoss

    @property
    def decision(self) -> Decision | None:
        """None unless it was held to a policy."""
        return self.results.decision

    def table(self) -> list[dict[str, Any]]:
        """The records as flat rows, ready for `pandas.DataFrame` or `csv.DictWriter`."""
        return [
            {name: getattr(record, name) for name in _COLUMNS + _MORE_COLUMNS}
            | {"slice": ", ".join(f"{tag}={value}" for tag, value in record.slice.items())}
            for record in self.records
        ]

    def outcomes(self, model: str, benchmark: str) -> Iterator[Outcome]:
        """Each sample's transcript and verdicts, in the order that they were finished."""
        for evaluation in self.results.evaluations:
            if (evaluation.model, evaluation.benchmark) == (model, benchmark):
                yield from stored_outcomes(RunFolder(self.path), evaluation)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Run in {self.path}: {len(self.records)} records, exit status {self.exit_status}>"


def load(path: str | Path) -> Run:
    """Open the results in a run folder."""
    folder, results = RunFolder.finished(user_path(path))
    unfinished = any(each.status in ("incomplete", "unavailable") for each in results.evaluations)
    doubts = unsettled(folder, results)
    changed = set(folder.ledger().changed)
    return Run(folder.path, results, 3 if unfinished or doubts else 0, doubts, changed)


def unsettled(folder: RunFolder, results: Results) -> dict[str, str]:
    """By model, why its results can't be taken as the whole story."""
    ledger = folder.ledger()
    found = dict(_unlisted(folder, results))
    begun: dict[str, list[str]] = {}
    for each in ledger.open:
        work = f"{each.samples:,} samples of " * bool(each.samples) + each.benchmark
        work += " with a judge" * bool(each.judged)
        begun.setdefault(each.model, []).append(work)
    for model, works in begun.items():
        found[model] = f"a command for {model} did not finish ({', '.join(works)}); {_FINISH}"
    for model, why in ledger.changed.items():
        found[model] = f"{model} has changed since it gave these replies ({why}); run with --fresh"
    return found


def _unlisted(folder: RunFolder, results: Results) -> Iterator[tuple[str, str]]:
    """What is saved and is not in the results, as after a kill of a release with no ledger."""
    listed = {each.model for each in results.evaluations}
    absent = set(folder.manifest().get("models", ())) - listed - results.set_aside.keys()
    if absent:
        for model in absent & {m for m, reply in folder.logged_replies() if reply.answered}:
            yield model, f"a command for {model} did not finish; {_FINISH}"
    known = {folder.samples_path(e.samples_file) for e in results.evaluations if e.samples_file}
    for path in (each for each in folder.samples_paths() if each not in known):
        with suppress(InputError):
            if not any(v.label for each in read_outcomes(path) for v in each.verdicts.values()):
                continue
        owners = (m for m in listed | absent if path.match(samples_file(m, path.parent.name)))
        name = path.relative_to(folder.path)
        yield next(owners, path.stem), f"the command that wrote {name} did not finish; {_FINISH}"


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
