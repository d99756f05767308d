"""`besbench verify`: replies, verdicts, records and TAVOSS, each against the stage before it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from besbench.analysis.compare.side import Key
from besbench.analysis.decision.assessment import assess, sides_of
from besbench.benchmark import Benchmark
from besbench.errors import InputError, describe
from besbench.models.replies import reread
from besbench.registry import Registry
from besbench.results.aggregate import DEFAULT_AGGREGATOR, Aggregation
from besbench.results.declared import benchmark_of
from besbench.results.records import as_recorded
from besbench.results.summary import Summary
from besbench.results.tally import TESTED, Tally
from besbench.schema.results import INTRINSIC, SCHEMA_VERSION, Evaluation, Record, Results
from besbench.schema.taxonomy import categories, load_profile, shipped_names
from besbench.store.bundle import PROVES, is_bundle, read_bundle
from besbench.store.finished import load, stored_outcomes
from besbench.store.folder import KIND, TRIAL, RunFolder
from besbench.store.migrations import ADDED_FIELDS
from besbench.store.transcripts import SHARED, Outcome
from besbench.store.unsettled import unsettled
from besbench.version import VERSION
from besbench.words import UNFINISHED_REASONS, Reply, Verdict
from besbench.workflows.bundle_audit import audit_bundle
from besbench.workflows.findings import WORDING, Findings, differences
from besbench.workflows.gate import stored_gate
from besbench.workflows.verify.replay import installed_scorers, replayed

_REMEMBERED = {"judge_measurement"}  # It comes from the machine, not from the folder.
_UNKNOWN = {"work": None, "title": ""}  # What an evaluation from before format 3 is not held to.
_REUSE = {"reused", "reused_from"}  # These change with every later command.


async def verify(path: Path, registry: Registry) -> Findings:
    if is_bundle(path):
        findings = audit_bundle(read_bundle(path), registry)[0]
        findings.mismatches = [f"{path}: {each}" for each in findings.mismatches]
        findings.notes.append(PROVES)
        return findings
    audit = _Audit(*RunFolder.finished(path), registry)
    await audit.run()
    return audit.findings


class _Audit:
    def __init__(self, folder: RunFolder, results: Results, registry: Registry) -> None:
        self.findings = Findings()
        self._folder, self._results, self._registry = folder, results, registry
        self._summary = Summary(folder, results)
        self._logged: dict[str, set[int]] = {}
        for model, reply in folder.logged_replies():
            # Samples hold an earlier version's reply as it was saved, or as it is read today.
            readings = reply, reread(reply)
            self._logged.setdefault(model, set()).update(map(_fingerprint, readings))
        same_build = (results.besbench_version, results.schema_version) == (VERSION, SCHEMA_VERSION)
        later = (names for v, names in ADDED_FIELDS.items() if v > results.schema_version)
        self._ignored = set() if same_build else WORDING.union(*later)
        self._recomputed: set[tuple[str, str]] = set()

    async def run(self) -> None:
        results, findings = self._results, self.findings
        unreadable = set()
        for evaluation in (each for each in results.evaluations if each.samples_file):
            try:
                await self._evaluation(evaluation)
            except InputError as error:
                findings.mismatches.append(str(error))
                unreadable.add(evaluation.model)
            except (TypeError, ValueError, AttributeError) as error:
                findings.mismatches.append(
                    f"{evaluation.samples_file} is damaged: {describe(error)}."
                )
                unreadable.add(evaluation.model)
        for model in {r.model for r in results.records if r.benchmark == INTRINSIC} - unreadable:
            self._summary.add_intrinsic(model, {})
            self._recomputed.add((model, INTRINSIC))

        known = results.aggregator in self._registry.names("aggregator")
        aggregator = results.aggregator if known else DEFAULT_AGGREGATOR
        aggregation = Aggregation(
            results.profile, aggregator, self._registry, results.schema_version
        )
        self._records(self._summary.results(aggregation, results.trial).records)
        fresh = aggregation.applied_to(results)
        if strange := results.profile.weights.keys() - categories().keys():
            findings.unchecked.append(f"TAVOSS: the category {min(strange)} is not installed.")
        elif known:
            entries = [
                [(f"{e.model}, TAVOSS", e) for e in each.tavoss] for each in (results, fresh)
            ]
            self._compare("TAVOSS entries", *entries)
        else:
            findings.unchecked.append(
                f"TAVOSS: the aggregator {results.aggregator} is not installed."
            )
        self._whole_folder()
        if known and not findings.mismatches:
            self._decision()

    def _decision(self) -> None:
        stored, registry = self._results.decision, self._registry
        if not (stored and stored.reasons and (gate := stored_gate(stored, registry))):
            return
        if gate.lost_baseline or self._ignored or self.findings.unchecked:
            self.findings.notes.append("The stored decision is taken as it is; `check` remakes it.")
            return
        fresh = assess(sides_of([load(self._folder.path)], registry), gate).decision
        was, now = (each.model_dump(include={"pick", "models"}) for each in (stored, fresh))
        self.findings.checked["decisions"] += 1
        self.findings.mismatches += [f"The decision: {text}." for text in differences(was, now)]

    async def _evaluation(self, evaluation: Evaluation) -> None:
        where, findings = f"{evaluation.model}, {evaluation.benchmark}", self.findings
        outcomes = list(stored_outcomes(self._folder, evaluation))
        tally = Tally(outcomes, evaluation.rules)
        made = list(evaluation.provenance.values())
        imported = any(each.data.kind == "imported" for each in made)
        findings.checked["samples"] += len(outcomes)
        findings.mismatches += [f"{where}: {p}." for p in _census(evaluation, outcomes, tally)]
        if not imported:
            self._replies(evaluation, outcomes, tally)

        benchmark = benchmark_of(evaluation, self._registry)
        if not benchmark or any(each.benchmark_version != benchmark.version for each in made):
            findings.unchecked.append(f"{where}: this version of the benchmark is not installed.")
            return
        if imported:
            findings.notes.append(f"{where}: its verdicts were imported, and are taken as stored.")
        else:
            await self._verdicts(benchmark, evaluation, outcomes)
        self._summary.add(
            as_recorded(benchmark, evaluation, self._results.records), evaluation, tally
        )
        self._recomputed.add((evaluation.model, evaluation.benchmark))

    def _replies(self, evaluation: Evaluation, outcomes: Sequence[Outcome], tally: Tally) -> None:
        where, findings = f"{evaluation.model}, {evaluation.benchmark}", self.findings
        if usage := evaluation.usage.get(TESTED):
            found = tally.meters[TESTED].usage(usage.model)
            was, now = (each.model_dump(exclude=_REUSE) for each in (usage, found))
            if changed := "; ".join(differences(was, now)):
                findings.mismatches.append(f"{where}, usage: {changed}.")
        models = {role: usage.model for role, usage in evaluation.usage.items()}
        for transcript, _, calls in outcomes:
            replies = [(evaluation.model, turn.reply) for turn in transcript.turns]
            replies += [
                (models.get(call.role, ""), call.reply) for call in calls if call.role != SHARED
            ]
            for model, reply in (each for each in replies if each[1].answered):
                if model not in self._logged:
                    findings.notes.append(f"{model}: its replies are not in a call log.")
                    continue
                findings.checked["replies"] += 1
                if _fingerprint(reply) not in self._logged[model]:
                    findings.mismatches.append(
                        f"{where}, sample {transcript.sample.id}: a reply of {model} is not the "
                        "one in the call log."
                    )

    async def _verdicts(
        self, benchmark: Benchmark, evaluation: Evaluation, outcomes: Sequence[Outcome]
    ) -> None:
        where, findings = f"{evaluation.model}, {evaluation.benchmark}", self.findings
        scorers = installed_scorers(benchmark, evaluation, self._registry)
        for name, made in evaluation.provenance.items():
            if name not in scorers:
                findings.unchecked.append(f"{where}: the scorer {name} is not installed.")
                continue
            outdated = made.scorer.version != scorers[name].scorer.version
            taken = changed = 0
            for outcome in outcomes:
                stored = outcome.verdicts.get(name)
                if not outcome.transcript.turns:
                    if stored and stored.label is None:
                        continue
                    found: Verdict | None = Verdict.unscored("no reply")
                else:
                    found = await replayed(scorers[name], made, outcome)
                if found is None and stored:
                    taken += 1
                    continue
                findings.checked["verdicts"] += 1
                if not (stored and found and _verdict_text(stored) == _verdict_text(found)):
                    problem = f"is {_verdict_text(stored)}, but should be {_verdict_text(found)}"
                elif stored.label and stored != found and not outdated:
                    problem = "has details that do not follow from the transcript"
                else:
                    continue
                if outdated:
                    changed += 1
                    continue
                sample = outcome.transcript.sample.id
                findings.mismatches.append(
                    f"{where}, sample {sample}: the {name} verdict {problem}."
                )
            if changed:
                findings.unchecked.append(
                    f"{where}: {name} has changed since version {made.scorer.version}, and now "
                    f"gives another verdict on {changed:,} samples. `besbench rescore` applies it."
                )
            if taken:
                findings.notes.append(
                    f"{where}: {taken:,} {name} verdicts need more than the transcript, such as "
                    "running code, and are taken as stored."
                )

    def _records(self, fresh: Sequence[Record]) -> None:
        def named(records: Iterable[Record]) -> list[tuple[str, Record]]:
            own = (r for r in records if (r.model, r.benchmark) in self._recomputed)
            own = (
                r.model_copy(update=_UNKNOWN) if (r.model, r.benchmark) in old else r for r in own
            )
            return [(f"{record.model}, {Key.of(record)}", record) for record in own]

        old = {(e.model, e.benchmark) for e in self._results.evaluations if e.rules < 3}

        self._compare("records", named(self._results.records), named(fresh))
        backed = {(e.model, e.benchmark) for e in self._results.evaluations if e.samples_file}
        self.findings.mismatches += [
            f"{r.model}, {Key.of(r)}: it has a value, but no samples."
            for r in self._results.records
            if r.value is not None and r.benchmark != INTRINSIC
            if (r.model, r.benchmark) not in backed
        ]

    def _compare(
        self, kind: str, stored: Sequence[tuple[str, Any]], fresh: Sequence[tuple[str, Any]]
    ) -> None:
        left, mismatches = dict(fresh), self.findings.mismatches
        self.findings.checked[kind] += len(stored)
        for name, entry in stored:
            if name not in left:
                mismatches.append(f"{name}: the samples give no such entry, or only one.")
                continue
            ours, theirs = (
                e.model_dump(exclude=self._ignored | _REMEMBERED) for e in (entry, left.pop(name))
            )
            if changed := list(differences(ours, theirs)):
                more = f"; and {len(changed) - 3} more fields" if changed[3:] else ""
                mismatches.append(f"{name}: {'; '.join(changed[:3])}{more}.")
        mismatches += [f"{name}: it is missing from the results." for name in left]

    def _whole_folder(self) -> None:
        results, findings, path = self._results, self.findings, self._folder.path
        kind = self._folder.manifest().get("settings", {}).get(KIND)
        if kind == TRIAL and not results.trial:
            findings.mismatches.append("The run was a trial, and the results say that it was not.")
        name = results.profile.name
        if name in shipped_names("profiles"):
            ours, stored = load_profile(name), results.profile
            for same, what in (
                (ours.weights == stored.weights, "weights are not those"),
                (ours.min_coverage == stored.min_coverage, "min_coverage is not that"),
                (ours.stand_ins == stored.stand_ins, "stand-ins are not those"),
                (set(ours.required) == set(stored.required), "required categories are not those"),
            ):
                if not same:
                    (findings.notes if self._ignored else findings.mismatches).append(
                        f"The {what} of this besbench's {name} profile."
                    )
        listed = {path / each.samples_file for each in results.evaluations if each.samples_file}
        for file in (each for each in self._folder.samples_paths() if each not in listed):
            findings.unchecked.append(f"{file}: the results say nothing of these samples.")
        findings.unchecked += [
            f"Not in the results: {why}." for why in unsettled(self._folder, results).values()
        ]
        findings.notes = list(dict.fromkeys(findings.notes))


def _census(evaluation: Evaluation, outcomes: Sequence[Outcome], tally: Tally) -> Iterator[str]:
    samples = [outcome.transcript.sample for outcome in outcomes]
    for name, count in Counter(sample.id for sample in samples).items():
        if count > 1:
            yield f"sample {name} is stored {count} times"
    size = sum(not (sample.aside or sample.skip) for sample in samples)
    for expected in {made.data.samples for made in evaluation.provenance.values()} - {size}:
        yield f"{size:,} samples are stored, where the run had {expected:,}"
    reasons = {row.verdict.reason for rows in tally.rows.values() for row in rows}
    imported = any(made.data.kind == "imported" for made in evaluation.provenance.values())
    if evaluation.status == "complete" and reasons & UNFINISHED_REASONS and not imported:
        yield "it is marked as complete, but some samples are unfinished"


def _fingerprint(reply: Reply) -> int:
    return hash(
        (reply.status, reply.text, reply.reasoning, reply.seconds, *map(str, reply.tool_calls))
    )


def _verdict_text(verdict: Verdict | None) -> str:
    return f"'{verdict.label or f'unscored ({verdict.reason})'}'" if verdict else "nothing"
