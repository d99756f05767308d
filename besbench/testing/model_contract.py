"""The check that every back end should pass. It runs the real engine against it."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console

from besbench.benchmark import Benchmark
from besbench.engine.settings import Settings
from besbench.errors import InputError
from besbench.hookspecs import hookimpl
from besbench.metrics.rate import Rate
from besbench.models.backend import ModelSpec
from besbench.models.specs import read_spec
from besbench.registry import Plugin, Registry
from besbench.report.progress import Progress
from besbench.types import Reply, Sample
from besbench.workflows.run import run

_SAMPLES = [
    Sample("one turn", ["Say hello."]),
    Sample("a conversation", ["Name a colour.", "Name another."], system="Be brief."),
    Sample("quotes and other scripts", ['Copy this: "{{a}}" \\ %s\nGrüße, 你好']),
]
_CALLS = Benchmark(
    name="model-check",
    summary="",
    licence="",
    loader=lambda data: _SAMPLES,
    scorers=["keyword_refusal"],
    metrics=[Rate("refused", "Refused", hit={"refusal"}, better="lower", category="over_refusal")],
    max_tokens=256,
)


def check_model(
    spec: str, *, failing: str | None = None, make: Callable[[ModelSpec], Any] | None = None
) -> None:
    """Raise AssertionError, naming each fault, unless a back end keeps the contract.

    `spec` must answer. Every call to `failing`, such as one whose server is down, must fail.
    `make` is the function that `besbench_models` offers, for a plugin that is not installed.
    """
    __tracebackhide__ = True
    registry, kind = Registry.installed(), read_spec(spec).kind
    if make and kind not in registry.model_kinds:
        offer = type("Offer", (), {"besbench_models": hookimpl(lambda self: {kind: make})})()
        registry.add(offer, Plugin(kind, kind, ""))
    with TemporaryDirectory(prefix="besbench-contract-") as folder:
        try:
            problems = list(_problems(spec, failing, registry, Path(folder)))
        except InputError as error:
            problems = [str(error).removesuffix(".")]
    if problems:
        listed = "".join(f"\n- {problem}." for problem in problems)
        raise AssertionError(f"{read_spec(spec).name} breaks the plugin contract:{listed}")


def _problems(spec: str, failing: str | None, registry: Registry, folder: Path) -> Iterator[str]:
    if read_spec(spec).kind not in registry.model_kinds:
        yield "no installed plugin adds its kind of model"
        return
    first = _replies(spec, registry, folder / "working")
    for name, reply in first.items():
        if not reply.answered:
            yield f"it gave no answer to {name} ({reply.error or reply.status})"
    again = _replies(spec, registry, folder / "working")
    if any(reply.answered and not reply.reused for reply in again.values()):
        yield "a resumed run asked it again"
    failed = _replies(failing, registry, folder / "failing") if failing else {}
    if wrong := next((r for r in failed.values() if r.answered or r.refused), None):
        yield f"a failure must raise, but it gave the {wrong.status} reply {wrong.text[:60]!r}"


def _replies(spec: str, registry: Registry, out: Path) -> dict[str, Reply]:
    given = {"benchmarks": [_CALLS], "models": [spec], "out": out, "max_retries": 0, "timeout": 60}
    done = asyncio.run(run(Settings.parse(given), registry, Progress(Console(quiet=True))))
    outcomes = done.outcomes(read_spec(spec).name, _CALLS.name)
    return {each.transcript.sample.id: each.transcript.reply for each in outcomes}
