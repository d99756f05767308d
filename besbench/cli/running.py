"""The commands that call models: run, rescore and doctor."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from besbench.cli import flags
from besbench.cli.loaded_plugins import installed, warn
from besbench.errors import InputError
from besbench.redaction import redact

if TYPE_CHECKING:
    from besbench.engine.settings import Settings

_OWN_MODEL = """\
To assess your own model, name it:
  besbench run --suite security --model openai/NAME@http://localhost:8000/v1
  besbench run --suite security --model ollama_chat/llama3.1 --judge openai/gpt-4o"""
_STYLES = {"ok": "green", "note": "yellow", "failed": "bold red"}


@flags.command("run", flags.EVERY_SETTING)
@click.option("--dry-run", is_flag=True, help="Count calls, tokens and cost, and call nothing.")
@flags.details
@flags.junit
@flags.markdown
def run(
    dry_run: bool, details: bool, junit: Path | None, markdown: Path | None, **given: Any
) -> None:
    """Run benchmarks. With no --model, this is a trial on a small open model.

    \b
    A SPEC is one of:
      openai/NAME@http://host:port/v1   an OpenAI-compatible server
      hf/ORG/NAME or hf/FOLDER          a Hugging Face model, run here
      replay/FILE                       saved replies
      python/FILE.py:FUNCTION           your own function
      PROVIDER/NAME                     a plugin's, or anything that litellm knows
      NAME                              a target in besbench.toml

    With a --policy and no --suite or --benchmark, it runs what the policy needs. The same command
    again resumes the run.
    """
    from besbench.cli.output import AnswerFiles, drive, print_summary
    from besbench.models.local.in_process import INSTALL_LINE, is_installed
    from besbench.workflows import run as workflow

    settings = flags.settings_of(given, file="all")
    if (junit or markdown) and not settings.policy:
        raise InputError("--junit and --markdown belong to a check; add --policy.")
    answers = AnswerFiles(junit, markdown, settings.out)
    if dry_run:
        return _dry_run(settings)
    answers.void(
        settings.policy or "", settings.out, [redact(m) for m in settings.models if "::" not in m]
    )
    installed().select(settings.suites, settings.benchmarks)
    if settings.trial and not is_installed():
        raise InputError(
            "The trial runs a small model here, which needs the local extra. In the checkout:\n"
            f"  {INSTALL_LINE}\n{_OWN_MODEL}"
        )
    finished = drive(lambda registry, progress: workflow.run(settings, registry, progress))
    if finished.exit_status != InputError.exit_status:  # Otherwise a notice has said why.
        print_summary(finished, details)
        answers.give(finished.assessment)
    if settings.trial:
        click.echo(f"\nThis was a trial, on a small model and a small sample.\n{_OWN_MODEL}")
    raise SystemExit(finished.exit_status)


def _dry_run(settings: Settings) -> None:
    from rich.console import Console

    from besbench.cli.output import drive
    from besbench.engine.room import REASONING_ROOM
    from besbench.report.tables import new_table, plain
    from besbench.results.format import dollars
    from besbench.workflows.estimate import estimate

    estimates, lacks = drive(lambda registry, shown: estimate(settings, registry, shown.notify))
    table = new_table("Model", right=["Calls", "Tokens in", "Tokens out", "Cost"])
    for each in estimates:
        counts = [f"{n:,}" for n in (each.calls, each.input_tokens, each.output_tokens)]
        table.add_row(
            plain(each.model), *counts, "unknown" if each.cost is None else dollars(each.cost)
        )
        if each.reasoning_tokens:
            cost = None if each.cost is None else each.cost + (each.reasoning_cost or 0)
            counts[2] = f"{each.output_tokens + each.reasoning_tokens:,}"
            table.add_row("  if it reasons", *counts, "unknown" if cost is None else dollars(cost))
    console = Console()
    console.print(table)
    console.print(
        "\nNothing was called. Saved replies and retries are left out. The figures suppose that "
        "no reply is a refusal and that each reaches its token cap, at four characters a token."
        + f" A model that reasons may use {REASONING_ROOM:,} more tokens a call, and few use all."
        * any(each.reasoning_tokens for each in estimates),
        highlight=False,
    )
    raise SystemExit(3 if lacks else 0)


@flags.command("rescore", f"{flags.JUDGING} {flags.CALLING} {flags.CONFIG} profile aggregator")
@click.argument("folder", metavar="DIR", type=flags.PATH)
@flags.details
def rescore(folder: Path, details: bool, **given: Any) -> None:
    """Judge a run's saved replies again. The tested model is never called.

    Judges stay as they were, except those that you name.
    """
    from besbench.cli.output import drive, print_summary
    from besbench.workflows.rescore import rescore

    settings = flags.settings_of(given, file="targets")
    finished = drive(lambda registry, progress: rescore(folder, settings, registry, progress))
    print_summary(finished, details)
    raise SystemExit(finished.exit_status)


@flags.command("doctor", f"models judge suites benchmarks trust_model_files {flags.CONFIG}")
@click.option(
    "--timeout", type=float, metavar="S", help="Wait this long for each answer.  [default: 60]"
)
@flags.as_json
def doctor(as_json: bool, **given: Any) -> None:
    """Check endpoints, keys, data, plugins and the sandbox.

    Each endpoint gets one call of a few tokens. No data or weights are downloaded, and no key is
    shown. The exit status is 3 if a check failed. A note is about something that you may not need.
    """
    import asyncio

    from rich.console import Console

    from besbench.cli.output import print_json
    from besbench.report.tables import new_table, plain
    from besbench.workflows.doctor import examine

    settings = flags.settings_of(given, file="all")
    if "timeout" not in settings.model_fields_set:
        settings = settings.model_copy(update={"timeout": 60})
    findings = asyncio.run(examine(settings, installed(), warn))
    failures = sum(finding.status == "failed" for finding in findings)

    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        table, last = new_table("Check", "Of", "Status", "Detail"), None
        for check, subject, status, detail in findings:
            title = plain("" if check == last else check, "bold")
            table.add_row(title, plain(subject), plain(status, _STYLES[status]), plain(detail))
            last = check
        Console().print(table)
        click.echo(f"\n{failures or 'None'} of {len(findings)} checks failed.")
    raise SystemExit(3 if failures else 0)
