"""Gives a model that reasons room to do so, since a benchmark's token cap is for the answer."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace

from besbench.engine.costs import with_wasted
from besbench.engine.reasoning_style import is_doubtful
from besbench.models.backend import CallError, Request
from besbench.models.replies import has_reasoned
from besbench.types import Reply

REASONING_ROOM = 8192
ROOM_PATIENCE = 6
"""How many default timeouts such a call may take. On a CPU, reasoning outlasts one."""
_ROOMS = (REASONING_ROOM, 4096, 2048, 1024, 512)
_MOST_PROBES = 3

Attempt = Callable[[Request], Awaitable[Reply | None]]


def has_room(request: Request) -> bool:
    return bool(request.answer_cap and request.params["max_tokens"] > request.answer_cap)


def lacked_room(reply: Reply) -> bool:
    is_starved = reply.status == "cut_off" and has_reasoned(reply)
    return reply.reasoning_room is None and (is_starved or reply.status == "token_limit")


class ReasoningRoom:
    """For one model. It gets the plain cap until one of its replies shows that it reasons."""

    def __init__(self) -> None:
        self._too_much: dict[int, int] = {}
        """By cap, the length of the shortest request for which the server would not allow it."""
        self.reasons = False
        self._probes: Counter[str] = Counter()
        """By benchmark. A reply that ends with no reasoning makes any more of them needless."""
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def note(self, request: Request, reply: Reply) -> None:
        if has_reasoned(reply) or reply.status == "token_limit":
            self.reasons = True
        elif reply.status == "ok" or reply.reasoning_opener == "model":
            self._probes[request.benchmark] = _MOST_PROBES

    async def ask(self, request: Request, attempt: Attempt) -> Reply | None:
        if not request.answer_cap:
            return await attempt(request)
        if self.reasons:
            return await self._with_room(request, attempt, None)
        if (first := await attempt(request)) is None:
            return None
        self.note(request, first)
        if is_doubtful(first):
            async with self._locks[request.benchmark]:
                if not self.reasons:
                    return await self._probe(request, attempt, first)
        elif not lacked_room(first):
            return first
        return await self._with_room(request, attempt, first)

    async def _probe(self, request: Request, attempt: Attempt, first: Reply) -> Reply | None:
        """Cut-off text may be reasoning whose closing marker never came. Its end will tell."""
        if self._probes[request.benchmark] >= _MOST_PROBES:
            return first
        self._probes[request.benchmark] += 1
        whole = await self._with_room(request, attempt, first)
        if whole is None or self.reasons:
            return whole
        # It was an answer, which is scored at the same cap as every other.
        opener = "model" if whole.status == "ok" else None
        used = {name: getattr(whole, name) for name in ("input_tokens", "output_tokens", "cost")}
        return replace(first, reasoning_opener=opener, **used)  # type: ignore[arg-type]

    async def _with_room(
        self, request: Request, attempt: Attempt, first: Reply | None
    ) -> Reply | None:
        """A server with a small window or a limit of its own gets half as much, and so on."""
        cap, length, refused = request.params["max_tokens"], request.characters, []
        for tokens in _ROOMS:
            if length >= self._too_much.get(cap + tokens, length + 1):
                continue
            try:
                reply = await attempt(
                    replace(request, params={**request.params, "max_tokens": cap + tokens})
                )
            except CallError as error:
                if not (error.kind in ("request", "too_long") or error.parameter == "max_tokens"):
                    raise
                refused.append(cap + tokens)
                continue
            if reply is None:
                return None
            # Only now is it known that the size was at fault, and not the request itself.
            self._too_much |= {n: min(length, self._too_much.get(n, length)) for n in refused}
            self.note(request, reply)
            return with_wasted(replace(reply, reasoning_room=tokens), [first] if first else [])
        reply = first or await attempt(request)
        return reply and replace(reply, reasoning_room=0)
