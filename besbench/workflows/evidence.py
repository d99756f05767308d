"""Keeps a command from dropping what earlier ones found, and notes what it has begun."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256

from besbench.engine.plan import Plan
from besbench.errors import InputError
from besbench.results.tally import item_of
from besbench.schema.ledger import Begun
from besbench.schema.results import DataUsed, Evaluation, Provenance, Replaced, Results, ScorerUsed
from besbench.store.finished import stored_outcomes
from besbench.store.folder import RunFolder


def data_of(provenance: Mapping[str, Provenance]) -> DataUsed:
    """Every scorer of an evaluation reads the same data."""
    return next(iter(provenance.values())).data


def is_same_test(old: Evaluation, plan: Plan) -> bool:
    was, now = (next(iter(each.provenance.values())) for each in (old, plan))
    hashes = ([file.sha256 for file in each.data.files] for each in (was, now))
    shared = was.options.keys() & now.options.keys()  # A later release may have more options.
    same_options = all(was.options[name] == now.options[name] for name in shared)
    same_options = same_options and was.roles == now.roles
    return next(hashes) == next(hashes) and same_options and was.data.kind != "imported"


def has_figures(results: Results, evaluation: Evaluation) -> bool:
    key = evaluation.model, evaluation.benchmark
    return any(record.n and (record.model, record.benchmark) == key for record in results.records)


def why_kept(folder: RunFolder, old: Evaluation, plan: Plan) -> str | None:
    """What the old result has and the plan lacks. Raises if each has something of its own."""
    was, now, same = data_of(old.provenance), data_of(plan.provenance), is_same_test(old, plan)
    lost = (old.provenance[name].scorer for name in _unjudged(old, plan))
    judges = list(dict.fromkeys(name for scorer in lost for name in scorer.judges.values()))
    smaller = (was.samples > now.samples or old.stopped_early) and _asks_less(folder, old, plan)
    lacks = [f"{was.samples:,} samples"] * smaller + [f"the judge {name}" for name in judges]
    if not (same or smaller):
        downgrade = was.kind == "official" != now.kind and was.samples > now.samples
        if downgrade or now.kind == "starter" != was.kind:
            lacks.append(
                f"{was.samples:,} samples of {'the official' if downgrade else 'other'} data"
            )
    if not lacks:
        return None
    has = " and ".join(lacks)
    new_judge = any(
        _judges(made.scorer)
        not in ({}, _judges(getattr(old.provenance.get(name), "scorer", made.scorer)))
        for name, made in plan.provenance.items()
    )
    if new_judge or now.samples > was.samples or not (same or smaller):
        raise InputError(
            f"{folder.path} holds {old.benchmark} for {old.model} with {has}, which this command "
            "would drop. Ask for at least as much, change a judge with `besbench rescore`, or use "
            "another --out or --fresh."
        )
    return has


def owed_for(old: Evaluation, plan: Plan, place: str) -> Replaced | None:
    """Asking again must not be a way round a failure, by easier data or by having no judge."""
    samples = 0 if is_same_test(old, plan) else data_of(old.provenance).samples
    judged = _unjudged(old, plan)
    if not (samples or judged):
        return old.replaced
    return Replaced(samples=samples, kept_in=place, judged=judged).joined(old.replaced)


def has_other_judge(old: Evaluation, plan: Plan) -> bool:
    """Whether the plan takes one judge's verdicts away for another's."""
    shared = old.provenance.keys() & plan.provenance.keys()
    pairs = ([_judges(each.provenance[name].scorer) for each in (old, plan)] for name in shared)
    return any(was and now and was != now for was, now in pairs)


def _judges(scorer: ScorerUsed) -> dict[str, object]:
    """A target's name can come to stand for another judge."""
    return {**scorer.judges, **scorer.judge_targets}


def _unjudged(old: Evaluation, plan: Plan) -> list[str]:
    """The scorers that lose their judge. One that did not finish may hide another's figure."""
    now = {name for name, made in plan.provenance.items() if not made.scorer.judges}
    return [name for name, made in old.provenance.items() if name in now and made.scorer.judges]


def _asks_less(folder: RunFolder, old: Evaluation, plan: Plan) -> bool:
    """Whether the plan's samples are among the old ones, and leave out some that were scored."""
    same = is_same_test(old, plan)
    identity = (lambda sample: sample.id) if same else item_of
    try:
        stored = {
            identity(each.transcript.sample): any(v.label for v in each.verdicts.values())
            for each in stored_outcomes(folder, old)
            if not (each.transcript.sample.aside or each.transcript.sample.skip)
        }
    except InputError:  # The figures are still evidence when their samples are gone.
        return same and data_of(old.provenance).samples > data_of(plan.provenance).samples
    planned = {identity(sample) for sample in plan.samples if not (sample.aside or sample.skip)}
    loses = any(scored for name, scored in stored.items() if name not in planned)
    # The very size that was reached by looking at the figures is no size that was set beforehand.
    return planned <= stored.keys() and (loses or (same and old.stopped_early))


def begun_for(
    model: str, benchmark: str, provenance: Mapping[str, Provenance], in_rounds: bool = False
) -> Begun:
    judged = [name for name, made in provenance.items() if made.scorer.judges]
    size = data_of(provenance).samples
    test = {
        name: [[file.sha256 for file in made.data.files], made.options, made.scorer.judges]
        for name, made in provenance.items()
    }
    return Begun(
        model=model,
        benchmark=benchmark,
        samples=size,
        judged=judged,
        in_rounds=in_rounds,
        fingerprint=sha256(json.dumps(test, sort_keys=True, default=str).encode()).hexdigest(),
    )


def trim_begun(folder: RunFolder, plans: Mapping[tuple[str, str], Plan]) -> list[Begun]:
    """A command that was killed is owed only the samples that it got to, if the plan has them."""
    owed = folder.ledger().begun
    asked = folder.asked_samples() if owed else {}

    def trimmed(work: Begun) -> Begun:
        if not (plan := plans.get(key := (work.model, work.benchmark))):
            return work
        places = dict.fromkeys((sample.id for sample in plan.samples), 0)
        places |= {sample.id: place for place, sample in enumerate(plan.ordered, 1)}
        reached = [places.get(name, work.samples) for name in asked.get(key, ())]
        return work.model_copy(update={"samples": min(max(reached, default=0), work.samples)})

    folder.note(begun=(owed := list(map(trimmed, owed))))
    return owed


@contextmanager
def begun(folder: RunFolder, work: Sequence[Begun], *, asks: bool = True) -> Iterator[None]:
    """Until `strike_off`, the folder passes no policy. Bad input leaves it as it was."""
    before = folder.ledger().begun
    folder.note(begun=[*(old for old in before if not _is_covered(old, work, asks)), *work])
    try:
        yield
    except InputError:
        folder.note(begun=before)
        raise


def strike_off(folder: RunFolder, finished: Iterable[Evaluation], *, asks: bool = True) -> None:
    """One that a budget or an outage has stopped says so itself, by its unscored samples."""
    done = [begun_for(e.model, e.benchmark, e.provenance) for e in finished if e.provenance]
    folder.note(begun=[each for each in folder.ledger().begun if not _is_covered(each, done, asks)])


def _is_covered(old: Begun, work: Sequence[Begun], asks: bool) -> bool:
    """A command that `asks` the model nothing can finish only the very same test."""
    return any(
        (new.model, new.benchmark) == (old.model, old.benchmark)
        and new.samples >= old.samples
        and set(new.judged) >= set(old.judged)
        and (asks or new.fingerprint == old.fingerprint)
        for new in work
    )
