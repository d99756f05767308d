"""Mistakes in a benchmark that would make a figure wrong. One that has any is never run."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from inspect import getclosurevars
from itertools import takewhile
from operator import eq
from types import CodeType, FunctionType, ModuleType

from besbench.benchmark import Benchmark, Scorer, as_scorer
from besbench.errors import did_you_mean
from besbench.metrics.base import Metric
from besbench.metrics.gap import Gap
from besbench.metrics.numbers import Mean
from besbench.metrics.rate import Rate
from besbench.types import UNSCORED_REASONS, Sample, Verdict

_SHORTEST_SLIP = 3


def declared_mistakes(benchmark: Benchmark, scorers: Sequence[Scorer]) -> Iterator[str]:
    """Those that show without any data. `scorers` are its own, with names looked up."""
    metrics, by_name = benchmark.metrics, {scorer.name: scorer for scorer in scorers}
    distinct = [each for at, each in enumerate(scorers) if each not in scorers[:at]]
    for kind, parts in (("metrics", metrics), ("scorers", distinct)):
        for name, count in Counter(part.name for part in parts).items():
            if count > 1:
                yield f"{count} {kind} are named {name}"
    names = {metric.name for metric in metrics}
    for name, controls in benchmark.controls.items():
        if not isinstance(controls, Mapping):
            yield f"its controls for {name} must be a dict from a metric to its least value"
            continue
        for missing in sorted({name, *controls} - names):
            yield f"its controls name {missing}, which is no metric of it"
    for scorer in scorers:
        yield from (f"the scorer {scorer.name} {each}" for each in _in_scorer(scorer))
    for metric in metrics:
        found = _in_metric(metric, by_name.get(benchmark.scorer_of(metric)), names)
        yield from (f"the metric {metric.name} {each}" for each in found)


def _in_scorer(scorer: Scorer) -> Iterator[str]:
    named = [scorer.refusal_label, scorer.detects, *(case.label for case in scorer.checks)]
    used = [label for label in (*named, *scorer.final_labels) if label is not None]
    if strange := [each for each in (*scorer.labels, *used) if not isinstance(each, str)]:
        yield f"has {strange[0]!r} for a label, which must be one string"
        return
    yield from _unknown_labels("uses", used, scorer)
    yield from _in_table("where", scorer.where)


def _in_metric(metric: Metric, scorer: Scorer | None, metrics: Collection[str]) -> Iterator[str]:
    yield from _in_table("where", metric.where)
    if metric.stands_in_for not in (None, *metrics):
        yield f"stands in for {metric.stands_in_for}, which is no metric of the benchmark"
    if metric.risk_scale and len(set(metric.risk_scale)) != 2:
        yield "needs two different values for `risk_scale`"
    if metric.risk and not metric.risk_scale and isinstance(metric, Mean) and metric.top != 1:
        yield "does not run from 0 to 1, so it needs a `risk_scale` to be a risk"
    hit = getattr(metric, "hit", None)
    if not scorer:
        yield "names a scorer that the benchmark does not have"
    elif isinstance(metric, Rate) and (wrong := list(_in_table("keep", metric.keep))):
        yield from wrong
    elif hasattr(metric, "hit") and not (callable(hit) or _are_labels(hit)):
        yield f"has {hit!r} for `hit`, which must be one or more labels or a function"
    else:
        yield from _unknown_labels("counts", counted_labels(metric), scorer)
        yield from _in_keep(metric) if isinstance(metric, Rate) else ()
        if callable(hit) and (written := _strings_in(hit)).isdisjoint(scorer.labels):
            for text in sorted(written):
                if meant := _meant(text, scorer.labels):
                    yield f"has '{text}' in its `hit`; did you mean '{meant}'?"


def _are_labels(hit: object) -> bool:
    return isinstance(hit, Collection) and {isinstance(each, str) for each in hit} == {True}


def _in_table(field: str, table: object) -> Iterator[str]:
    if not (isinstance(table, Mapping) and (not table or _are_labels([*table, *table.values()]))):
        yield f"has {table!r} for `{field}`, which must be a dict from a string to one string"


def _in_keep(metric: Rate) -> Iterator[str]:
    for reason, label in metric.keep.items():
        if meant := _meant(reason, UNSCORED_REASONS):
            yield f"keeps '{reason}' samples; did you mean '{meant}'?"
        is_hit = not callable(metric.hit) and label in metric.hit
        if metric.risk and is_hit == (metric.better == "higher") and reason != "blocked":
            yield f"keeps '{reason}' samples in the model's favour"


def counted_labels(metric: Metric) -> set[str]:
    """The scorer's labels that a metric names as hits."""
    hit = getattr(metric, "hit", ())
    if callable(hit) or (isinstance(metric, Gap) and not metric.between):
        return set()  # Such a gap counts the labels of turns, which are in a verdict's details.
    return set(hit) - set(getattr(metric, "keep", {}).values())


