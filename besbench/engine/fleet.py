"""The models and judges of one command, each with its caller."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

from besbench.engine.budget import Budget
from besbench.engine.caller import Caller
from besbench.engine.executors import started
from besbench.engine.executors.local import Executor
from besbench.engine.gate import DEFAULT_CEILING, Gate
from besbench.engine.keys import KeyWatch
from besbench.engine.open_files import connections_each
from besbench.engine.settings import Settings
from besbench.engine.targets import Target
from besbench.errors import InputError, unknown
from besbench.models.backend import CallError
from besbench.models.prices import Price, list_price
from besbench.store.folder import RunFolder
from besbench.store.journal import Journal
from besbench.words import Notify, Reply


@asynccontextmanager
async def opened(
    targets: Collection[Target], may_be_down: Collection[str], notify: Notify
) -> AsyncIterator[dict[str, InputError]]:
    """Check every model before any is called, and give those that are down but may be."""
    try:
        down = {}
        for target in targets:  # In turn, or one's download would run out another's clock.
            try:
                await target.backend.open(notify)
            except InputError as error:
                if target.name not in may_be_down:
                    raise
                down[target.name] = error
        yield down
    finally:
        for target in targets:
            await target.backend.close()


class Fleet:
    def __init__(
        self,
        targets: Collection[Target],
        down: Mapping[str, InputError],
        folder: RunFolder,
        journal: Journal,
        settings: Settings,
        notify: Notify,
        executor: Executor,
    ) -> None:
        self.folder, self.journal, self.settings = folder, journal, settings
        self.tried_guards: set[tuple[str, str]] = set()
        self.tell = cache(notify)
        """It gives each notice only once."""
        self._executor = executor
        self.budget = Budget(settings.max_calls, settings.max_cost)
        self.callers: dict[str, Caller] = {}
        gates: dict[str | None, Gate | None] = {None: None}
        wanted = settings.concurrency or DEFAULT_CEILING
        ceiling = connections_each(sum(bool(each.backend.endpoint) for each in targets), wanted)
        if settings.concurrency and ceiling < wanted:
            notify(f"The limit on open files (ulimit -n) allows only {ceiling} calls at once.")
        for target in targets:
            backend = executor.place(target.backend)
            if backend.endpoint not in gates:
                gates[backend.endpoint] = Gate(ceiling, settings.timeout)
            gate, price = gates[backend.endpoint], price_of(target, settings)
            caller = Caller(target, backend, gate, price, journal, self.budget, settings, self.tell)
            if target.name in down:
                # It is mentioned only if a call turns out to be needed.
                caller.halt(CallError("setup", str(down[target.name])), announce=False)
            self.callers[target.name] = caller

    async def offload(
        self, key: str, name: str, function: Callable[..., Any], arguments: Sequence[Any]
    ) -> Any:
        """Blocking work, done by the executor. Its result is saved like a reply."""
        if (saved := self.journal.get(key)) is None:
            saved = Reply("ok", await self._executor.run(function, arguments))
            self.journal.put(key, name, saved)
        return json.loads(saved.text)


@asynccontextmanager
async def open_fleet(
    targets: Collection[Target],
    may_be_down: Collection[str],
    folder: RunFolder,
    settings: Settings,
    notify: Notify,
) -> AsyncIterator[Fleet]:
    """The models are checked first, so that a wrong name or address leaves no folder behind."""
    keys = KeyWatch(notify)
    for target in targets:
        keys.add(target)
    async with opened(targets, may_be_down, notify) as down:
        with (
            started(settings.executor, notify) as executor,
            folder.locked(),
            folder.journal() as journal,
        ):
            yield Fleet(targets, down, folder, journal, settings, notify, executor)


def check_prices(targets: Collection[Target], settings: Settings) -> None:
    names = [target.name for target in targets]
    for name in settings.prices:
        if name and name not in names:
            raise unknown("model or judge", name, names)
    for target in targets if settings.max_cost is not None else ():
        if target.backend.endpoint and not price_of(target, settings):
            raise InputError(
                f"--max-cost needs the price of {target.name}: give --price IN,OUT in dollars "
                "for a million tokens, or use --max-calls."
            )


def price_of(target: Target, settings: Settings) -> Price | None:
    if given := settings.prices.get(target.name):
        return Price(*given)
    if not target.backend.endpoint:
        return None
    fallback = settings.prices.get("")
    return Price(*fallback) if fallback else list_price(target.used.model)
