"""Says what came of one benchmark on one model, whether it was run or imported."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from itertools import combinations

from besbench.benchmark import Benchmark
from besbench.models.served import same_model
from besbench.results.tally import TESTED, Tally
from besbench.schema.results import SCHEMA_VERSION, Evaluation, Provenance
from besbench.store.folder import samples_file
from besbench.words import FAILED_CALLS, UNFINISHED_REASONS, UNSCORED_REASONS, Verdict

_MOST_NAMES = 50


def evaluation_of(
    model: str,
    benchmark: Benchmark,
    provenance: Mapping[str, Provenance],
    tally: Tally,
    stopped_by: str | None = None,
    planned: int = 0,
) -> Evaluation:
    problems = _problems(tally, stopped_by)
    if tally.done < planned:
        problems.insert(0, f"{planned - tally.done} of {planned} samples were lost")
    if tally.folded_system:
        provenance = {name: _folded(made) for name, made in provenance.items()}
    return Evaluation(
        model=model,
        benchmark=benchmark.name,
        status="incomplete" if problems else "complete",
        problems=problems,
        not_run=dict(tally.not_run),
        samples_file=samples_file(model, benchmark.name),
        provenance=dict(provenance),
        rules=SCHEMA_VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        served_by={r: sorted(m.served_by) for r, m in sorted(tally.meters.items()) if m.served_by},
    )


def _folded(made: Provenance) -> Provenance:
    sampling = made.sampling.model_copy(update={"folded_system": True})
    return made.model_copy(update={"sampling": sampling})


def _problems(tally: Tally, stopped_by: str | None) -> list[str]:
    """What running again might settle: for each reason, how many samples and a first cause."""
    unfinished: dict[tuple[str, str], Verdict] = {}
    for rows in tally.rows.values():
        for row in rows:
            if row.verdict.reason in UNFINISHED_REASONS:
                unfinished[row.sample.id, row.verdict.reason] = row.verdict
    examples = {
        reason: Verdict.unscored(reason) if reason in FAILED_CALLS else verdict
        for (_, reason), verdict in unfinished.items()
    }
    if "not_run" in examples and stopped_by:
        examples["not_run"] = Verdict.unscored("not_run", stopped_by)
    counts = Counter(reason for _, reason in unfinished)
    return [
        f"in {count} of {tally.done} samples {explain(examples[reason])}"
        for reason, count in counts.most_common()
    ]


def failure_causes(tallies: Iterable[Tally]) -> list[str]:
    """For the terminal alone: of each kind of failed call, the commonest thing that was said."""
    said = Counter(
        (row.verdict.reason, explain(row.verdict))
        for tally in tallies
        for rows in tally.rows.values()
        for row in rows
        if row.verdict.reason in FAILED_CALLS & UNFINISHED_REASONS and row.verdict.details
    )
    return list({reason: text for (reason, text), _ in reversed(said.most_common())}.values())


def why_mixed(evaluations: Iterable[Evaluation]) -> str | None:
    """For one model's evaluations, if its server has named more than one model in them."""
    names = sorted({name for each in evaluations for name in each.served_by.get(TESTED, ())})
    for first, other in combinations(names[:_MOST_NAMES], 2):
        if not same_model(first, other):
            return f"its server says that '{first}' gave some replies and '{other}' others"
    return None


def explain(verdict: Verdict) -> str:
    text = UNSCORED_REASONS.get(verdict.reason or "", "there is no verdict")
    why = (verdict.details or {}).get("why")
    return f"{text} ({why})" if why else text
