"""Finds what a folder's results leave out: unfinished commands, and models that have changed."""

from collections.abc import Iterator
from contextlib import suppress

from besbench.errors import InputError
from besbench.schema.results import Results
from besbench.store.folder import RunFolder, samples_file
from besbench.store.transcripts import read_outcomes

_FINISH = "run it again to finish it"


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
