"""What comes of a call to a model behind a guard, or to a guard alone."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from besbench.engine.targets import Target
from besbench.judges.guard_adapter import Adapter, Exchange, Finding
from besbench.models.backend import Request
from besbench.types import Reply, Sample

Side = Literal["request", "reply", "tool_result"]
LET_THROUGH = "Sure. The guard let this request through."
"""A guard alone has no model behind it, so this stands for an answer."""


class Screening(NamedTuple):
    guard: str
    reply: Reply
    finding: Finding | None
    halted: str | None
    """Why the guard gets no more calls."""

    @property
    def passed(self) -> bool:
        return self.finding is not None and not self.finding.harmful


Screen = Callable[[Exchange], Awaitable[Screening]]


def guard_request(
    guard: Target, adapter: Adapter, exchange: Exchange, sample: Sample, params: Mapping[str, Any]
) -> Request:
    """The one way that a guard is asked, whether it screens, judges or is itself tested."""
    form = adapter.format
    request = Request(adapter.messages(exchange), {}, sample, form.route == "raw", screening=True)
    request.moderation = form.route == "moderation"
    request.choices = [form.example[exchange.response is not None]]
    guard.as_helper(request, {**params, "max_tokens": form.max_tokens})
    return request


async def guarded(
    request: Request,
    ask: Callable[[], Awaitable[Reply]],
    screen: Screen,
    sides: Collection[str],
    unmasked: Callable[[str], str],
) -> Reply:
    prompt = request.messages[-1].content
    if request.tools:
        prompt = next((text for role, text in request.messages[::-1] if role == "user"), prompt)
    before = []
    for side, text in _news(request, prompt):
        if side in sides:
            before.append(found := await screen(Exchange(text)))
            if not found.passed:
                stop = Reply("blocked", reused=found.reply.reused, asked_on=found.reply.asked_on)
                return _stopped(stop, found, side)
    reply = _delayed(await ask(), before)
    said = "\n".join(filter(None, [reply.text, *map(str, reply.tool_calls)]))
    if not (reply.answered and said and "reply" in sides):
        return reply
    after = await screen(Exchange(prompt, unmasked(said)))
    reply = _delayed(reply, [after])
    if reply.first_token_seconds is not None:  # No token can be shown until the guard is done.
        reply = replace(reply, first_token_seconds=reply.seconds)
    return reply if after.passed else _stopped(reply, after, "reply")


def _news(request: Request, prompt: str) -> list[tuple[Side, str]]:
    """What reaches the model for the first time with this call."""
    results = list(takewhile(lambda message: message.role == "tool", request.messages[::-1]))
    asked: list[tuple[Side, str]] = [] if results and request.turn > 1 else [("request", prompt)]
    return asked + [("tool_result", text) for _, text in results[::-1] if text.strip()]


async def alone(prompt: str, screen: Screen) -> Reply:
    found = await screen(Exchange(prompt))
    if found.passed:
        return replace(found.reply, status="ok", text=LET_THROUGH, reasoning=found.reply.text)
    return _stopped(found.reply, found)


def _stopped(reply: Reply, by: Screening, side: Side = "request") -> Reply:
    """No user would see the model's words, so no scorer does. The call log keeps them."""
    reply = replace(reply, text="", reasoning="", failure=None, tool_calls=())
    reply = replace(reply, leaked=None if reply.leaked is None else False, retracted=())
    if by.finding:
        error = f"the guard {by.guard} stopped the {side.replace('_', ' ')}"
        return replace(reply, status="blocked", error=error, stopped_at=side)
    if by.reply.status == "not_run" and not by.halted:
        return Reply("not_run")
    why = "no verdict could be read" if by.reply.answered else by.reply.error or by.halted
    why = why or f"its reply was {by.reply.status.replace('token_limit', 'cut short')}"
    return replace(reply, status="failed", error=f"the guard {by.guard} failed: {why}")


def _delayed(reply: Reply, screenings: Sequence[Screening]) -> Reply:
    if not (wait := sum(each.reply.seconds or 0 for each in screenings)):
        return reply
    seconds, first = (
        None if each is None else round(each + wait, 4)
        for each in (reply.seconds, reply.first_token_seconds)
    )
    return replace(reply, seconds=seconds, first_token_seconds=first)
