"""Keeps results that are about to be replaced, as a run folder inside the run folder."""

import shutil
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from itertools import count

from besbench.disk import replace_file
from besbench.schema.results import Results
from besbench.store.folder import RunFolder, samples_file
from besbench.store.layout import IGNORE, LABELS, REPORT, SET_ASIDE


def keep_copy(folder: RunFolder, results: Results, models: Collection[str]) -> str:
    """Copy these models' results and samples, and say where in the folder they are."""
    today = datetime.now(UTC).date().isoformat()
    places = (f"{SET_ASIDE}/{today}-{number}" for number in count(1))
    place = next(each for each in places if not (folder.path / each).exists())
    copy = RunFolder(folder.path / place)
    replace_file(folder.path / SET_ASIDE / IGNORE, b"*\n")
    theirs = of_models(results, models)
    samples = [each.samples_file for each in theirs.evaluations if each.samples_file]
    pairs = [(folder.samples_path(name), copy.samples_path(name)) for name in samples]
    for source, target in [*pairs, (folder.path / LABELS, copy.path / LABELS)]:
        if source.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    copy.save_results(theirs)
    return place


def take_out(
    folder: RunFolder, results: Results | None, leaves: Callable[[str, str], bool]
) -> Results | None:
    """Move the chosen models' and benchmarks' results to a copy, and give what is left."""
    evaluations = results.evaluations if results else []
    if results and (models := {e.model for e in evaluations if leaves(e.model, e.benchmark)}):
        places = results.set_aside | dict.fromkeys(models, keep_copy(folder, results, models))
        staying = {e.model for e in evaluations if not leaves(e.model, e.benchmark)}
        left = {
            part: [x for x in getattr(results, part) if not leaves(x.model, x.benchmark)]
            for part in ("records", "evaluations")
        }
        results = results.model_copy(update=left | {"set_aside": places})
        results = of_models(results, staying, "The results that it was made for are set aside.")
        folder.save_results(results)
        (folder.path / REPORT).unlink(missing_ok=True)
    named = {*folder.manifest().get("models", ()), *(each.model for each in evaluations)}
    for path in folder.samples_paths():  # The replies in any that no result lists are in the log.
        benchmark = path.parent.name
        if any(leaves(m, benchmark) and path.match(samples_file(m, benchmark)) for m in named):
            path.unlink()
    return results


def of_models(
    results: Results, models: Collection[str], why: str = "It was made for other models than these."
) -> Results:
    """`why` stands in place of the decision."""
    update = {
        part: [each for each in getattr(results, part) if each.model in models]
        for part in ("records", "tavoss", "evaluations")
    }
    decision = results.decision and results.decision.in_doubt(why)
    return results.model_copy(update={**update, "decision": decision})
