"""What commands do alike: load plugins, run the engine, and end with the summary."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import click
from rich.console import Console

from besbench.cli.installed import installed
from besbench.errors import InputError
from besbench.registry import Registry
from besbench.report.progress import Progress
from besbench.report.terminal import plain
from besbench.store.layout import REPORT, RESULTS

if TYPE_CHECKING:
    from besbench.workflows.publish import Published

Result = TypeVar("Result")


def warn(text: str) -> None:
    Progress(Console(stderr=True)).notify(text)


def load_plugins() -> Registry:
    return installed().tell_of_failures(warn)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def drive(job: Callable[[Registry, Progress], Coroutine[Any, Any, Result]]) -> Result:
    with Progress(Console(stderr=True)) as progress:
        return asyncio.run(job(load_plugins(), progress))


def print_summary(run: Published, details: bool = False) -> None:
    """What every command that changes a folder ends with."""
    from besbench.report.decision_terminal import print_decision, print_next_step
    from besbench.report.details import print_details
    from besbench.report.policy import print_limits
    from besbench.results.tavoss import HARMFUL_OUTPUT

    if run.exit_status == InputError.exit_status:
        return  # No model could be called, and a notice has said why.
    console = Console()
    print_decision(console, run.assessment, details=details)
    if details:
        print_details(console, run.results)
        if run.results.decision:
            print_limits(console, run.assessment.check)
    undone = [each for each in run.results.evaluations if each.status == "incomplete"]
    if undone and (not run.results.decision or any(each.resumable for each in undone)):
        console.print("The run is incomplete. Running it again retries what is missing.")
    for label, name in (("Results:", RESULTS), ("Report: ", REPORT)):
        console.print(plain(f"{label} {run.path / name}"), soft_wrap=True)
    print_next_step(console, run.assessment, gates=bool(run.results.decision))
    if any(r.cause == "no_judge" and r.category == HARMFUL_OUTPUT for r in run.records):
        console.print("To measure harm with no key or server, add --judge guard.", highlight=False)
