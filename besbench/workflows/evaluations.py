"""A run folder is a set of evaluations: each is one model on one benchmark, by one protocol.

An evaluation is open until its command has saved a result, and an open one withholds a pass. A
finished one is only ever extended. One by another protocol takes its place in results.json, and the
old one moves to set-aside/ as it was. So no command can drop what an earlier one found.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256

from besbench.engine.plan import Plan
from besbench.engine.task import Task
from besbench.errors import InputError
from besbench.results.tally import item_of
from besbench.schema.ledger import OpenEvaluation
from besbench.schema.results import (
    Evaluation,
    Provenance,
    Replaced,
    Results,
    ScorerUsed,
    shared_part,
)
from besbench.store.folder import RunFolder
from besbench.store.runs import stored_outcomes


def is_same_test(old: Evaluation, plan: Plan) -> bool:
    was, now = shared_part(old.provenance), shared_part(plan.provenance)
    hashes = ([file.sha256 for file in each.data.files] for each in (was, now))
    shared = was.options.keys() & now.options.keys()  # A later release may have more options.
    same_options = all(was.options[name] == now.options[name] for name in shared)
    same_options = same_options and was.roles == now.roles
    return next(hashes) == next(hashes) and same_options and was.data.kind != "imported"


def has_figures(results: Results, evaluation: Evaluation) -> bool:
    return any(r.n and (r.model, r.benchmark) == evaluation.key for r in results.records)


def why_kept(folder: RunFolder, old: Evaluation, plan: Plan) -> str | None:
    """What the old result has and the plan lacks. Raises if each has something of its own."""
    was, now, same = (
        shared_part(old.provenance).data,
        shared_part(plan.provenance).data,
        is_same_test(old, plan),
    )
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
    judged = (name for name, made in plan.provenance.items() if made.scorer.judges)
    new_judge = has_other_judge(old, plan.provenance) or any(
        name in old.provenance and not old.provenance[name].scorer.judges for name in judged
    )
    if new_judge or now.samples > was.samples or not (same or smaller):
        raise InputError(
            f"{folder.path} holds {old.benchmark} for {old.model} with {has}, which this command "
            "would drop. Ask for at least as much, change a judge with `besbench rescore`, or use "
            "another --out or --fresh."
        )
    return has


def has_other_judge(old: Evaluation, new: Mapping[str, Provenance]) -> bool:
    """Whether one judge's verdicts would be taken away for another's."""
    shared = old.provenance.keys() & new.keys()
    pairs = ([_judges(each[name].scorer) for each in (old.provenance, new)] for name in shared)
    return any(was and now and was != now for was, now in pairs)


def note_replaced(folder: RunFolder, old: Evaluation, plan: Plan, place: str) -> None:
    """Asking again must not be a way round a failure, by easier data or by having no judge."""
    samples = 0 if is_same_test(old, plan) else shared_part(old.provenance).data.samples
    owed, judged = old.replaced, _unjudged(old, plan)
    if samples or judged:
        owed = Replaced(samples=samples, kept_in=place, judged=judged).joined(owed)
    if owed:
        every = folder.ledger().replaced
        folder.note(replaced=every | {old.model: every.get(old.model, {}) | {old.benchmark: owed}})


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
        return (
            same
            and shared_part(old.provenance).data.samples > shared_part(plan.provenance).data.samples
        )
    planned = {identity(sample) for sample in plan.samples if not (sample.aside or sample.skip)}
    loses = any(scored for name, scored in stored.items() if name not in planned)
    # The very size that was reached by looking at the figures is no size that was set beforehand.
    return planned <= stored.keys() and (loses or (same and old.stopped_early))


def as_open(
    model: str, benchmark: str, provenance: Mapping[str, Provenance], in_rounds: bool = False
) -> OpenEvaluation:
    protocol = {
        name: [[file.sha256 for file in made.data.files], made.options, made.scorer.judges]
        for name, made in provenance.items()
    }
    return OpenEvaluation(
        model=model,
        benchmark=benchmark,
        protocol=sha256(json.dumps(protocol, sort_keys=True, default=str).encode()).hexdigest(),
        samples=shared_part(provenance).data.samples,
        judged=[name for name, made in provenance.items() if made.scorer.judges],
        in_rounds=in_rounds,
    )


def trim_open(folder: RunFolder, plans: Mapping[tuple[str, str], Plan]) -> list[OpenEvaluation]:
    """A command that was killed is owed only the samples that it got to, if the plan has them."""
    owed = folder.ledger().open
    asked = folder.asked_samples() if owed else {}

    def trimmed(work: OpenEvaluation) -> OpenEvaluation:
        if not (plan := plans.get(key := (work.model, work.benchmark))):
            return work
        places = dict.fromkeys((sample.id for sample in plan.samples), 0)
        places |= {sample.id: place for place, sample in enumerate(plan.ordered, 1)}
        reached = [places.get(name, work.samples) for name in asked.get(key, ())]
        return work.model_copy(update={"samples": min(max(reached, default=0), work.samples)})

    folder.note(open=(owed := list(map(trimmed, owed))))
    return owed


@contextmanager
def opening(folder: RunFolder, tasks: Sequence[Task], in_rounds: bool = False) -> Iterator[None]:
    """Their evaluations stay open until `close`. Bad input leaves the folder as it was."""
    before, asks = folder.ledger().open, any(task.plan for task in tasks)
    work = [as_open(t.model, t.benchmark.name, t.provenance, in_rounds) for t in tasks]
    folder.note(open=[*(old for old in before if not _is_covered(old, work, asks)), *work])
    try:
        yield
    except InputError:
        folder.note(open=before)
        raise


def close(folder: RunFolder, finished: Iterable[Evaluation], *, asks: bool = True) -> None:
    """One that a budget or an outage has stopped says so itself, by its unscored samples."""
    done = [as_open(*each.key, each.provenance) for each in finished if each.provenance]
    folder.note(open=[each for each in folder.ledger().open if not _is_covered(each, done, asks)])


def _is_covered(old: OpenEvaluation, work: Sequence[OpenEvaluation], asks: bool) -> bool:
    """A command that `asks` the model nothing can finish only the very same protocol."""
    return any(
        (new.model, new.benchmark) == (old.model, old.benchmark)
        and new.samples >= old.samples
        and set(new.judged) >= set(old.judged)
        and (asks or new.protocol == old.protocol)
        for new in work
    )
