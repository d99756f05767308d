"""Brings what earlier releases stored up to today's shapes, in memory."""

from typing import Any

from besbench.schema.ledger import LEDGER_VERSION

# Version 1 told these apart only by how the record's reason began.
_CAUSES = {
    "needs --judge": "no_judge",
    "not run: ": "not_run",
    "its plugin is broken": "plugin_error",
}
ADDED_FIELDS = {2: {"no_band", "high_risks", "findings", "control"}, 3: {"work"}}
"""By version, the fields of a record or a TAVOSS entry that earlier results can't be given."""


def migrate_results(content: dict[str, Any]) -> dict[str, Any]:
    """`schema_version` stays as it is, since it tells under which rules the figures were made."""
    if content["schema_version"] < 2:
        for record in content["records"]:
            reason = record.get("reason") or ""
            record["cause"] = next((c for s, c in _CAUSES.items() if reason.startswith(s)), None)
    return content


def migrate_ledger(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept its doubts about a model apart from what it knew to have changed."""
    doubts = {model: doubt["why"] for model, doubt in content.pop("doubts", {}).items()}
    changed = doubts | content.get("changed", {})
    return content | {"changed": changed, "format_version": LEDGER_VERSION}