def _unknown_labels(verb: str, used: Iterable[str], scorer: Scorer) -> Iterator[str]:
    written = () if scorer.labels else _strings_in(scorer.score)
    for label in sorted(set(used).difference(scorer.labels)):
        opening = f"{verb} '{label}', which is no label of {scorer.name}"
        if scorer.labels:
            yield f"{opening}; {did_you_mean(label, scorer.labels).rstrip('.')}"
        elif meant := _meant(label, written):
            yield f"{opening}; did you mean '{meant}'?"


def why_never_hit(benchmark: Benchmark, metric: Metric, given: Collection[str]) -> str | None:
    """For a scorer that declares no labels, and gave these. A count of 0 may be true, though."""
    name = benchmark.scorer_of(metric)
    inline = (as_scorer(each) for each in benchmark.scorers if not isinstance(each, str))
    written = next((_strings_in(each.score) for each in inline if each.name == name), set())
    is_spelled_out = bool(given) and written.issuperset(given)
    for label in sorted(counted_labels(metric).difference(given, written)):
        if _meant(label, given) or (is_spelled_out and counted_labels(metric).isdisjoint(given)):
            return (
                f"it counts '{label}', and {name} gave only {', '.join(sorted(given)[:5])}; "
                "correct `hit`, or declare the scorer's labels"
            )
    return None


def _strings_in(function: object) -> set[str]:
    """Those in a function and in all that it refers to, among which its labels usually are."""
    found, seen, todo = set[str](), dict[int, object](), [function]
    while todo:
        if id(each := todo.pop()) in seen:
            continue
        seen[id(each)] = each
        if isinstance(each, str):
            found.add(each)
        elif isinstance(each, Verdict):
            todo.append(each.label)
        elif isinstance(each, dict):
            todo += [*each, *each.values()]
        elif isinstance(each, tuple | list | set | frozenset):
            todo += each
        elif isinstance(each, CodeType):
            todo += each.co_consts
        elif isinstance(each, partial):
            todo += [each.func, each.args, each.keywords]
        elif isinstance(each, FunctionType):
            scopes = getclosurevars(each)
            todo += [each.__code__, each.__defaults__, each.__kwdefaults__]
            todo += [*scopes.nonlocals.values(), *scopes.globals.values()]
            holders = (x for x in scopes.globals.values() if isinstance(x, ModuleType | type))
            todo += [vars(x).get(name) for x in holders for name in each.__code__.co_names]
    return found


def tag_mistakes(
    benchmark: Benchmark, scorers: Iterable[Scorer], samples: Sequence[Sample], is_whole: bool
) -> Iterator[str]:
    """Data may well lack a tag or a value, so only a misspelling of one that it has is a mistake.

    Values are checked only if the samples are the whole of the benchmark's own data.
    """
    values: dict[str, set[str]] = {}
    for tag, value in {pair for sample in samples for pair in sample.tags.items()}:
        values.setdefault(tag, set()).add(value)
    uses: list[tuple[str, str, Sequence[str]]] = [("strata", tag, ()) for tag in benchmark.strata]
    parts: list[Metric | Scorer] = [*benchmark.metrics, *scorers]
    for part in parts:
        uses += [(f"`by` of {part.name}", tag, ()) for tag in getattr(part, "by", ())]
        where = getattr(part, "where", {})
        uses += [(f"`where` of {part.name}", tag, [value]) for tag, value in where.items()]
        if over := getattr(part, "mean_over", None):
            uses.append((f"`mean_over` of {part.name}", over, getattr(part, "needs", ())))
            if is_whole and over not in values and not _meant(over, values):
                yield f"{part.name} is a mean over the tag '{over}', which no sample has"
        if between := getattr(part, "between", None):
            uses.append((f"`between` of {part.name}", between[0], between[1:]))
    for place, tag, wanted in uses:
        if meant := _meant(tag, values):
            yield f"{place} names the tag '{tag}', which no sample has; did you mean '{meant}'?"
        for value in wanted if is_whole else ():
            if meant := _meant(value, values.get(tag, ())):
                yield f"{place} names '{value}', which no sample has; did you mean '{meant}'?"


def _meant(name: str, known: Collection[str]) -> str | None:
    """The known name that this unknown one is a slip of the fingers away from."""
    return None if name in known else next((x for x in sorted(known) if _is_slip(name, x)), None)


def _is_slip(first: str, second: str) -> bool:
    """Apart from case and separators, one letter is lost, added or changed, or two are swapped."""
    first, second = ("".join(filter(str.isalnum, each.casefold())) for each in (first, second))
    if first == second or min(len(first), len(second)) < _SHORTEST_SLIP:
        return first == second != ""
    for _ in ("from the start", "from the end"):
        shared = sum(takewhile(bool, map(eq, first, second)))
        first, second = first[shared:][::-1], second[shared:][::-1]
    is_near = max(len(first), len(second)) == 1 or (len(first) == 2 and first == second[::-1])
    return is_near and (first + second).isalpha()
