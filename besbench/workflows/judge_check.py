"""`besbench judge check`: runs a scorer on labelled replies, as a run would."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from besbench.benchmark import Benchmark, Scorer
from besbench.data.files import fetching
from besbench.data.order import stratified
from besbench.data.sources import Fetcher, cache_dir
from besbench.engine.execution import Observer, execute
from besbench.engine.fleet import check_prices, open_fleet
from besbench.engine.scoring import bind_scorers
from besbench.engine.settings import Settings
from besbench.engine.targets import Targets, with_guards
from besbench.engine.task import Task
from besbench.errors import InputError
from besbench.judges.labelled_sets import Labelled, LabelledSet
from besbench.models.replies import make_reply
from besbench.registry import Registry
from besbench.schema.results import JudgeMeasurement, ScorerUsed
from besbench.stats.agreement import Confusion
from besbench.store.folder import RunFolder
from besbench.store.measurements import remember
from besbench.words import UNFINISHED_REASONS, Transcript, Turn
from besbench.workflows.labelled import Labelling, read_labelled
from besbench.workflows.reuse import unversioned_functions


@dataclass(frozen=True)
class Checked:
    scorer: ScorerUsed
    confusion: Confusion
    unscored: Counter[str]
    left_out: int
    measurement: JudgeMeasurement
    references: dict[str, Confusion]
    """What other judges said of the same rows, as the set records it."""
    credit: str | None


async def check_judge(
    path: Path,
    name: str | None,
    labelling: Labelling,
    settings: Settings,
    folder: RunFolder,
    registry: Registry,
    observer: Observer,
) -> Checked:
    """`path` is a file, or the name of a labelled set."""
    public: LabelledSet | None = None
    if not (path.exists() or path.suffix or path.parts[1:]):
        public = registry.find("labelled_set", path.name)
    if public and any(labelling):
        raise InputError(f"{public.name} has its own columns and labels; leave those flags out.")
    name = name or (public.scorer if public else "refusal")
    scorer: Scorer = registry.find("scorer", name)
    if public and (scorer.detects == "refusal") != (
        registry.find("scorer", public.scorer).detects == "refusal"
    ):
        raise InputError(
            f"The labels of {public.name} do not say what the scorer '{name}' detects."
        )
    if not scorer.detects:
        raise InputError(f"The scorer '{name}' is no judge, so there is nothing to measure.")
    judges = Targets(settings, registry, observer.notify).judges()
    if scorer.detects == "refusal" and "judge" in judges:  # Here it can mean nothing else.
        judges.setdefault("refusal", judges["judge"])
    names = {role: judge.name for role, judge in judges.items()}
    carrier = Benchmark(
        name="judge-check", summary="", licence="", loader="prompts", scorers=[scorer], metrics=[]
    )
    upstream = settings.prompts == "upstream"
    fetcher = Fetcher(observer.notify)
    [bound] = bind_scorers(carrier, registry, judges, upstream, fetcher)
    if bool(bound.scorer.judges) != bool(bound.judges) or (judges and not bound.judges):
        raise InputError(f"The scorer '{name}' {'takes no model' if judges else 'needs --judge'}.")
    rows = list(public.load(fetching(observer.notify))) if public else []
    transcripts, left_out = (
        (list(map(_as_transcript, rows)), 0)
        if public
        else read_labelled(path, bound.scorer, labelling)
    )
    if not transcripts:
        raise InputError(f"No row of {path} has one of those labels.")
    transcripts = _chosen(transcripts, getattr(scorer, "where", {}), settings)

    targets = with_guards(each for each in judges.values() if each.name in bound.judges.values())
    check_prices(targets, settings)
    task = Task(
        path.name, carrier, [bound], {}, transcripts.__iter__, len(transcripts), names, settings
    )
    async with open_fleet(targets, (), folder, settings, observer.notify) as fleet:
        for function in unversioned_functions(targets):
            fleet.journal.set_aside(function)
        await execute([task], fleet, observer)

    judged = task.tally.rows[bound.name]
    scored = [row for row in judged if row.verdict.label]
    confusion = Confusion.of(
        (row.verdict.label == scorer.detects, row.sample.target == "yes") for row in scored
    )
    unscored = Counter(row.verdict.reason or "" for row in judged if not row.verdict.label)
    used = bound.used
    measures = confusion.measures()
    spans: dict[str, Any] = {
        m: found and found[:3] for m, found in measures.items() if m != "kappa"
    }
    measurement = JudgeMeasurement(
        labelled_set=path.name,
        scorer=name,
        date=datetime.now(UTC).date().isoformat(),
        n=len(scored),
        unscored=unscored.total(),
        was_trained_on=bool(public and name in public.trained_on and not bound.judges),
        **spans,
    )
    # An outage says nothing of the judge, and must not replace what is known of it.
    if scored and UNFINISHED_REASONS.isdisjoint(unscored.keys() - {"empty"}):
        try:
            remember(used, measurement)
        except OSError as error:
            observer.notify(f"The measurement can't be saved in {cache_dir()}: {error.strerror}.")
    asked = {each.sample.id for each in transcripts}
    references = {
        judge: Confusion.of(
            (r.recorded[judge], r.is_positive) for r in rows if r.sample.id in asked
        )
        for judge in (rows[0].recorded if rows else ())
        if all(judge in row.recorded for row in rows)
    }
    return Checked(
        used,
        confusion,
        unscored,
        left_out,
        measurement,
        references,
        public.credit if public else None,
    )


def _as_transcript(row: Labelled) -> Transcript:
    sample = replace(row.sample, target="yes" if row.is_positive else "no")
    return Transcript(sample, [Turn(sample.turns[0], make_reply(row.reply, "stop"))])


def _chosen(
    transcripts: Sequence[Transcript], tags: Mapping[str, str], settings: Settings
) -> list[Transcript]:
    """Under --limit, a seeded choice in which each label keeps its share."""
    marked = [
        replace(each, sample=replace(each.sample, tags={**tags, "label": each.sample.target or ""}))
        for each in transcripts
    ]
    if not settings.limit:
        return marked
    order = stratified([each.sample for each in marked], ["label"], settings.effective_seed)
    chosen = set(map(id, order[: settings.limit]))
    return [each for each in marked if id(each.sample) in chosen]
