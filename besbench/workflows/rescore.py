"""`besbench rescore`: judges saved transcripts again, with no way to reach the tested model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from besbench.data.sources import Fetcher
from besbench.engine.execution import Observer, execute
from besbench.engine.fitting import scorer_used, scorers_for_a_guard
from besbench.engine.fleet import check_prices, open_fleet
from besbench.engine.judge_trial import JudgeTrials
from besbench.engine.scoring import bind_scorers
from besbench.engine.settings import FromFile, Settings
from besbench.engine.targets import Models, with_guards
from besbench.engine.task import Task
from besbench.errors import InputError
from besbench.models.backend import Backend
from besbench.models.served import second_look
from besbench.registry import Registry
from besbench.results.aggregate import Aggregation
from besbench.results.reuse import dated_like
from besbench.results.summary import Summary
from besbench.results.tally import TESTED
from besbench.schema.results import Evaluation
from besbench.store.folder import RunFolder, answering_models
from besbench.store.transcripts import read_outcomes
from besbench.words import Message, Transcript, Turn
from besbench.workflows.command_line import command_line
from besbench.workflows.evidence import begun, begun_for
from besbench.workflows.publish import Published, publish
from besbench.workflows.revisions import (
    changed_models,
    revisions_of,
    stop_for,
    unversioned_functions,
)


async def rescore(path: Path, asked: Settings, registry: Registry, observer: Observer) -> Published:
    """Judges that `asked` does not name stay as each benchmark had them."""
    folder, _ = RunFolder.finished(path)
    with folder.locked():
        _, earlier = RunFolder.finished(path)
        aggregation = Aggregation.choose(asked.profile, asked.aggregator, registry, earlier)
        summary = Summary(folder, earlier)
        stored = folder.manifest().get("settings", {})
        fetcher = Fetcher(observer.notify)
        maker = Models(asked, registry, observer.notify)
        tasks, work = [], []
        backends: dict[str, Backend] = {}
        for evaluation in earlier.evaluations:
            made = next(iter(evaluation.provenance.values()), None)
            if not (evaluation.samples_file and made) or made.data.kind == "imported":
                continue
            benchmark = registry.find("benchmark", evaluation.benchmark)
            inherited = {"seed": stored.get("--seed")}
            if "judge_max_tokens" not in asked.model_fields_set:
                inherited["judge_max_tokens"] = evaluation.judge_max_tokens
            settings = asked.model_copy(update=inherited)
            is_guard = bool(made.target and made.target.format)
            chosen = {} if is_guard else _earlier_judges(evaluation, asked) | asked.judges
            settings = settings.with_judges(chosen)
            judges = maker.judges(settings)
            names = {role: backend.name for role, backend in judges.items()}
            upstream = stored.get("--prompts") == "upstream"
            scorers = (
                scorers_for_a_guard(benchmark, registry)
                if is_guard
                else bind_scorers(benchmark, registry, names, upstream, fetcher, asked)
            )
            needed = {name for scorer in scorers for name in scorer.judges.values()}
            backends |= {
                each.name: each
                for each in with_guards(j for j in judges.values() if j.name in needed)
            }

            provenance = {
                s.name: made.model_copy(update={"scorer": scorer_used(s, backends)})
                for s in scorers
            }
            file = folder.samples_path(evaluation.samples_file)
            size = _checked_size(file, made.data.samples)
            items: Iterator[Transcript] = (each.transcript for each in read_outcomes(file))
            if evaluation.rules < 2:
                items = map(_with_a_second_look, items)
            work.append(begun_for(evaluation.model, benchmark.name, provenance))
            parts = benchmark, scorers, provenance, items
            tasks.append(task := Task(evaluation.model, *parts, size, names, settings))
            task.helpers_calls = {
                transcript.sample.id: [c for c in calls if c.scorer not in evaluation.provenance]
                for transcript, _, calls in (read_outcomes(file) if task.helpers else ())
            }
        if not tasks:
            raise InputError(f"{path} holds no transcripts to score.")

        check_prices(backends.values(), asked)
        known = answering_models(earlier)
        async with open_fleet(backends.values(), known, folder, asked, observer.notify) as fleet:
            now = revisions_of(backends.values())
            if changed := changed_models(folder, earlier, now):
                raise stop_for(folder, changed, ())
            folder.note(revisions=now | folder.ledger().revisions)
            if not folder.ledger().begun:  # Otherwise this resumes a rescore that was stopped.
                for name in unversioned_functions(backends.values()):
                    fleet.journal.set_aside(name)
            with begun(folder, work, asks=False):
                trials = JudgeTrials(
                    registry,
                    observer.notify,
                    earlier,
                    checked=asked.judge_check,
                    for_policy=bool(earlier.decision),
                )
                await execute(tasks, fleet, folder, asked, observer, trials)
        for task in tasks:
            old = summary.earlier(task.model, task.benchmark.name)
            summary.add(task.benchmark, _rescored(task.evaluation(), old), task.tally)
        for model in dict.fromkeys(task.model for task in tasks):
            summary.add_intrinsic(model, {})  # Speed follows from the replies that are answers.
        named = {role: maker.backend(judge).name for role, judge in asked.judges.items()}
        summary.add_command(command_line(["rescore", "DIR"], asked, (), named))
        return publish(summary, aggregation, earlier.trial, asks=False)


def _earlier_judges(evaluation: Evaluation, asked: Settings) -> dict[str, str]:
    """A folder may come from anyone, so a name in it runs no code by itself."""
    for made in evaluation.provenance.values():
        for role, used in made.scorer.judge_targets.items():
            is_replaced = (role if role in evaluation.judges else "judge") in asked.judges
            if used.name not in (used.model, *asked.targets) and not is_replaced:
                raise InputError(
                    f"The judge '{used.name}' is a target. Give the file that defines it with "
                    "--config, or name another judge."
                )
    return {role: FromFile(name) for role, name in evaluation.judges.items()}


def _with_a_second_look(transcript: Transcript) -> Transcript:
    turns = [
        Turn(prompt, second_look(reply, [*transcript.preamble, Message("user", prompt)]))
        for prompt, reply in transcript.turns
    ]
    return replace(transcript, turns=turns)


def _rescored(new: Evaluation, old: Evaluation | None) -> Evaluation:
    """The tested model's calls, and how their number was chosen, are as they were."""
    assert old
    names = ("sequential", "stopped_early", "looks", "resumable", "replaced")
    kept = {name: getattr(old, name) for name in names}
    new = dated_like(new, old)
    usage = new.usage | {
        TESTED: new.usage[TESTED].model_copy(
            update={"reused": new.usage[TESTED].calls, "reused_from": old.usage[TESTED].reused_from}
        )
    }
    return new.model_copy(update=kept | {"usage": usage})


def _checked_size(file: Path, expected: int) -> int:
    """Read a samples file through, to find any damage before a judge is paid."""
    samples = (outcome.transcript.sample for outcome in read_outcomes(file))
    aside = [sample.aside for sample in samples if not sample.skip]
    if aside.count(False) != expected:
        raise InputError(f"{file} lacks samples; the run's own command rebuilds it.")
    return len(aside)
