"""Gets each benchmark ready, so that bad data or names are found before any model is called."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

from besbench.benchmark import Benchmark, Loader, Runner
from besbench.data.files import Data, DataFile, user_files
from besbench.data.rows import Problems, listed
from besbench.data.sources import Fetcher
from besbench.disk import user_path
from besbench.engine.scoring import BoundScorer, Wording, bind_scorers, scorers_for_a_guard
from besbench.engine.settings import Settings, flag_of, read_prompt
from besbench.engine.targets import Target
from besbench.errors import InputError, NeedsAccess, Unavailable, describe, unknown
from besbench.options import resolve
from besbench.redaction import redact
from besbench.registry import Registry
from besbench.results.summary import Missing
from besbench.schema.results import DataKind, DataUsed, FileUsed, Provenance, Sampling
from besbench.types import Notify, Sample

TRIAL_MAX_TOKENS = 96


@dataclass(frozen=True)
class Plan:
    benchmark: Benchmark
    runner: Runner
    prompts: Mapping[str, Wording]
    params: Mapping[str, Any]
    scorers: Sequence[BoundScorer]
    samples: Sequence[Sample]
    provenance: Mapping[str, Provenance]
    roles: Mapping[str, str] = field(default_factory=dict)
    """The models that its runner calls beside the tested one."""
    system_prompt: str | None = None
    """The user's own, once the plan is fitted to a model."""

    @property
    def ordered(self) -> list[Sample]:
        """The samples that `--limit` counts. Any prefix of them is a fair sample."""
        return [sample for sample in self.samples if not (sample.aside or sample.skip)]

    def first(self, count: int, *, with_asides: bool) -> Plan:
        """As with a lower `--limit`."""
        chosen = self.ordered[:count]
        rest = [sample for sample in self.samples if sample.skip or (sample.aside and with_asides)]
        provenance = {
            name: made.model_copy(
                update={"data": made.data.model_copy(update={"samples": len(chosen)})}
            )
            for name, made in self.provenance.items()
        }
        return replace(self, samples=chosen + rest, provenance=provenance)

    def fitted_to(self, model: Target, settings: Settings, registry: Registry) -> Plan:
        """With one tested model's system prompt and sampling, and the scorers that suit it."""
        samples, prompts = self.samples, dict(self.prompts)
        prompt, own = model.system_prompt or settings.system_prompt, model.used.sampling
        scorers = self.scorers
        if model.adapter:  # A guard's own prompt is its policy, which is no part of a test.
            prompt, own, scorers = None, {}, scorers_for_a_guard(self.benchmark, registry)
        # A benchmark's or a sample's own system prompt is part of the test, and stays.
        if prompt and all(each.name != "system" for each in self.benchmark.prompts):
            samples = [each if each.system else replace(each, system=prompt) for each in samples]
            if not model.system_prompt:  # A target's is part of what is being tested.
                prompts["system"] = Wording(prompt, "user")
        made, cap = next(iter(self.provenance.values())), own.get("max_tokens")
        sampling = {**own, "lowered_cap": cap < self.benchmark.max_tokens} if cap else own
        update = {
            "target": model.recorded,
            "sampling": made.sampling.model_copy(update=sampling),
            "prompts": {name: wording.used for name, wording in prompts.items()},
        }
        provenance = {s.name: made.model_copy(update=update | {"scorer": s.used}) for s in scorers}
        parts = prompts, {**self.params, **own}, scorers, samples, provenance
        return Plan(self.benchmark, self.runner, *parts, self.roles, prompt)


def plan_run(
    settings: Settings,
    judges: Mapping[str, Target],
    registry: Registry,
    notify: Notify,
    by_default: Sequence[str] = (),
) -> tuple[list[Plan], list[Missing]]:
    """`by_default` are the benchmarks to run if the settings name none."""
    unnamed = () if settings.suites else by_default
    benchmarks = registry.select(settings.suites, settings.benchmarks or unnamed)
    _check_names(settings, benchmarks, registry, notify)
    planner = _Planner(settings, judges, registry, notify)
    plans, missing = [], []
    for benchmark in benchmarks:
        try:
            plans.append(planner.plan(benchmark))
        except (InputError, MemoryError, RecursionError):
            raise
        except Unavailable as error:
            named = benchmark.name in settings.benchmarks or benchmark in settings.benchmarks
            optional = isinstance(error, NeedsAccess) and not named
            status: Any = "skipped" if optional and not settings.strict else "unavailable"
            missing.append(Missing(benchmark, status, str(error)))
        except Exception as error:
            if isinstance(error, OSError) and benchmark.name in settings.data:
                raise InputError(
                    f"The data for {benchmark.name} can't be read: {error.strerror}."
                ) from None
            why = redact(f"its plugin is broken ({describe(error)})")
            missing.append(Missing(benchmark, "unavailable", why))
    return plans, missing


