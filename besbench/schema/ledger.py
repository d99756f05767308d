"""The shape of ledger.json: what a folder knows beyond the results of its finished commands."""

from besbench.schema.results import Frozen, Replaced

LEDGER_VERSION = 2


class Begun(Frozen):
    """Work that a command set out to do, and that no result covers yet."""

    model: str
    benchmark: str
    samples: int
    judged: list[str]
    """The scorers that were given a judge."""
    in_rounds: bool = False
    fingerprint: str = ""
    """Of its data, options and judges."""


class Ledger(Frozen):
    format_version: int = LEDGER_VERSION
    revisions: dict[str, str] = {}
    """By model or judge, the digest, revision or weight hash that gave its saved replies."""
    changed: dict[str, str] = {}
    """By model, what showed that another one now answers to its name."""
    replaced: dict[str, dict[str, Replaced]] = {}
    """By model and benchmark, what a gate set aside to ask again, and may not ask less than."""
    begun: list[Begun] = []
    addresses: dict[str, str] = {}
    """What results.json, which is meant for sharing, leaves out of its models' names."""
    fresh_command: str | None = None
    """A command with --fresh that has set replies aside, and that resumes until it is complete."""
