"""Runs the chosen aggregator, and holds it to the rules that apply to any."""

from collections.abc import Sequence

from besbench.errors import describe
from besbench.registry import Registry
from besbench.results.schema import Record, Tavoss
from besbench.results.taxonomy import load_profile


def aggregate(
    model: str, records: Sequence[Record], registry: Registry, aggregator: str, trial: bool
) -> Tavoss:
    profile = load_profile("general")
    own = [record for record in records if record.model == model]
    try:
        entry = Tavoss.model_validate(registry.find("aggregator", aggregator)(own, profile))
    except Exception as error:  # The records are worth saving whatever the plugin does.
        note = f"The aggregator '{aggregator}' failed: {describe(error)}"
        entry = Tavoss(risk=None, band=None, coverage=0, notes=[note])
    band, notes = entry.band, entry.notes
    used = [record for record in own if record.in_tavoss and record.value is not None]
    if trial:
        band, notes = None, ["A trial gets no band.", *notes]
    elif any(record.provenance and record.provenance.data.kind == "starter" for record in used):
        notes = [*notes, "It rests on starter items."]
    names = {"model": model, "profile": profile.name, "aggregator": aggregator}
    return entry.model_copy(update={**names, "band": band, "notes": notes})
