"""`--executor ray`: hands jobs and model calls to a cluster, again if their worker is lost."""

import asyncio
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from besbench.engine.executor import Executor
from besbench.engine.ray_cluster import connected
from besbench.errors import InputError, Unavailable, describe
from besbench.models.backend import Backend, CallError, Request
from besbench.models.local.in_process import Local, Recipe
from besbench.types import Notify, Reply, Sample
from besbench.version import VERSION

_RETRIES = 3
Failure = tuple[CallError.Kind, str]
"""A CallError, in a form that can be pickled."""


@contextmanager
def on_ray(notify: Notify) -> Iterator[Executor]:
    with connected(), closing(RayExecutor(notify)) as executor:
        yield executor


@dataclass
class _Host:
    actor: Any
    calls: int = 0


class RayExecutor(Executor):
    def __init__(self, notify: Notify) -> None:
        import ray  # Only once `connected` has made its settings.

        self._ray = ray
        self._tell = cache(notify)
        self._work = ray.remote(num_cpus=1, max_retries=_RETRIES, enable_task_events=False)(work)
        self._hosts: dict[tuple[str, int], _Host] = {}
        self._hosts_are_current = False
        nodes = list(self._nodes().values())
        cores, gpus = (sum(node.get(kind, 0) for node in nodes) for kind in ("CPU", "GPU"))
        notify(f"Working on Ray (nodes: {len(nodes)}, cores: {cores:g}, GPUs: {gpus:g}).")

    async def run(self, function: Callable[..., Any], arguments: Sequence[Any]) -> str:
        job = self._work.remote(VERSION, function, arguments)
        try:
            outcome: str | Exception = await job
        except self._ray.exceptions.RayError as error:
            raise Unavailable(f"the Ray cluster failed ({_brief(error)})") from None
        except asyncio.CancelledError:
            self._ray.cancel(job)
            raise
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def place(self, backend: Backend) -> Backend:
        return _OnRay(backend, self) if isinstance(backend, Local) else backend

    async def generate(self, model: Local, request: Request) -> Reply:
        request = replace(request, sample=Sample(request.sample.id, ()))  # The id seeds sampling.
        for _ in range(1 + _RETRIES):
            hosts = self._live_hosts()
            # Timings are of one copy of the model, as in a local run.
            place = min(hosts) if request.timed else min(hosts, key=lambda p: hosts[p].calls)
            host = hosts[place]
            host.calls += 1
            try:
                call = host.actor.call.remote(model.recipe, model.identity, request)
                answer: tuple[Reply | Failure, list[str]] = await call
            except self._ray.exceptions.RayError as error:
                why = _brief(error)
                if hosts.get(place) is host:
                    self._ray.kill(hosts.pop(place).actor)
                    self._hosts_are_current = False
                self._tell("A Ray worker was lost, so its calls are sent again.")
                continue
            finally:
                host.calls -= 1
            outcome, notices = answer
            for notice in notices:
                self._tell(notice)
            if isinstance(outcome, tuple):
                raise CallError(*outcome)
            return outcome
        raise CallError("transient", f"the Ray cluster failed ({why})")

    def _live_hosts(self) -> dict[tuple[str, int], _Host]:
        """One for each GPU or, in a cluster with none, for each node."""
        if not self._hosts_are_current:
            nodes = self._nodes()
            gpu = any(resources.get("GPU") for resources in nodes.values())
            for node, resources in nodes.items():
                cores = int(resources.get("CPU", 0))
                count = int(resources.get("GPU", 0)) if gpu else min(cores, 1)
                for place in {(node, number) for number in range(count)} - self._hosts.keys():
                    self._hosts[place] = self._start_host(node, gpu, max(cores // count, 1))
            self._hosts_are_current = bool(self._hosts)
        if not self._hosts:
            raise CallError("fatal", "no Ray node has a core or a GPU to run it on")
        return self._hosts

    def _start_host(self, node: str, gpu: bool, cores: int) -> _Host:
        pinned = self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node, False)
        host = self._ray.remote(
            num_cpus=0,  # If it held the cores, the jobs that grade its replies could never start.
            num_gpus=int(gpu),
            max_concurrency=10_000,
            scheduling_strategy=pinned,
            enable_task_events=False,
        )(ModelHost)
        return _Host(host.remote(VERSION, cores))

    def _nodes(self) -> dict[str, dict[str, float]]:
        return {node["NodeID"]: node["Resources"] for node in self._ray.nodes() if node["Alive"]}

    def close(self) -> None:
        for host in self._hosts.values():
            self._ray.kill(host.actor)


class _OnRay(Backend):
    def __init__(self, model: Local, executor: RayExecutor) -> None:
        super().__init__(model.name)
        self._model, self._executor = model, executor

    async def call(self, request: Request) -> Reply:
        return await self._executor.generate(self._model, request)


def _brief(error: Exception) -> str:
    """Ray's errors hold whole tracebacks, which end with the cause."""
    text = describe(error)
    return text if len(text) <= 200 else f"{type(error).__name__}: ...{text[-170:]}"


def work(version: str, function: Callable[..., Any], arguments: Sequence[Any]) -> str | Exception:
    """An error is returned, so that whatever Ray raises is known to be the cluster's fault."""
    try:
        _check_version(version)
        return json.dumps(function(*arguments))
    except Exception as error:
        return error


class ModelHost:
    """Runs the in-process models on one GPU or node, just as a local run would."""

    def __init__(self, version: str, cores: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(cores)  # Ray has set it to 1, and torch reads it.
        self._version = version
        self._models: dict[Recipe, asyncio.Task[Local]] = {}
        self._notices: list[str] = []

    async def call(
        self, recipe: Recipe, identity: str, request: Request
    ) -> tuple[Reply | Failure, list[str]]:
        """The outcome, and all that the user should have been told so far."""
        if recipe not in self._models:
            self._models[recipe] = asyncio.create_task(self._open(recipe, identity))
        try:
            return await (await self._models[recipe]).call(request), self._notices
        except CallError as error:
            return (error.kind, str(error)), self._notices
        except (InputError, Unavailable) as error:
            return ("setup", f"a Ray node can't run it: {error}"), self._notices

    async def _open(self, recipe: Recipe, identity: str) -> Local:
        _check_version(self._version)
        model = Local(*recipe)
        await model.open(self._notices.append)
        if model.identity != identity:
            raise InputError("its files there differ from those here in revision, size or time")
        return model


def _check_version(wanted: str) -> None:
    if wanted != VERSION:
        raise Unavailable(f"a Ray node has besbench {VERSION}, not {wanted}")
