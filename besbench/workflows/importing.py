"""`besbench import`: makes an importer's outcomes part of a run folder."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from besbench.benchmark import Benchmark, Scorer
from besbench.data.files import DataFile
from besbench.disk import replacing
from besbench.engine.reasoning_style import ReasoningStyle
from besbench.errors import InputError, unknown
from besbench.exchange.converters import Imported, Importer, ImportRequest, refuse_unread_options
from besbench.models.replies import MAX_REPLY_BYTES, make_reply
from besbench.redaction import redact
from besbench.registry import Registry, validate
from besbench.results.aggregate import Aggregation
from besbench.results.declared import declared_benchmark
from besbench.results.summary import Summary
from besbench.results.tally import Tally, evaluation_of
from besbench.schema.results import (
    DataUsed,
    FileUsed,
    Provenance,
    Results,
    Sampling,
    ScorerUsed,
)
from besbench.schema.taxonomy import categories
from besbench.store.folder import RunFolder, samples_file
from besbench.store.layout import check_output
from besbench.store.runs import Run
from besbench.store.samples import Outcome, encode
from besbench.types import Reply, Verdict
from besbench.workflows.publish import AssessedRun, publish

_UNSTATED = dict.fromkeys(("temperature", "top_p", "max_tokens", "seed"))


class _Part(NamedTuple):
    model: str
    benchmark: Benchmark
    provenance: dict[str, Provenance]
    outcomes: Sequence[Outcome]


def take_in(
    importer: Importer,
    request: ImportRequest,
    out: Path,
    registry: Registry,
    *,
    profile: str | None,
    aggregator: str | None,
    force: bool,
) -> AssessedRun:
    """Everything is read and checked before the folder is touched."""
    check_output(out)
    Aggregation.choose(profile, aggregator, registry, None)
    for name in request.data:
        registry.find("benchmark", name)
    found = importer(request)
    if isinstance(found, Run):
        parts = list(_from_run(found, request.path, registry))
    else:
        parts = [_from_verdicts(each, registry) for each in found]
    refuse_unread_options(request)
    parts = _named(parts, request)

    folder = RunFolder(out)
    folder.earlier_results({})  # Raises if it is a file, or another program's folder.
    with folder.locked():
        earlier = folder.results()
        _check_room(folder, earlier, parts, force)
        aggregation = Aggregation.choose(profile, aggregator, registry, earlier)
        summary = Summary(folder, earlier)
        for part in parts:
            tally = Tally(part.outcomes)
            evaluation = evaluation_of(part.model, part.benchmark, part.provenance, tally)
            with replacing(folder.samples_path(evaluation.samples_file or "")) as file:
                file.writelines(map(encode, part.outcomes))
            summary.add(part.benchmark, evaluation)
        return publish(summary, aggregation, trial=False)


def _named(parts: list[_Part], request: ImportRequest) -> list[_Part]:
    """`--model` picks one of several models, or names the only one."""
    models = list(dict.fromkeys(part.model for part in parts))
    if not models:
        raise InputError(f"{request.path} holds no results.")
    if request.model and len(models) > 1:
        if request.model not in models:
            raise unknown(f"model in {request.path}", request.model, models)
        parts = [part for part in parts if part.model == request.model]
    parts = [part._replace(model=redact(request.model or part.model)) for part in parts]
    for (model, name), count in Counter((p.model, p.benchmark.name) for p in parts).items():
        if not model:
            raise InputError(f"{request.path} does not name its model; give --model NAME.")
        if count > 1:
            raise InputError(
                f"{request.path} holds {count} results of {name} for {model}; name one file."
            )
    return parts


def _from_run(run: Run, path: Path, registry: Registry) -> Iterator[_Part]:
    """Our scorers made the verdicts, but how the answers were made is not known."""
    answers = [_used(DataFile.read(path))] if path.is_file() else []
    for evaluation in run.results.evaluations:
        if not evaluation.samples_file:
            raise InputError(f"{evaluation.benchmark} can't be scored: {evaluation.problems[0]}.")
        provenance = {}
        for name, made in evaluation.provenance.items():
            files = [*made.data.files, *answers]
            data = made.data.model_copy(update={"kind": "imported", "files": files})
            update = {"data": data, "sampling": Sampling.model_validate(_UNSTATED), "prompts": {}}
            provenance[name] = made.model_copy(update=update)
        outcomes = list(run.outcomes(evaluation.model, evaluation.benchmark))
        benchmark = registry.find("benchmark", evaluation.benchmark)
        yield _Part(evaluation.model, benchmark, provenance, outcomes)


def _from_verdicts(imported: Imported, registry: Registry) -> _Part:
    options = dict(imported.options)
    if measure := imported.measure:
        if measure.category and measure.category not in categories():
            raise unknown("taxonomy category", measure.category, categories())
        options |= measure._asdict()
        validate(benchmark := declared_benchmark(imported.benchmark, options))
    else:
        benchmark = registry.find("benchmark", imported.benchmark)
    outcomes, style, by_name = (
        list(imported.outcomes),
        ReasoningStyle(),
        registry.scorers(benchmark),
    )
    for outcome in outcomes:
        for _, reply in outcome.transcript.turns:
            style.add(_as_in_a_run(reply))
    outcomes = [_guarded(outcome, style, by_name) for outcome in outcomes]
    ids = Counter(outcome.transcript.sample.id for outcome in outcomes)
    where = ", ".join(file.name for file in imported.files)
    if not ids:
        raise InputError(f"{where} holds no samples for {imported.model or 'its model'}.")
    if len(ids) < len(outcomes):
        raise InputError(f"{where}: two samples have the id '{ids.most_common(1)[0][0][:80]}'.")

    size = sum(not (o.transcript.sample.aside or o.transcript.sample.skip) for o in outcomes)
    provenance = {}
    for name in outcomes[0].verdicts:
        if name not in by_name:
            raise unknown(f"scorer of {benchmark.name}", name, by_name)
        scorer = by_name[name]
        labels = {outcome.verdicts[name].label for outcome in outcomes}
        if scorer.labels and (strange := [x for x in labels if x and x not in scorer.labels]):
            raise unknown(f"label of {name}", strange[0], scorer.labels)
        provenance[name] = Provenance(
            plugin=registry.origins.get(benchmark.name, imported.tool),
            benchmark_version=benchmark.version,
            data=DataUsed(
                kind="imported",
                files=list(map(_used, imported.files)),
                samples=size,
                available=size + imported.left_out,
            ),
            sampling=Sampling.model_validate(_UNSTATED | dict(imported.sampling)),
            prompts={},
            scorer=ScorerUsed(
                name=name,
                version=imported.tool,
                labels=list(scorer.labels),
                judges={
                    role: redact(imported.judges.get(role, "unknown")) for role in scorer.judges
                },
                prompts={},
                detects=scorer.detects,
                question=scorer.question,
            ),
            options=options,
        )
    return _Part(imported.model, benchmark, provenance, outcomes)


def _guarded(outcome: Outcome, style: ReasoningStyle, scorers: Mapping[str, Scorer]) -> Outcome:
    """Other tools label a failed call or an empty reply like any answer. Here it has no label."""
    turns = [turn._replace(reply=_as_read(turn.reply, style)) for turn in outcome.transcript.turns]
    gaps = (r for _, r in turns if not (r.answered or r.refused))
    lost = next((r for r in gaps if not all(s.takes(r) for s in scorers.values())), None)
    if lost is None:
        return outcome
    return outcome._replace(
        transcript=replace(outcome.transcript, turns=turns),
        verdicts=dict.fromkeys(outcome.verdicts, Verdict.unscored(lost.status, lost.error)),
    )


def _as_in_a_run(reply: Reply) -> Reply:
    if reply.status not in ("ok", "cut_off"):
        return reply
    read = make_reply(reply.text[:MAX_REPLY_BYTES], "stop" if reply.status == "ok" else "length")
    return replace(read, reasoning=read.reasoning or reply.reasoning)


def _as_read(reply: Reply, style: ReasoningStyle) -> Reply:
    """What is no answer in a run, such as reasoning alone, is none in an import."""
    read = style.applied(_as_in_a_run(reply))
    return reply if read.answered else replace(reply, status=read.status)


def _used(file: DataFile) -> FileUsed:
    return FileUsed(name=file.name, sha256=file.sha256)


def _check_room(
    folder: RunFolder, earlier: Results | None, parts: Sequence[_Part], force: bool
) -> None:
    manifest = folder.manifest()
    if manifest and (earlier is None or earlier.trial):
        kind = "a trial" if earlier else "an unfinished run"
        raise InputError(f"{folder.path} holds {kind}; import into another --out.")
    begun = {(each.model, each.benchmark) for each in folder.ledger().open}
    there = {(e.model, e.benchmark): e.provenance for e in (earlier.evaluations if earlier else ())}
    for part in parts:
        key = part.model, part.benchmark.name
        held, what = there.get(key, {}), f"{key[1]} for {key[0]}"
        if any(made.data.kind == "imported" for made in held.values()):
            if not force and held != part.provenance:
                raise InputError(
                    f"{folder.path} holds another import of {what}. Use another --model or --out, "
                    "or replace it with --force."
                )
        # A run that was interrupted has a samples file that its results don't list yet.
        elif held or key in begun or (manifest and _holds_other_samples(folder, part)):
            raise InputError(
                f"{folder.path} holds a run of {what}, which an import never replaces. "
                "Use another --model or --out."
            )


def _holds_other_samples(folder: RunFolder, part: _Part) -> bool:
    """The very same ones are those of this import, if it was stopped before its results."""
    path = folder.samples_path(samples_file(part.model, part.benchmark.name))
    return path.exists() and sorted(path.read_bytes().splitlines(keepends=True)) != sorted(
        map(encode, part.outcomes)
    )
