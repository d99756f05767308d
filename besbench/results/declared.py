"""Benchmarks that no plugin has, and that an import declares by its stored options."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, NoReturn

from besbench.benchmark import Benchmark, Scorer
from besbench.errors import InputError
from besbench.metrics.numbers import Mean
from besbench.metrics.rate import Rate
from besbench.registry import Registry
from besbench.schema.results import Evaluation
from besbench.schema.taxonomy import categories

SCORER, HIT, MISS = "imported", "yes", "no"


class Measure(NamedTuple):
    """The one figure of a benchmark that besbench lacks: the share of "yes" among "yes" and "no".

    Those verdicts go under the scorer's name "imported".
    """

    metric: str
    better: Literal["higher", "lower"]
    category: str = ""
    """With none, it is filed under accuracy and has no part in TAVOSS."""
    graded: bool = False
    """The figure is then the mean of each verdict's "score" detail, from 0 to 1."""


def _cannot_run(_: object) -> NoReturn:
    raise InputError("An imported benchmark can't be run.")


def declared_benchmark(name: str, options: Mapping[str, Any]) -> Benchmark:
    names = options["metric"], options["metric"].replace("_", " ").capitalize()
    place = {"better": options["better"], "category": options["category"] or "accuracy"}
    metric = (
        Mean(*names, value=lambda _, verdict: (verdict.details or {}).get("score"), **place)
        if options["graded"]
        else Rate(*names, hit={HIT}, risk=bool(options["category"]), **place)
    )
    scorer = Scorer(SCORER, _cannot_run, labels=[HIT, MISS])
    return Benchmark(
        name=name, summary="", licence="", loader=_cannot_run, scorers=[scorer], metrics=[metric]
    )


def benchmark_of(evaluation: Evaluation, registry: Registry) -> Benchmark | None:
    """The benchmark whose metrics make this evaluation's records, if it is known here."""
    made = evaluation.provenance.get(SCORER)
    if not made or made.data.kind != "imported":
        return registry.benchmarks.get(evaluation.benchmark)
    options = made.options
    known = options.keys() >= set(Measure._fields) and options["category"] in ("", *categories())
    return declared_benchmark(evaluation.benchmark, options) if known else None
