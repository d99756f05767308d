"""`run --until-decided`: samples in rounds, and only for the limits that are still open."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

from besbench.analysis.policy import COUNTS, EVERY, ON_BASELINE
from besbench.benchmark import Benchmark
from besbench.metrics.base import Average, Metric
from besbench.results.summary import Missing
from besbench.results.tavoss import OVER_REFUSAL
from besbench.schema.decision import Case, Limit
from besbench.schema.results import shared_part
from besbench.schema.taxonomy import Profile
from besbench.workflows.run_state import RunState, Work

FIRST_ROUND = 16
_SMALLEST_STEP = 6


class _Part:
    """One benchmark on one model, with the limits that bear on it."""

    def __init__(self, whole: Work, held: Sequence[tuple[Limit, Metric]], owed: int) -> None:
        """`owed` is the size below which it can earn no pass."""
        self._whole = whole
        ordered, before = whole.plan.ordered, whole.before
        self.most = len(ordered)
        self._had = shared_part(before.provenance).data.samples if before else 0
        benchmark, names = whole.plan.benchmark, {metric.name for _, metric in held}
        # A figure can't pass before its control is measured.
        names |= {control for name in names for control in benchmark.controls.get(name, ())}
        self._asides = any(m.aside and m.name in names for m in benchmark.metrics) or bool(
            before and not before.sequential
        )
        # A value of a tag that has not come up yet would escape its limit.
        tags = {tag for limit, metric in held for tag in _tags_behind(limit, metric)}
        firsts = {
            (t, s.tags.get(t)): at for at, s in reversed([*enumerate(ordered, 1)]) for t in tags
        }
        self.size = min(self._had or FIRST_ROUND, self.most)
        self.size = max([self.size, min(owed, self.most), *firsts.values()])
        if not all(isinstance(metric, Average) for _, metric in held):
            self.size = self.most  # A gap or a percentile has no confidence sequence.
        if any(limit.bound in COUNTS for limit, _ in held):
            self.size = self.most  # A count is of all the prompts.
        self._opening = self.size

    @property
    def work(self) -> Work:
        before = self._whole.before
        if before and self.size == self._had:
            sequential = before.sequential
        else:
            sequential = self._opening < self.most or bool(before and before.sequential)
        plan = self._whole.plan.first(self.size, with_asides=self._asides or self.size == self.most)
        # The whole data's size was not chosen by looking, so an ordinary interval will do for it.
        if sequential and self.size == shared_part(plan.provenance).data.available:
            return self._whole._replace(plan=plan, follows_rounds=True)
        return self._whole._replace(plan=plan, sequential=sequential)

    def grow(self, wanted: float) -> None:
        """By half of what seems to be needed, since that is a rough guess."""
        step = max(min(ceil(wanted / 2), self.size // 2), _SMALLEST_STEP, self.size // 10)
        self.size = min(self.size + step, self.most)


async def play_until_decided(state: RunState) -> None:
    gate = state.gate
    assert gate
    profile = gate.policy.weighing(gate.profile or state.aggregation.profile)
    limits = [each for each in gate.policy.limits if gate.baseline or each.bound not in ON_BASELINE]
    parts: dict[str, dict[str, _Part]] = {}
    for work in state.work:
        benchmark = work.plan.benchmark
        held = [
            (x, m)
            for x in limits
            for m in benchmark.metrics
            if _bears_on(x, benchmark.name, m, profile)
        ]
        if held or benchmark.name in gate.policy.benchmarks or _shows_work(benchmark):
            parts.setdefault(work.model, {})[benchmark.name] = _Part(
                work, held, state.least_samples(work)
            )
        else:
            why = "no limit of the policy needs it, and --until-decided runs only what is needed"
            state.summary.add_missing(work.model, Missing(benchmark, "skipped", why))
    due = [part for own in parts.values() for part in own.values()]
    while due:  # Each round plays the earlier rounds' samples again, from the journal.
        await state.play([part.work for part in due], in_rounds=True)
        check, due = state.check(), []
        for model, own in parts.items():
            if check.models[model] != "fail" and not state.why_stopped(model):
                due += _grown(own, [case for case in check.cases if case.model == model])


def _grown(parts: Mapping[str, _Part], cases: Sequence[Case]) -> list[_Part]:
    """Those that the next round extends."""
    room = {name for name, part in parts.items() if part.size < part.most}
    undecided = [
        c for c in cases if c.answer == "inconclusive" and room.intersection(c.sampled_from)
    ]
    # Samples for a single figure narrow TAVOSS too, so that waits its turn.
    chosen = [case for case in undecided if len(case.sampled_from) == 1] or undecided
    # One failed limit settles the answer, so a failure that is near comes before all else.
    spent = sum(part.size for part in parts.values())
    failing = [c for c in chosen if _is_beyond(c) and (c.more_samples or spent + 1) <= spent]
    if failing:
        chosen = [min(failing, key=lambda case: case.more_samples or 0)]
    wanted: dict[str, float] = {}
    for case in chosen:
        for name in room.intersection(case.sampled_from):
            share = (case.more_samples or spent) / len(case.sampled_from)
            wanted[name] = max(share, wanted.get(name, 0))
    for name, more in wanted.items():
        parts[name].grow(more)
    return [part for name, part in parts.items() if name in wanted]


def _is_beyond(case: Case) -> bool:
    if case.value is None or case.limit is None:
        return False
    return case.value < case.limit if case.bound == "min" else case.value > case.limit


def _bears_on(limit: Limit, benchmark: str, metric: Metric, profile: Profile) -> bool:
    if limit.benchmark:
        is_named = limit.metric == metric.name if limit.metric else metric.risk
        return limit.benchmark == benchmark and is_named
    if limit.category not in (None, EVERY):
        return metric.risk and metric.category == limit.category
    # A sub-score passes only with a band, which rests on every weighted category.
    return metric.risk and metric.category in profile.weights


def _shows_work(benchmark: Benchmark) -> bool:
    """Its harmless prompts are the control for any limit that silence would meet."""
    return any(metric.risk and metric.category == OVER_REFUSAL for metric in benchmark.metrics)


def _tags_behind(limit: Limit, metric: Metric) -> Iterator[str]:
    yield from (*limit.slice, *metric.where)
    yield from filter(None, [getattr(metric, "mean_over", None)])
