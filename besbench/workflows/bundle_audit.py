"""Checks that a bundle's records and TAVOSS entries follow from its verdicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from besbench.analysis.compare.side import Key
from besbench.registry import Registry
from besbench.results.aggregate import Aggregation
from besbench.results.blinding import blind
from besbench.results.declared import benchmark_of
from besbench.results.records import as_recorded, benchmark_records
from besbench.schema.results import INTRINSIC, SCHEMA_VERSION, Evaluation, Record
from besbench.schema.taxonomy import categories
from besbench.store.bundle import Bundle
from besbench.store.migrations import ADDED_FIELDS
from besbench.workflows.findings import WORDING, Findings, differences

# The provenance is its evaluation's own, and the proof of work takes the replies.
_UNCOMPARED = WORDING | {"provenance", "judge_measurement", "no_band", "uncovered", "work"}


def audit_bundle(bundle: Bundle, registry: Registry) -> tuple[Findings, dict[str, str]]:
    """The findings, and by model why some of its figures can't be checked here."""
    results, findings = bundle.results, Findings()
    fresh: dict[tuple[str, Key], Record] = {}
    unchecked: dict[tuple[str, str], str] = {}
    for each in results.evaluations:
        if not each.provenance:
            continue
        where, benchmark = (each.model, each.benchmark), benchmark_of(each, registry)
        versions = {made.benchmark_version for made in each.provenance.values()}
        if not benchmark or versions != {benchmark.version}:
            unchecked[where] = f"this version of {each.benchmark} is not installed"
            continue
        rows = bundle.verdicts.get(where, {})
        findings.mismatches += [f"{', '.join(where)}: {p}." for p in _census(each, bundle)]
        findings.checked["verdicts"] += sum(map(len, rows.values()))
        benchmark = blind(as_recorded(benchmark, each, results.records))
        records, _ = benchmark_records(benchmark, each, rows, bundle.labels.get(where, {}))
        fresh |= {(each.model, Key.of(record)): record for record in records}
    findings.unchecked += [f"{model}: {why}." for (model, _), why in unchecked.items()]
    findings.unchecked += [f"{model}: {why}." for model, why in bundle.unsettled.items()]

    later = (names for v, names in ADDED_FIELDS.items() if v > results.schema_version)
    ignored = _UNCOMPARED.union(*later)
    stored = [r for r in results.records if (r.model, r.benchmark) not in unchecked]
    findings.checked["records"] += len(stored)
    findings.mismatches += _records(bundle, stored, fresh, ignored, set(unchecked))
    if strange := results.profile.weights.keys() - categories().keys():
        findings.unchecked.append(f"TAVOSS: the category {min(strange)} is not installed.")
    elif results.aggregator in registry.names("aggregator"):
        rules = min(results.schema_version, SCHEMA_VERSION)
        summed = Aggregation(results.profile, results.aggregator, registry, rules)
        was, now = (
            {each.model: each.model_dump(exclude=ignored) for each in these.tavoss}
            for these in (results, summed.applied_to(results))
        )
        findings.checked["TAVOSS entries"] += len(results.tavoss)
        findings.mismatches += [f"TAVOSS: {text}." for text in differences(was, now)]
    else:
        findings.unchecked.append(f"TAVOSS: the aggregator {results.aggregator} is not installed.")
    return findings, {model: why for (model, _), why in unchecked.items()}


def _census(evaluation: Evaluation, bundle: Bundle) -> Iterator[str]:
    rows = bundle.verdicts.get((evaluation.model, evaluation.benchmark), {})
    for scorer, made in evaluation.provenance.items():
        own = rows.get(scorer, ())
        size = sum(not (row.sample.aside or row.sample.skip) for row in own)
        if size != made.data.samples and made.data.kind != "imported":
            yield f"it has {size:,} {scorer} verdicts, where the run had {made.data.samples:,}"
        labels = {row.verdict.label for row in own} - {None}
        if made.scorer.labels and (strange := labels.difference(made.scorer.labels)):
            yield f"{scorer} never gives the verdict '{strange.pop()}'"


def _records(
    bundle: Bundle,
    stored: list[Record],
    fresh: dict[tuple[str, Key], Record],
    ignored: set[str],
    unchecked: set[tuple[str, str]],
) -> Iterator[str]:
    def figures(record: Record) -> dict[str, Any]:
        return {name: value for name, value in vars(record).items() if name not in ignored}

    sources = {
        (each.model, each.benchmark, metric): source
        for each in bundle.results.evaluations
        for source, _, metric in (name.partition(".") for name in each.beside)
    }
    names = Counter((record.model, Key.of(record)) for record in stored)
    for record in stored:
        name = model, key = record.model, Key.of(record)
        source = sources.get((model, *key[:2]))
        right = fresh.get((model, key._replace(benchmark=source)) if source else name)
        if names[name] > 1:
            yield f"{model}, {key}: it is there {names[name]} times."
        elif right:
            if source:  # It is only shown beside this benchmark's own figures.
                borrowed = {"benchmark": key.benchmark, "in_tavoss": False, "comparable": False}
                right = right.model_copy(update=borrowed)
            if changed := list(differences(figures(record), figures(right))):
                yield f"{model}, {key}: {'; '.join(changed[:3])}."
        elif record.value is not None and (
            record.in_tavoss or not (key.benchmark == INTRINSIC or (model, source) in unchecked)
        ):
            yield f"{model}, {key}: it has a value, but no verdicts."
    for model, key in fresh:
        if (model, key) not in names and (model, *key[:2]) not in sources:
            yield f"{model}, {key}: it is missing."
