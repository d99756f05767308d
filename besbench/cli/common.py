"""What commands do alike: load plugins, run the engine, and end with the summary."""

import asyncio
import gc
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from rich.console import Console

from besbench.engine.execution import Finished
from besbench.errors import InputError
from besbench.registry import Registry
from besbench.report.progress import Progress
from besbench.report.terminal import plain, print_results

Result = TypeVar("Result")


def warn(text: str) -> None:
    Progress(Console(stderr=True)).notify(text)


def load_plugins(notify: Callable[[str], None]) -> Registry:
    registry = Registry.installed()
    for name, why in registry.broken.items():
        notify(f"The plugin '{name}' failed to load, so its benchmarks are left out: {why}.")
    return registry


def drive(job: Callable[[Registry, Progress], Coroutine[Any, Any, Result]]) -> Result:
    with Progress(Console(stderr=True)) as progress, _rare_collections():
        return asyncio.run(job(load_plugins(progress.notify), progress))


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A run keeps many samples alive and makes few cycles, so looking for them is mostly waste."""
    before = gc.get_threshold()
    gc.set_threshold(50_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def print_summary(finished: Finished, details: bool) -> None:
    if finished.exit_status == InputError.exit_status:
        return  # No model could be called, and a notice has said why.
    console = Console()
    print_results(console, finished.results, details=details)
    console.print()
    console.print(plain(f"Results: {finished.folder.path / 'results.json'}"), soft_wrap=True)
    if any(each.status == "incomplete" for each in finished.results.evaluations):
        console.print("The run is incomplete. Running it again retries only what is missing.")
