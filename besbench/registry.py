"""Finds plugins by entry point, and keeps a broken one from harming the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from typing import Any

import pluggy

from besbench import hookspecs
from besbench.benchmark import Benchmark, Scorer
from besbench.errors import InputError, describe, unknown
from besbench.results.taxonomy import categories

_KINDS = ("benchmark", "loader", "runner", "scorer", "aggregator")
_NAMED_TYPES = {"benchmark": Benchmark, "scorer": Scorer}
# Benchmark names become file names, and the left side of `--data NAME=PATH`.
_BENCHMARK_NAME = re.compile(r"[A-Za-z0-9][\w-]*")


class Registry:
    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("besbench")
        self._manager.add_hookspecs(hookspecs)
        self._parts: dict[str, dict[str, Any]] = {kind: {} for kind in _KINDS}
        self.origins: dict[str, str] = {}
        """For each benchmark, the package and version that it came from."""
        self.broken: dict[str, str] = {}
        """For each plugin that failed to load, why."""

    @classmethod
    def installed(cls) -> Registry:
        registry = cls()
        points = [
            (f"{point.dist.name} {point.dist.version}" if point.dist else "unknown", point)
            for point in entry_points(group="besbench")
        ]
        # Our own come first, so that a stranger's plugin can't take over one of their names.
        points.sort(key=lambda item: (not item[0].startswith("besbench "), item[1].name))
        for origin, point in points:
            try:
                registry.add(point.load(), origin)
            except (Exception, SystemExit) as error:
                registry.broken[point.name] = f"{describe(error)} (from {origin})"
        return registry

    def add(self, plugin: object, origin: str) -> None:
        """Add all of a plugin's parts or, if one is wrong, none."""
        try:
            self._manager.register(plugin)
            self._manager.check_pending()
            offered = {kind: self._offered(plugin, kind) for kind in _KINDS}
        finally:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
        for benchmark in offered["benchmark"].values():
            _validate(benchmark)
        for kind, parts in offered.items():
            self._parts[kind].update(parts)
        self.origins.update(dict.fromkeys(offered["benchmark"], origin))

    def _offered(self, plugin: object, kind: str) -> dict[str, Any]:
        offered: dict[str, Any] = {}
        for result in getattr(self._manager.hook, f"besbench_{kind}s")():
            for name, part in _by_name(kind, result):
                if name in offered or name in self._parts[kind]:
                    raise ValueError(f"the {kind} name '{name}' is taken")
                offered[name] = part
        return offered

    @property
    def benchmarks(self) -> Mapping[str, Benchmark]:
        return self._parts["benchmark"]

    def find(self, kind: str, part: Any) -> Any:
        """The part with this name; anything but a string is the part itself."""
        if not isinstance(part, str):
            return part
        if part in self._parts[kind]:
            return self._parts[kind][part]
        if part in self.broken:
            raise InputError(f"The plugin '{part}' failed to load: {self.broken[part]}.")
        raise unknown(kind, part, self._parts[kind])

    def select(self, suites: Sequence[str], names: Sequence[str]) -> list[Benchmark]:
        known = {suite for benchmark in self.benchmarks.values() for suite in benchmark.suites}
        for suite in suites:
            if suite not in known:
                raise unknown("suite", suite, known)
        in_suites = [name for name, b in self.benchmarks.items() if set(b.suites) & set(suites)]
        return [self.find("benchmark", name) for name in dict.fromkeys([*in_suites, *names])]


def _by_name(kind: str, result: Any) -> Iterable[tuple[str, Any]]:
    if expected := _NAMED_TYPES.get(kind):
        parts = list(result) if isinstance(result, Iterable) else [result]
        if not all(isinstance(part, expected) for part in parts):
            raise TypeError(f"besbench_{kind}s must return a list of {expected.__name__}")
        return [(part.name, part) for part in parts]
    if not (isinstance(result, Mapping) and all(map(callable, result.values()))):
        raise TypeError(f"besbench_{kind}s must return a dict of functions by name")
    return result.items()


def _validate(benchmark: Benchmark) -> None:
    if not _BENCHMARK_NAME.fullmatch(benchmark.name):
        raise ValueError(f"'{benchmark.name}' must be made of letters, digits, - and _")
    if not benchmark.scorers or not benchmark.metrics:
        raise ValueError(f"'{benchmark.name}' needs a scorer and a metric")
    for metric in benchmark.metrics:
        if metric.category not in categories():
            raise unknown("taxonomy category", metric.category, categories())
