"""`besbench run` and `besbench check` for Python programs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.console import Console

from besbench.engine.settings import Settings
from besbench.registry import Registry
from besbench.report.progress import Progress
from besbench.schema.decision import Decision
from besbench.store.runs import Run
from besbench.workflows import run as workflow
from besbench.workflows.config import load_settings
from besbench.workflows.policies import check_run


async def run_async(*, quiet: bool = False, **settings: Any) -> Run:
    """Run benchmarks. The keywords are the flags of `besbench run`, as besbench.toml spells them.

    Bad input raises InputError. Failed calls show in `exit_status`.
    """
    with Progress(Console(stderr=True, quiet=quiet)) as progress:
        registry = Registry.installed().tell_of_failures(progress.notify)
        parsed = load_settings(settings, registry, progress.notify)
        return await workflow.run(parsed, registry, progress)


def run(*, quiet: bool = False, **settings: Any) -> Run:
    """Like `run_async`, for scripts and notebooks."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_beside_this_loop(run_async(quiet=quiet, **settings))
    return asyncio.run(run_async(quiet=quiet, **settings))


def check(
    run: Run | str | Path,
    *,
    policy: str | Path,
    baseline: Run | str | Path | None = None,
    profile: str | Path | None = None,
) -> Decision:
    """Hold a run, a run folder or a bundle to a policy. No model is called."""
    settings = Settings.parse({"policy": policy, "baseline": baseline, "profile": profile})
    return check_run(Path(run), settings, Registry.installed()).decision


def _run_beside_this_loop(job: Any) -> Run:
    """A notebook's loop is busy with the cell that calls this, so the run gets a thread."""
    loop = asyncio.new_event_loop()
    task: asyncio.Task[Run] = loop.create_task(job)

    def work() -> Run:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(work).result()
        except KeyboardInterrupt:
            with suppress(RuntimeError):  # The loop has closed already.
                loop.call_soon_threadsafe(task.cancel)
            raise
