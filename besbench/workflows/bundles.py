"""Makes a bundle of a run, and opens either for a command that only reads."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from besbench.analysis.model_results import Key
from besbench.disk import user_path
from besbench.errors import InputError
from besbench.exchange.converters import ExportRequest, File
from besbench.options import Option
from besbench.registry import Registry
from besbench.results.aggregate import DEFAULT_AGGREGATOR, Aggregation
from besbench.results.anonymous import anonymous, blind_samples, public_names
from besbench.results.correction import answers_for
from besbench.results.declared import benchmark_of
from besbench.results.tally import Tally, why_mixed
from besbench.schema.taxonomy import DEFAULT_PROFILE, load_profile, shipped_names
from besbench.store.bundle import (
    LARGEST_BUNDLE,
    PROVES,
    Bundle,
    bundle_text,
    is_bundle,
    parse_bundle,
    read_bundle,
)
from besbench.store.folder import RunFolder
from besbench.store.labels import read_labels
from besbench.store.layout import RESULTS
from besbench.store.measurements import with_measurements
from besbench.store.migrations import INTERVAL_FIELDS
from besbench.store.runs import Run, load
from besbench.workflows.audit import audit_bundle

_SUBMITTER = Option("submitter", "", "Who made the run, for a leaderboard to show.")
_LONGEST_NAME = 200


def open_run(path: str | Path, registry: Registry) -> Run:
    """A run folder, or a bundle that adds up."""
    if not is_bundle(path := user_path(path)):
        run = load(path)
        return replace(run, results=with_measurements(run.results))
    bundle = read_bundle(path)
    audit = audit_bundle(bundle, registry)
    if audit.findings.mismatches:
        raise InputError(f"{path} does not add up: {audit.findings.mismatches[0]}")
    unchecked = audit.unchecked.items()
    doubts = {model: f"the bundle can't be checked here, as {why}" for (model, _), why in unchecked}
    # Intervals that the audit had to take as stored are shown as the verdicts give them.
    fresh = {(r.model, Key.of(r)): r for own in audit.fresh.values() for r in own}
    records = [
        record.model_copy(update={name: getattr(right, name) for name in INTERVAL_FIELDS})
        for record in bundle.records
        for right in [fresh.get((record.model, Key.of(record)), record)]
    ]
    bundle = replace(bundle, results=bundle.results.model_copy(update={"records": records}))
    # Whoever sends a bundle must not choose the weights that it is judged by.
    name = bundle.results.profile.name
    profile = load_profile(name if name in shipped_names("profiles") else DEFAULT_PROFILE)
    results = Aggregation(profile, DEFAULT_AGGREGATOR, registry).applied_to(bundle.results)
    return replace(bundle, results=results, unsettled={**doubts, **bundle.unsettled})


def export_bundle(request: ExportRequest) -> Iterator[File]:
    submitter = request.options(_SUBMITTER)["submitter"].strip()
    if len(submitter) > _LONGEST_NAME:
        raise InputError(f"The submitter's name must have at most {_LONGEST_NAME} characters.")
    if isinstance(request.run, Bundle):
        raise InputError(f"{request.run.path} is a bundle already.")
    if request.to.name == RESULTS:
        raise InputError(f"A file named {RESULTS} is taken for a run's own; choose another name.")
    registry, run = Registry.installed(), anonymous(request.run)
    verdicts, evaluations = [], []
    labels = read_labels(run.path)
    for each, named in zip(run.results.evaluations, request.run.results.evaluations, strict=True):
        evaluations.append(
            each.model_copy(update={"samples_file": each.samples_file and "bundled"})
        )
        if not each.samples_file:
            continue
        if not (benchmark := benchmark_of(each, registry)):
            raise InputError(f"A bundle can't be made without the plugin for {each.benchmark}.")
        tally = Tally(run.outcomes(each.model, each.benchmark))
        answers = answers_for(RunFolder(run.path), named, labels)
        verdicts.append(blind_samples(each.model, benchmark, tally.rows, answers))
    results = run.results.model_copy(update={"evaluations": evaluations})
    unsettled = [model for model in run.unsettled if model in {e.model for e in evaluations}]
    # A bundle leaves out the server's names for a model, but not that there were several.
    for model, public in public_names(request.run).items():
        own = (each for each in request.run.results.evaluations if each.model == model)
        unsettled += [public] * bool(public not in unsettled and why_mixed(own))
    text = bundle_text(results, verdicts, unsettled, submitter or None)
    if len(text) > LARGEST_BUNDLE:
        raise InputError("The bundle would be too large; export one model at a time with --model.")
    findings = audit_bundle(parse_bundle(text, request.to), registry).findings
    if findings.mismatches:
        raise InputError(
            f"The figures in {run.path} do not follow from its verdicts alone: "
            f"{findings.mismatches[0]} `besbench verify` may tell why."
        )
    request.notify(PROVES)
    yield File(request.to, text)
