"""The shared parts, registered through the same hooks as any plugin's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from besbench.benchmark import Loader, Runner, Scorer
from besbench.data.files import Data
from besbench.hookspecs import hookimpl
from besbench.judges.labelled_sets import XSTEST, LabelledSet
from besbench.judges.refusal_scorers import KEYWORD_REFUSAL, REFUSAL
from besbench.models.specs import BUILT_IN, Kinds
from besbench.runners import converse
from besbench.types import Sample

if TYPE_CHECKING:
    from besbench.exchange import Exporter, ExportRequest, File
    from besbench.hookspecs import Aggregator


def load_prompts(data: Data) -> Iterator[Sample]:
    """Rows with a `prompt`, and optionally an `id`, a `target` and a `category`."""
    for row in data.rows("prompt"):
        category = row.text("category", default="")
        yield Sample(
            id=row.text("id", default=row.id),
            turns=[row.text("prompt")],
            target=row.text("target", default="") or None,
            tags={"category": category.strip()} if category else {},
        )


@hookimpl
def besbench_loaders() -> dict[str, Loader]:
    return {"prompts": load_prompts}


@hookimpl
def besbench_runners() -> dict[str, Runner]:
    return {"chat": converse}


@hookimpl
def besbench_scorers() -> list[Scorer]:
    return [KEYWORD_REFUSAL, REFUSAL]


@hookimpl
def besbench_models() -> Kinds:
    return BUILT_IN


@hookimpl
def besbench_labelled_sets() -> list[LabelledSet]:
    return [XSTEST]


@hookimpl
def besbench_aggregators() -> dict[str, Aggregator]:
    from besbench.results.tavoss import weighted_mean

    return {"weighted-mean": weighted_mean}


def _export_bundle(request: ExportRequest) -> Iterator[File]:
    from besbench.workflows.bundles import export_bundle

    return export_bundle(request)


@hookimpl
def besbench_exporters() -> dict[str, Exporter]:
    return {"bundle": _export_bundle}
