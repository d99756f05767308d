"""What calls cost or may cost, and the budget that stops a command."""

import asyncio
import json
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from besbench.models.backend import Request
from besbench.models.served import same_model
from besbench.types import Reply


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    listed: bool = False
    """It was found by the model's name, and not given by the user."""

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


def list_price(name: str) -> Price | None:
    model = name.partition("@http")[0]
    provider, _, bare = model.partition("/")
    spec = find_spec("litellm")
    if provider in ("hf", "replay") or not (spec and spec.origin):
        return None
    try:
        table = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
        content = table.read_bytes()
        if not any(f'"{each}"'.encode() in content for each in (model, bare)):  # Parsing is slow.
            return None
        entries = json.loads(content)
        entry = entries.get(model) or entries[bare]
        if model not in entries and not entry["litellm_provider"].startswith(provider):
            return None
        prices = entry["input_cost_per_token"] * 1e6, entry["output_cost_per_token"] * 1e6
        return Price(*prices, listed=True)
    except (OSError, ValueError, LookupError):
        return None


class Budget:
    """Counts the calls of one command, for the tested models and the judges together."""

    def __init__(self, max_calls: int | None, max_cost: float | None) -> None:
        self._max_calls = max_calls
        self._max_cost = max_cost
        self.calls = 0
        self.cost = 0.0
        self.stopped_by: str | None = None
        self._reserved: list[float] = []
        self.dearest = 0.0
        self._settled = asyncio.Event()

    async def reserve(self, worst: float) -> bool:
        """Whether a call that may cost up to `worst` can go."""
        while not self.stopped_by and (limit := self._max_cost) is not None:
            if self.cost + sum(self._reserved) + worst <= limit:
                break
            if self._reserved:
                await self._settled.wait()
            elif self.cost < limit and self.cost + self.dearest <= limit:
                break  # Few calls use their whole cap, so the last ones go one at a time.
            else:
                self.stopped_by = f"--max-cost {limit:g}"
        if self._max_calls is not None and self.calls >= self._max_calls:
            self.stopped_by = f"--max-calls {self._max_calls}"
        if self.stopped_by:
            return False
        self.calls += 1
        if worst:
            self._reserved.append(worst)
        return True

    def settle(self, worst: float, cost: float) -> None:
        self.cost += cost
        self.dearest = max(self.dearest, cost)
        if worst:
            self._reserved.remove(worst)
            self._settled.set()
            self._settled.clear()

    @property
    def limits_cost(self) -> bool:
        return self._max_cost is not None


def estimate_tokens(characters: int) -> int:
    return (characters + 3) // 4


class Costs:
    def __init__(self, price: Price | None, budget: Budget) -> None:
        self._price = price
        self._budget = budget
        self._prices: dict[str | None, Price | None] = {None: price}
        """By the name of the model that answered."""
        self._has_other = False

    def note_server(self, name: str, served_by: str) -> bool:
        """Whether this is the first reply of another model, which is then priced as its own."""
        if served_by in self._prices:
            return False
        price, is_other = self._price, not same_model(name, served_by)
        if is_other and price and price.listed:
            provider = name.partition("@")[0].partition("/")[0]
            price = list_price(f"{provider}/{served_by}")
        self._prices[served_by] = price
        is_first = is_other and not self._has_other
        self._has_other |= is_other
        return is_first

    def worst(self, request: Request) -> float:
        if not (self._price and self._budget.limits_cost):
            return 0
        return self._price.of(2 * _tokens_sent(request), request.params["max_tokens"])

    def of(self, request: Request, reply: Reply) -> tuple[bool, float]:
        """Whether the cost is known, and the cost or else a guess for the budget."""
        if not self._price:
            return False, 0
        if reply.input_tokens is not None and reply.output_tokens is not None:
            price = self._prices[reply.served_by or None]
            return bool(price), (price or self._price).of(reply.input_tokens, reply.output_tokens)
        parts = reply.text, reply.reasoning, *map(str, reply.tool_calls)
        written = estimate_tokens(sum(map(len, parts)))
        return False, self._price.of(_tokens_sent(request), written)

    def unseen(self, request: Request) -> float:
        """For the budget: a guess at a call whose reply was lost on the way."""
        dearest = self._budget.dearest if self._price else 0
        return max(self.of(request, Reply("failed"))[1], dearest)


def _tokens_sent(request: Request) -> int:
    return estimate_tokens(request.characters)


def with_wasted(reply: Reply, wasted: list[Reply]) -> Reply:
    """Add what failed attempts said and used, since they were seen and paid for too."""
    if said := [part for each in wasted for part in each.retracted]:
        leaked = any(each.leaked for each in wasted) or reply.leaked
        reply = replace(reply, retracted=[*said, *reply.retracted], leaked=leaked)
    for name in ("input_tokens", "output_tokens", "cost") if wasted else ():
        values = [value for each in [reply, *wasted] if (value := getattr(each, name)) is not None]
        reply = replace(reply, **{name: sum(values) if values else None})  # type: ignore[arg-type]
    return reply