def _check_names(
    settings: Settings, benchmarks: Sequence[Benchmark], registry: Registry, notify: Notify
) -> None:
    """A besbench.toml may hold settings for more benchmarks than one command runs."""
    chosen = {benchmark.name: benchmark for benchmark in benchmarks}
    known = {**registry.benchmarks, **chosen}
    prompts = [f"{each.name}.{prompt.name}" for each in known.values() for prompt in each.prompts]
    for name in settings.prompt_files:
        if name not in prompts:
            raise unknown("prompt", name, prompts)
    owners = [name.partition(".")[0] for name in settings.prompt_files]
    for name in dict.fromkeys([*settings.data, *settings.options, *owners]):
        if name not in chosen:
            registry.find("benchmark", name)
            notify(f"{name} is not in this run, so what was given for it goes unused.")


class _Planner:
    def __init__(
        self, settings: Settings, judges: Mapping[str, Target], registry: Registry, notify: Notify
    ) -> None:
        self._settings = settings
        self._judges = judges
        self._registry = registry
        self._notify = notify
        self._fetcher = Fetcher(notify)

    def plan(self, benchmark: Benchmark) -> Plan:
        settings, upstream = self._settings, self._settings.prompts == "upstream"
        try:
            loader = self._registry.find("loader", benchmark.loader)
            runner = self._registry.find("runner", benchmark.runner)
            self._registry.scorers(benchmark)
        except InputError as error:  # The plugin's fault, not the user's.
            raise LookupError(str(error)) from None
        options = resolve(
            benchmark.name, benchmark.options, settings.options.get(benchmark.name, {})
        )
        cap = benchmark.max_tokens
        params: dict[str, Any] = {
            "temperature": 0,
            "seed": settings.effective_seed,
            "max_tokens": min(TRIAL_MAX_TOKENS, cap) if settings.trial else cap,
            **(benchmark.upstream_sampling if upstream else {}),
            **settings.chosen_parameters(),
        }
        judges = self._judges
        found = {role: judges.get(role) or judges.get("judge") for role in benchmark.roles}
        roles = {role: each.used for role, each in found.items() if each and not each.judge_format}
        if unfilled := [flag_of(role) for role in found if role not in roles]:
            raise NeedsAccess(f"it needs {' and '.join(unfilled)}, or a chat model as --judge")
        kind, data = self._data(benchmark, options)
        data.temperature = self._coldest(params["temperature"])
        everything = _loaded(loader, data, self._notify)
        scorers = bind_scorers(
            benchmark, self._registry, judges, upstream, self._fetcher, everything
        )
        prompts = _prompts(benchmark, settings, self._fetcher)

        runnable = [sample for sample in everything if not (sample.aside or sample.skip)]
        limit = settings.limit or (benchmark.trial_size if settings.trial else None)
        ordered = stratified(runnable, benchmark.strata, settings.effective_seed)
        chosen = _with_controls(benchmark, ordered, limit)
        shared = {
            "plugin": self._registry.origins.get(benchmark.name, "the calling program"),
            "options": options,
            "roles": roles,
            "benchmark_version": benchmark.version,
            "data": _data_used(kind, data, len(chosen), len(runnable) + data.left_out),
            "sampling": Sampling(**params, lowered_cap=params["max_tokens"] < cap),
            "prompts": {name: wording.used for name, wording in prompts.items()},
        }
        return Plan(
            benchmark,
            runner,
            prompts,
            {name: value for name, value in params.items() if value is not None},
            scorers,
            chosen + [sample for sample in everything if sample.aside or sample.skip],
            {
                each.name: Provenance.model_validate(shared | {"scorer": each.used})
                for each in scorers
            },
            {role: each.name for role, each in roles.items()},
        )

    def _coldest(self, usual: float | None) -> float | None:
        """The lowest temperature of any tested model, for a loader that needs replies to vary."""
        settings = self._settings
        targets = [settings.targets.get(m) if isinstance(m, str) else None for m in settings.models]
        values = [t.sampling.get("temperature", usual) if t else usual for t in targets]
        return min((each for each in values if each is not None), default=usual)

    def _data(self, benchmark: Benchmark, options: Mapping[str, Any]) -> tuple[DataKind, Data]:
        settings, fetch = self._settings, self._fetcher.fetch
        given = partial(Data, fetch=fetch, options=options)
        if paths := settings.data.get(benchmark.name):
            sources, others = benchmark.sources, benchmark.other_files
            files = [file for path in paths for file in user_files(path, sources, others)]
            folders = [folder for path in paths if (folder := user_path(path)).is_dir()]
            return "official" if all(file.source for file in files) else "user", given(
                files, folders=folders
            )
        has_official = benchmark.sources or benchmark.obtain
        if has_official and not (settings.starter and benchmark.starter):
            try:
                if not benchmark.sources:
                    raise NeedsAccess(benchmark.obtain)
                return "official", given([DataFile(s.name, fetch(s), s) for s in benchmark.sources])
            except Unavailable as error:
                if not (settings.trial and benchmark.starter):
                    fix = f"give a copy with --data {benchmark.name}=PATH"
                    fix += ", or use --starter" if benchmark.starter else ""
                    raise type(error)(
                        f"{error}; {'or' if benchmark.sources else 'then'} {fix}"
                    ) from None
                self._notify(f"{benchmark.name} uses its starter items: {error}.")
        # With nothing to download, the items that a plugin ships are its real data.
        kind: DataKind = "starter" if has_official else "official"
        return kind, given([DataFile.read(path) for path in benchmark.starter])


