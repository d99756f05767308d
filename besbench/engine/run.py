"""`besbench run`: from settings to saved results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from besbench.engine.execution import Finished, Observer, Summary, execute
from besbench.engine.fleet import Fleet, check_prices, judges_by_role, opened
from besbench.engine.folder import RunFolder, answering_models
from besbench.engine.plan import Missing, Plan, plan_run
from besbench.engine.settings import Settings
from besbench.engine.tally import TESTED
from besbench.engine.task import Task
from besbench.errors import InputError
from besbench.models.backend import Backend, Notify
from besbench.models.specs import TRIAL_MODEL, create_backend
from besbench.registry import Registry


@dataclass(frozen=True)
class Prepared:
    """A run that has passed every check that needs no model."""

    models: Sequence[Backend]
    backends: Sequence[Backend]
    """The models, and the judges that some scorer needs."""
    tasks: Sequence[Task]
    missing: Sequence[Missing]
    folder: RunFolder
    reply_settings: Mapping[str, Any]


def prepare(settings: Settings, registry: Registry, notify: Notify) -> Prepared:
    registry.find("aggregator", settings.aggregator)
    registry.select(settings.suites, settings.benchmarks)
    trusted = settings.trust_model_files
    created = [
        create_backend(s, trust_model_files=trusted) for s in settings.models or [TRIAL_MODEL]
    ]
    models = {backend.name: backend for backend in created}
    judges = judges_by_role(settings)
    judge_names = {role: backend.name for role, backend in judges.items()}
    plans, missing = plan_run(settings, judge_names, registry, notify)

    needed = {name for plan in plans for scorer in plan.scorers for name in scorer.judges.values()}
    for name in set(judge_names.values()) - needed:
        notify(f"No benchmark in this run uses the judge {name}.")
    everyone = {b.name: b for b in judges.values() if b.name in needed} | models
    check_prices(everyone.values(), settings)
    tasks = [
        Task(
            model,
            plan.benchmark,
            plan.scorers,
            plan.provenance,
            plan.samples,
            sum(not sample.skip for sample in plan.samples),
            judge_names,
            settings,
            plan,
        )
        for model in models
        for plan in plans
    ]
    general, by_prompt = _reply_settings(settings, plans)
    folder = (
        RunFolder(settings.out) if settings.out else RunFolder.named_after(list(models), general)
    )
    general.pop("prompt files")
    return Prepared(
        list(models.values()), list(everyone.values()), tasks, missing, folder, general | by_prompt
    )


def _reply_settings(
    settings: Settings, plans: Sequence[Plan]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings that shape replies: those of the whole folder, and each benchmark's prompts."""
    default_temperature = 0.0 if settings.prompts == "own" else None
    wordings = {f"{p.benchmark.name}.{name}": w for p in plans for name, w in p.prompts.items()}
    general = {
        "the kind of run": "a trial" if settings.trial else "an assessment",
        "--temperature": default_temperature
        if settings.temperature is None
        else settings.temperature,
        "--max-tokens": settings.max_tokens,
        "--seed": settings.effective_seed,
        "--prompts": settings.prompts,
        "prompt files": {name: w.text for name, w in wordings.items() if w.origin == "user"},
    }
    by_prompt = {
        f"the prompt {name}": f"the user's ({w.used.sha256[:8]})"
        if w.origin == "user"
        else "built in"
        for name, w in wordings.items()
    }
    return general, by_prompt


async def run(settings: Settings, registry: Registry, observer: Observer) -> Finished:
    prepared = prepare(settings, registry, observer.notify)
    folder, tasks = prepared.folder, prepared.tasks
    have_replies = answering_models(folder.earlier_results(prepared.reply_settings))
    async with opened(prepared.backends if tasks else (), have_replies, observer.notify) as down:
        with folder.locked():
            # Read again, since another command may have finished in the meantime.
            summary = Summary(folder, folder.earlier_results(prepared.reply_settings))
            folder.save_manifest([model.name for model in prepared.models], prepared.reply_settings)
            with folder.journal() as journal:
                fleet = Fleet(prepared.backends, down, journal, settings, observer.notify)
                await execute(tasks, fleet, folder, settings, observer)
            for task in tasks:
                summary.add_task(task, fleet.budget.stopped_by)
            for model in prepared.models:
                for missing in prepared.missing:
                    summary.add_missing(model.name, missing)
                summary.add_intrinsic(model.name, model.facts())
            results = summary.save(registry, settings.aggregator, settings.trial)

    halts = [fleet.callers[model.name].halted for model in prepared.models]
    answered = any(task.tally.meters[TESTED].calls for task in tasks)
    if not answered and all(halt and halt.kind == "setup" for halt in halts):
        return Finished(folder, results, InputError.exit_status)
    return Finished(folder, results, 3 if summary.incomplete else 0)
