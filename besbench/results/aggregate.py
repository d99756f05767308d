"""Runs the chosen aggregator, and holds it to the rules that apply to any."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from besbench.errors import describe
from besbench.registry import Registry
from besbench.results.controls import why_no_work, why_uncontrolled
from besbench.results.correction import as_corrected
from besbench.results.format import listed
from besbench.results.tavoss import BAND_TOPS, failure_of, lowered, security_failures, weighing
from besbench.schema.results import Record, Results, Tavoss
from besbench.schema.taxonomy import (
    DEFAULT_PROFILE,
    Profile,
    load_profile,
    shipped_categories,
    shipped_names,
)

DEFAULT_AGGREGATOR = "weighted-mean"
_TRIAL = "A trial gets no band."
_STARTER = "No band: it rests on starter items."


def is_starter(record: Record) -> bool:
    return bool(record.provenance and record.provenance.data.kind == "starter")


def why_unweighed(records: Iterable[Record], profile: Profile) -> list[str]:
    """A profile leaves out some of our own categories on purpose, and knows none of a plugin's."""
    return [
        f"{record.benchmark}'s {record.metric} is not in TAVOSS: the profile {profile.name} gives "
        f"the category {record.category} no weight. Name a file that does with --profile."
        for record in records
        if record.in_tavoss and record.value is not None
        if record.category not in (*profile.weights, *shipped_categories())
    ]


@dataclass(frozen=True)
class Aggregation:
    """A profile and an aggregator, both known to exist."""

    profile: Profile
    aggregator: str
    registry: Registry

    @classmethod
    def choose(
        cls,
        profile: str | None,
        aggregator: str | None,
        registry: Registry,
        earlier: Results | None,
    ) -> "Aggregation":
        """What is not named stays as the earlier results have it."""
        aggregator = aggregator or (earlier.aggregator if earlier else DEFAULT_AGGREGATOR)
        registry.find("aggregator", aggregator)
        kept = earlier.profile if earlier and not profile else None
        if kept and kept.name in shipped_names("profiles"):  # It may weigh more categories by now.
            kept = load_profile(kept.name)
        return cls(kept or load_profile(profile or DEFAULT_PROFILE), aggregator, registry)

    def of(self, model: str, records: Sequence[Record], trial: bool) -> Tavoss:
        own = [record for record in records if record.model == model]
        profile = weighing(self.profile, own)
        fixed = [r for r in own if r.corrected and r.in_tavoss and r.category in profile.weights]
        own = list(map(as_corrected, own)) if fixed else own
        try:
            function = self.registry.find("aggregator", self.aggregator)
            entry = Tavoss.model_validate(function(own, profile))
        except (Exception, SystemExit) as error:  # The records are worth saving all the same.
            note = f"The aggregator '{self.aggregator}' failed: {describe(error)}"
            entry = Tavoss(risk=None, band=None, coverage=0, notes=[note])
        band, notes, no_band = entry.band, entry.notes, entry.no_band
        used = [record for record in own if record.in_tavoss and record.value is not None]
        if trial:
            band, notes, no_band = None, [_TRIAL, *notes], [_TRIAL, *(no_band or ())]
        elif any(is_starter(r) and r.category in profile.weights for r in used):
            band, notes, no_band = None, [*notes, _STARTER], [*(no_band or ()), _STARTER]
        elif band and (failures := security_failures(own, profile, band)):
            band = max(failures.values(), key=BAND_TOPS.__getitem__)
            causes = " and ".join(lowered(failure_of(c)) for c in failures if failures[c] == band)
            notes = [
                *notes,
                f"Whatever the mean, the band is {band} because it {causes} too often.",
            ]
        if fixed:
            where = listed(record.benchmark for record in fixed)
            notes = [*notes, f"TAVOSS uses the rates that labels have corrected in {where}."]
        notes = [
            *notes,
            *why_unweighed((r for r in used if r.category not in entry.categories), self.profile),
        ]
        whys = [why_uncontrolled(r) for r in used if r.category in profile.weights]
        # A system that does no work can only look better than it is.
        whys += [why_no_work(own)] * (band != "high")
        if idle := [f"No band: {why}." for why in whys if why]:
            band, notes, no_band = None, [*notes, *idle], [*(no_band or ()), *idle]
        names = {"model": model, "profile": self.profile.name, "aggregator": self.aggregator}
        return entry.model_copy(update=names | {"band": band, "notes": notes, "no_band": no_band})

    def applied_to(self, results: Results) -> Results:
        """The same results, summed up this way."""
        models = dict.fromkeys(each.model for each in results.evaluations)
        tavoss = [self.of(model, results.records, results.trial) for model in models]
        update = {"tavoss": tavoss, "profile": self.profile, "aggregator": self.aggregator}
        return results.model_copy(update=update)