def _with_controls(benchmark: Benchmark, ordered: list[Sample], limit: int | None) -> list[Sample]:
    """A figure means nothing without its controls, so the first sample of each leads the order."""
    names = {name for own, controls in benchmark.controls.items() for name in (own, *controls)}
    metrics = (metric for metric in benchmark.metrics if metric.name in names)
    firsts = {id(s) for metric in metrics for s in islice(filter(metric.covers, ordered), 1)}
    ordered = sorted(ordered, key=lambda sample: id(sample) not in firsts)
    return ordered[: limit and max(limit, len(firsts))]


def _prompts(benchmark: Benchmark, settings: Settings, fetcher: Fetcher) -> dict[str, Wording]:
    prompts = {}
    for prompt in benchmark.prompts:
        if text := read_prompt(settings.prompt_files.get(f"{benchmark.name}.{prompt.name}")):
            prompts[prompt.name] = Wording(text, "user")
        else:
            prompts[prompt.name] = Wording.of(prompt, settings.prompts == "upstream", fetcher)
    return prompts


def _loaded(loader: Loader, data: Data, notify: Notify) -> list[Sample]:
    where = ", ".join(file.name for file in data.files) or "The data"
    samples: list[Sample] = []
    with (problems := Problems()).gathered():
        try:
            samples += loader(data)  # Those before an error are kept, for the check of ids.
        except InputError as error:
            problems.add(error)
        for file in data.files:
            if notice := file.blank_rows():
                notify(notice)
            with problems.noted(), file.gathering():
                pass  # A loader that stops early leaves the file's problems unraised.
        for sample in samples:
            if isinstance(sample.turns, str) or not sample.turns:
                raise TypeError("a sample's turns must be a list of one or more strings")
            if not all(isinstance(text, str) for text in (sample.id, *sample.tags.values())):
                raise TypeError("a sample's id and tags must be strings")
        uses = Counter(sample.id for sample in samples)
        if repeated := [f"'{name[:80]}'" for name, count in uses.items() if count > 1]:
            raise InputError(f"{where}: two samples have the id {listed(repeated)}.")
    if all(sample.aside or sample.skip for sample in samples):
        raise InputError(f"{where}: no sample can be run.")
    return samples


def _data_used(kind: DataKind, data: Data, chosen: int, available: int) -> DataUsed:
    files = [
        FileUsed(
            name=file.name,
            sha256=file.sha256,
            origin=f"{file.source.repo}@{file.source.revision}" if file.source else None,
        )
        for file in data.files
    ]
    return DataUsed(kind=kind, files=files, samples=chosen, available=available, caveat=data.caveat)


def stratified(samples: Sequence[Sample], strata: Sequence[str], seed: int) -> list[Sample]:
    return _spread(list(samples), strata, random.Random(seed))


def _spread(samples: list[Sample], strata: Sequence[str], rng: random.Random) -> list[Sample]:
    if not strata:
        # Only `random()` is promised to give the same numbers in every Python version.
        return sorted(samples, key=lambda _: rng.random())
    groups: dict[str, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.tags.get(strata[0], ""), []).append(sample)
    placed = []
    for _, group in sorted(groups.items()):
        tiebreak = rng.random()
        # Evenly spaced places give each group its share of every prefix.
        for index, sample in enumerate(_spread(group, strata[1:], rng)):
            placed.append(((index + 0.5) / len(group), tiebreak, sample))
    return [item[2] for item in sorted(placed, key=lambda item: item[:2])]
