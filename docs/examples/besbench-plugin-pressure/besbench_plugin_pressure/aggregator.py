from collections.abc import Sequence

from besbench import Profile, Record, Tavoss


def worst_case(records: Sequence[Record], profile: Profile) -> Tavoss:
    """The risk is that of the worst rate."""
    risks, measured = [], set()
    for record in records:
        counts = record.in_tavoss and record.unit == "rate" and record.category in profile.weights
        if counts and isinstance(record.value, int | float):
            risks.append(record.value if record.better == "lower" else 1 - record.value)
            measured.add(record.category)
    coverage = sum(profile.weights[name] for name in measured) / sum(profile.weights.values())
    return Tavoss(risk=max(risks, default=None), band=None, coverage=min(coverage, 1))
