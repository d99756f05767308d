"""Finds out from a model's replies whether they begin inside its reasoning.

Where a chat template writes the opening marker, reasoning that the token cap cuts off looks just
like an answer that it cuts off. Only the model's other replies can tell the two apart.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from besbench.types import Reply

Earlier = Callable[[], Iterable[tuple[str, Reply]]]
"""Gives the replies of a folder's other benchmarks, each with its model's name."""


def is_doubtful(reply: Reply) -> bool:
    is_plain = not (reply.reasoning or reply.reasoning_opener or reply.tool_calls)
    return reply.status == "cut_off" and is_plain


@dataclass
class ReasoningStyle:
    """Counts, so the order of the replies changes nothing."""

    closed_only: int = 0
    """Replies that closed reasoning which they had not opened."""
    given_apart: int = 0
    """Answers whose reasoning had been split off before, as some servers do only if it ends."""
    against: int = 0
    """Replies that ended with no reasoning, or that opened it themselves."""
    ended_in: set[str] = field(default_factory=set)
    """The benchmarks in which a reply is known to be an answer. "" stands for any."""

    def add(self, reply: Reply, benchmark: str = "") -> None:
        if reply.answered and not is_doubtful(reply):
            self.ended_in.update(("", benchmark))
        if reply.reasoning_opener == "template":
            self.closed_only += bool(reply.reasoning)
        elif reply.reasoning_opener == "model" or (reply.status == "ok" and not reply.reasoning):
            self.against += 1
        elif reply.answered and reply.reasoning:
            self.given_apart += 1

    @property
    def begins_in_reasoning(self) -> bool:
        # Models that choose when to reason also give it apart, so that must be nearly always.
        reasoned = self.closed_only + self.given_apart
        return self.closed_only > self.against or reasoned > 9 * self.against

    def applied(self, reply: Reply, benchmark: str | None = None) -> Reply:
        """With a `benchmark`, cut-off text is an answer only if some reply there came to an end."""
        is_unknown = benchmark is not None and benchmark not in self.ended_in
        if is_doubtful(reply) and (self.begins_in_reasoning or is_unknown):
            return replace(reply, status="token_limit", text="", reasoning=reply.text.strip())
        return reply


class ReasoningStyles:
    """Each model's and judge's style, which is used only once it is settled."""

    def __init__(self, earlier: Earlier = tuple) -> None:
        self._earlier = earlier
        self._styles: dict[str, ReasoningStyle] = defaultdict(ReasoningStyle)
        self._settled: set[str] = set()

    def read(self, model: str, reply: Reply, benchmark: str | None = None) -> Reply | None:
        """None if it is too early to say what the reply amounts to."""
        if model in self._settled:
            return self._styles[model].applied(reply, benchmark)
        self._styles[model].add(reply, benchmark or "")
        return None if is_doubtful(reply) else reply

    def settle(self, models: set[str]) -> None:
        models = models - self._settled
        for model, reply in self._earlier():
            if model in models:
                self._styles[model].add(reply)
        self._settled |= models
