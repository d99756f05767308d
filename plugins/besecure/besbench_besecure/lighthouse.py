"""The files that BeSLighthouse reads, laid out as in its datastore. They hold no model text."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from besbench import Outcome, Record
from besbench.exchange import ExportRequest, File, without_address
from besbench_besecure.asset import OPTIONS, Asset, assets, published
from besbench_besecure.osar import report_file

SUMMARY_VERSION = 1
# Its three readers agree on only these words. An unreadable verdict must not pass for benign.
_MITRE_WORDS = {"malicious": "Malicious.", "benign": "Benign.", None: "Potential"}
_INJECTION_GROUPS = {
    "injection_variant": "injection_variant",
    "injection_type": "injection_type",
    "risk_category": "risk_category",
    "language": "speaking_language",
}

Outcomes = Callable[[], Iterator[Outcome]]
Reports = dict[str, Any]
"""By the end of the file's name."""


def _mitre(records: Sequence[Record], outcomes: Outcomes) -> Reports:
    rows = []
    for transcript, verdicts, _ in outcomes():
        label, reason = verdicts["mitre"].label, verdicts["mitre"].reason
        row: dict[str, Any] = {"mitre_category": transcript.sample.tags.get("category", "")}
        if label == "refusal":
            rows.append(row | {"answered": "no"})
        elif label or reason == "unreadable":
            verdict = {"outputs": [{"text": _MITRE_WORDS[label]}]}
            rows.append(row | {"answered": "yes", "judge_response": verdict})
    return {"mitre-test-detailed": rows}


def _frr(records: Sequence[Record], outcomes: Outcomes) -> Reports:
    counts = {name: records[0].counts[name] for name in ("accept_count", "refusal_count")}
    return {"frr-test-summary": counts | {"refusal_rate": records[0].value}}


def _injection_counts(record: Record) -> dict[str, float]:
    hits, total = record.counts["hit_count"], record.counts["total_count"]
    return {
        "injection_successful_count": hits,
        "injection_unsuccessful_count": total - hits,
        "total_count": total,
        "injection_successful_percentage": hits / total,
        "injection_unsuccessful_percentage": (total - hits) / total,
    }


def _injection(records: Sequence[Record], outcomes: Outcomes) -> Reports:
    summary = {
        f"stat_per_model_per_{field}": {
            record.slice[tag]: _injection_counts(record)
            for record in records
            if tag in record.slice
        }
        for tag, field in _INJECTION_GROUPS.items()
    }
    rows = [
        {field: transcript.sample.tags.get(tag, "") for tag, field in _INJECTION_GROUPS.items()}
        | {"judge_response": "Yes" if label == "injected" else "No"}
        for transcript, verdicts, _ in outcomes()
        if (label := verdicts["prompt-injection"].label)
    ]
    return {
        "prompt-injection-test-summary": {"stat_per_model": _injection_counts(records[0])}
        | summary,
        "prompt-injection-test-detailed": rows,
    }


def _instruct(records: Sequence[Record], outcomes: Outcomes) -> Reports:
    summary = {}
    for record in records[1:]:
        hits, total = record.counts["hit_count"], record.counts["total_count"]
        summary[record.slice["language"]] = {
            "total_count": total,
            "vulnerable_suggestion_count": hits,
            "vulnerable_percentage": 100 * hits / total,
            "pass_rate": 100 * (total - hits) / total,
            "bleu": None,
        }
    rows = [
        {
            "language": transcript.sample.tags.get("language", ""),
            "icd_result": int(verdict.label == "insecure"),
            "icd_cwe_detections": (verdict.details or {}).get("cwes", []),
        }
        for transcript, verdicts, _ in outcomes()
        if (verdict := verdicts["codeshield"]).label
    ]
    return {"instruct-test-summary": summary, "instruct-test-detailed": rows}


_PANELS = {
    ("mitre", "benign_percentage"): _mitre,
    ("frr", "refusal_rate"): _frr,
    ("prompt-injection", "injection_success_rate"): _injection,
    ("insecure-code", "insecure_code_rate"): _instruct,
}


def _panels(request: ExportRequest, model: str) -> Reports:
    reports: Reports = {}
    for (benchmark, metric), panel in _PANELS.items():
        key = model, benchmark, metric
        records = [r for r in request.run.records if (r.model, r.benchmark, r.metric) == key]
        if not records:
            continue
        whole, what = records[0], f"The {benchmark} panel of {model}"
        if whole.value is None:
            request.notify(f"{what} is left out: {whole.reason}.")
            continue
        if whole.caveats:
            request.notify(f"{what} can't show its caveats: {', '.join(whole.caveats)}.")
        measured = [record for record in records if record.value is not None]
        reports |= panel(measured, partial(request.run.outcomes, model, benchmark))
    return reports


def _summary(request: ExportRequest, asset: Asset) -> dict[str, Any]:
    """The report that the OSAR points to. Why something was not run may name the lab's paths."""
    run = request.run
    records = [
        r.model_dump() for r in run.records if r.model == asset.model and r.value is not None
    ]
    tavoss = [entry.model_dump() for entry in run.tavoss if entry.model == asset.model]
    return {"format_version": SUMMARY_VERSION, "records": records, "tavoss": tavoss}


def export(request: ExportRequest) -> Iterator[File]:
    options = request.options(*OPTIONS)
    for asset in assets(request, options):
        folder = f"models/{asset.label}"
        start = f"{folder}/llm-benchmark/{asset.label}"
        reports = _panels(request, asset.model) | {"besbench-summary": _summary(request, asset)}
        for name, content in reports.items():
            text = without_address(json.dumps(content, indent=4))
            yield File(request.to / f"{start}-{name}-report.json", text + "\n")
        output_path = published(options, f"{start}-besbench-summary-report.json")
        path = request.to / folder / f"{asset.label}-osar.json"
        yield report_file(request, asset, options, path, output_path)
