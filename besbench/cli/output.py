"""What commands do alike: load plugins, run the engine, and end with the summary."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from rich.console import Console

from besbench.cli.loaded_plugins import load_plugins
from besbench.errors import InputError
from besbench.registry import Registry
from besbench.report.progress import Progress

if TYPE_CHECKING:
    from besbench.analysis.assessment import Assessment
    from besbench.schema.decision import Check
    from besbench.workflows.publish import AssessedRun

Result = TypeVar("Result")


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def drive(job: Callable[[Registry, Progress], Coroutine[Any, Any, Result]]) -> Result:
    with Progress(Console(stderr=True)) as progress:
        return asyncio.run(job(load_plugins(), progress))


def print_summary(run: AssessedRun, details: bool = False) -> None:
    """What every command that changes a folder ends with."""
    from besbench.report.terminal import print_assessment

    print_assessment(run.assessment, "run", details)


def writer(path: Path, out: Path | None = None) -> Callable[[str], None]:
    """Refuses at once a file that can't be written, or that belongs to a run."""
    from besbench.exchange import check_output

    check_output(path, out)
    try:
        nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
        is_usable = nearest.is_dir() != (nearest == path) and os.access(nearest, os.W_OK)
    except OSError:
        is_usable = False
    if not is_usable:
        raise InputError(f"{path} can't be written: name a file in a folder that you may write to.")
    if path.suffix == ".toml":
        raise InputError(f"{path} is named like one of besbench's own files; choose another name.")

    def write(text: str) -> None:
        check_output(path)  # A run may have made its folder there meanwhile.
        try:  # In place, since it may be a pipe or a file that a CI system has open.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"{path} can't be written: {error.strerror}.") from None

    return write


class AnswerFiles:
    """Where a policy's answer goes, besides the terminal."""

    def __init__(self, junit: Path | None, markdown: Path | None, out: Path | None = None) -> None:
        if junit and markdown and junit.resolve() == markdown.resolve():
            raise InputError("--junit and --markdown name the same file.")
        self._junit = junit
        self._files = {path: writer(path, out) for path in (junit, markdown) if path}

    def _write(self, path: Path, check: Check, assessment: Assessment | None = None) -> None:
        from besbench.report.junit import junit_xml
        from besbench.report.markdown import check_markdown

        is_junit = path == self._junit
        self._files[path](junit_xml(check) if is_junit else check_markdown(check, assessment))

    def void(self, policy: str, run: Path | None, models: Sequence[str] = ()) -> None:
        """Overwrite earlier answers, so that a command that is stopped leaves no pass behind."""
        from besbench.analysis.gate import unfinished

        for path in self._files:
            if path.is_file() and path.stat().st_size:
                self._write(path, unfinished(policy, str(run or ""), models))

    def give(self, assessment: Assessment) -> None:
        for path in self._files:
            self._write(path, assessment.check, assessment)
