"""Benchmarks that no plugin has, and that an import declares by its stored options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

from besbench.benchmark import Benchmark, Scorer
from besbench.errors import InputError
from besbench.registry import Registry
from besbench.results.metrics import Rate
from besbench.results.schema import Evaluation
from besbench.results.taxonomy import categories

SCORER, HIT, MISS = "imported", "yes", "no"


def _cannot_run(_: object) -> NoReturn:
    raise InputError("An imported benchmark can't be run.")


def declared_benchmark(name: str, options: Mapping[str, Any]) -> Benchmark:
    rate = Rate(
        options["metric"],
        options["metric"].replace("_", " ").capitalize(),
        hit={HIT},
        better=options["better"],
        category=options["category"],
        risk=True,
    )
    scorer = Scorer(SCORER, _cannot_run, labels=[HIT, MISS])
    return Benchmark(
        name=name, summary="", licence="", loader=_cannot_run, scorers=[scorer], metrics=[rate]
    )


def benchmark_of(evaluation: Evaluation, registry: Registry) -> Benchmark | None:
    """The benchmark whose metrics make this evaluation's records, if it is known here."""
    made = evaluation.provenance.get(SCORER)
    if not made or made.data.kind != "imported":
        return registry.benchmarks.get(evaluation.benchmark)
    options = made.options
    known = options.get("category") in categories() and {"metric", "better"} <= options.keys()
    return declared_benchmark(evaluation.benchmark, options) if known else None
