"""What one model's calls cost, or may cost."""

from dataclasses import replace

from besbench.engine.budget import Budget
from besbench.models.backend import Request
from besbench.models.prices import Price, list_price
from besbench.models.served import same_model
from besbench.words import Reply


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
    """Add what empty attempts used, since they were paid for too."""
    for name in ("input_tokens", "output_tokens", "cost") if wasted else ():
        values = [value for each in [reply, *wasted] if (value := getattr(each, name)) is not None]
        reply = replace(reply, **{name: sum(values) if values else None})  # type: ignore[arg-type]
    return reply
