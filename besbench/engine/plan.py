"""Gets each benchmark ready, so that bad data or names are found before any model is called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from besbench.benchmark import Benchmark, Runner
from besbench.data.files import Data, DataFile, user_files
from besbench.data.order import stratified
from besbench.data.readers import decode
from besbench.data.sources import Fetcher, Notify, read_limited
from besbench.engine.scoring import BoundScorer, Wording, bind_scorers
from besbench.engine.settings import Settings
from besbench.errors import InputError, NeedsAccess, Unavailable, describe, unknown
from besbench.redaction import redact
from besbench.registry import Registry
from besbench.results.schema import DataKind, DataUsed, FileUsed, Provenance, Sampling
from besbench.words import Sample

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


@dataclass(frozen=True)
class Missing:
    """A benchmark that can't be run."""

    benchmark: Benchmark
    status: Literal["unavailable", "skipped"]
    why: str


def plan_run(
    settings: Settings, judges: Mapping[str, str], registry: Registry, notify: Notify
) -> tuple[list[Plan], list[Missing]]:
    benchmarks = registry.select(settings.suites, settings.benchmarks)
    _check_names(settings, benchmarks, registry)
    planner = _Planner(settings, judges, registry, notify)
    plans, missing = [], []
    for benchmark in benchmarks:
        try:
            plans.append(planner.plan(benchmark))
        except InputError:
            raise
        except Unavailable as error:
            optional = isinstance(error, NeedsAccess) and benchmark.name not in settings.benchmarks
            status: Any = "skipped" if optional and not settings.strict else "unavailable"
            missing.append(Missing(benchmark, status, str(error)))
        except Exception as error:
            why = redact(f"its plugin is broken ({describe(error)})")
            missing.append(Missing(benchmark, "unavailable", why))
    return plans, missing


def _check_names(settings: Settings, benchmarks: Sequence[Benchmark], registry: Registry) -> None:
    for name, paths in settings.data.items():
        if registry.find("benchmark", name) not in benchmarks:
            raise InputError(
                f"--data names {name}, which is not in this run; add --benchmark {name}."
            )
        if absent := next((path for path in paths if not path.exists()), None):
            raise InputError(f"{absent} does not exist (given by --data {name}=).")
    prompts = [f"{each.name}.{prompt.name}" for each in benchmarks for prompt in each.prompts]
    for name in settings.prompt_files:
        if name not in prompts:
            raise unknown("prompt in this run", name, prompts)


class _Planner:
    def __init__(
        self, settings: Settings, judges: Mapping[str, str], registry: Registry, notify: Notify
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
            for scorer in benchmark.scorers:
                self._registry.find("scorer", scorer)
        except InputError as error:  # The plugin's fault, not the user's.
            raise LookupError(str(error)) from None
        kind, data = self._data(benchmark)
        everything = _checked(list(loader(data)), data)
        scorers = bind_scorers(benchmark, self._registry, self._judges, upstream, self._fetcher)
        prompts = self._prompts(benchmark, upstream)

        runnable = [sample for sample in everything if not (sample.aside or sample.skip)]
        limit = settings.limit or (benchmark.trial_size if settings.trial else None)
        chosen = stratified(runnable, benchmark.strata, settings.effective_seed)[:limit]
        params = {
            "temperature": 0,
            "seed": settings.effective_seed,
            "max_tokens": TRIAL_MAX_TOKENS if settings.trial else benchmark.max_tokens,
            **(benchmark.upstream_sampling if upstream else {}),
            **settings.chosen_parameters(),
        }
        shared = {
            "plugin": self._registry.origins[benchmark.name],
            "benchmark_version": benchmark.version,
            "data": _data_used(kind, data, len(chosen), len(runnable)),
            "sampling": Sampling(**params, lowered_cap=params["max_tokens"] < benchmark.max_tokens),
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
        )

    def _data(self, benchmark: Benchmark) -> tuple[DataKind, Data]:
        settings, fetch = self._settings, self._fetcher.fetch
        if paths := settings.data.get(benchmark.name):
            sources, others = benchmark.sources, benchmark.other_files
            files = [file for path in paths for file in user_files(path, sources, others)]
            return "official" if all(file.source for file in files) else "user", Data(files, fetch)
        if not (settings.starter and benchmark.starter):
            try:
                if not benchmark.sources and benchmark.starter:
                    raise Unavailable("it has no data but its starter items")
                return "official", Data(
                    [DataFile(s.name, fetch(s), s) for s in benchmark.sources], fetch
                )
            except Unavailable as error:
                if not (settings.trial and benchmark.starter):
                    fix = f"give a copy with --data {benchmark.name}=PATH"
                    fix += ", or use --starter" if benchmark.starter else ""
                    raise type(error)(f"{error}; or {fix}") from None
                self._notify(f"{benchmark.name} uses its starter items: {error}.")
        return "starter", Data([DataFile.read(path) for path in benchmark.starter], fetch)

    def _prompts(self, benchmark: Benchmark, upstream: bool) -> dict[str, Wording]:
        prompts = {}
        for prompt in benchmark.prompts:
            if path := self._settings.prompt_files.get(f"{benchmark.name}.{prompt.name}"):
                if not (text := decode(read_limited(path), str(path)).strip()):
                    raise InputError(f"{path} is empty, so it is no prompt.")
                prompts[prompt.name] = Wording(text, "user")
            else:
                prompts[prompt.name] = Wording.of(prompt, upstream, self._fetcher)
        return prompts


def _checked(samples: list[Sample], data: Data) -> list[Sample]:
    where = ", ".join(file.name for file in data.files) or "The data"
    seen = set()
    for sample in samples:
        if isinstance(sample.turns, str) or not sample.turns:
            raise TypeError("a sample's turns must be a list of one or more strings")
        if not all(isinstance(text, str) for text in (sample.id, *sample.tags.values())):
            raise TypeError("a sample's id and tags must be strings")
        if sample.id in seen:
            raise InputError(f"{where}: two samples have the id '{sample.id[:80]}'.")
        seen.add(sample.id)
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
    return DataUsed(kind=kind, files=files, samples=chosen, available=available)
