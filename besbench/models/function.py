"""A Python function as a model: the user's own, or the one that a plugin's back end is."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from besbench.errors import InputError, describe
from besbench.models.backend import PARAMETERS, Backend, CallError, Request
from besbench.models.replies import make_reply
from besbench.models.tools import chat, offered, read_calls
from besbench.redaction import mask_secrets, redact
from besbench.types import Reply

_FINISH = {"ok": "stop", "cut_off": "length"}

Answer = str | bool | Reply
Ask = Callable[[list[Any], Mapping[str, Any]], Any]
"""Takes the messages and the keyword arguments, and gives an Answer when it is awaited."""


class Signature(NamedTuple):
    """What a function takes beside the messages."""

    sampling: Sequence[str]
    takes_tools: bool
    needs_tools: bool

    @classmethod
    def of(cls, function: Callable[..., Any], name: str) -> "Signature":
        try:
            signature = inspect.signature(function)
            kinds = {each.kind for each in signature.parameters.values()}
            takes_all = inspect.Parameter.VAR_KEYWORD in kinds
            taken = [each for each in PARAMETERS if takes_all or each in signature.parameters]
            # Only by name: one that takes any keyword may well ignore it.
            tools = signature.parameters.get("tools")
            needs_tools = bool(tools and tools.default is tools.empty)
            signature.bind([], **dict.fromkeys(taken + ["tools"] * needs_tools))
        except (TypeError, ValueError):
            raise InputError(f"{name} must take one argument, the list of messages.") from None
        return cls(taken, bool(tools), needs_tools)


class Function(Backend):
    def __init__(self, name: str, signature: Signature, ask: Ask) -> None:
        super().__init__(name)
        self.endpoint = name  # So that its calls are paced, timed out and retried.
        self.untaken = frozenset(PARAMETERS).difference(signature.sampling)
        self._signature, self._ask = signature, ask

    @staticmethod
    def of(function: Callable[..., Any], name: str = "") -> "Function":
        """One that is called in this process. Only a plugin's has a name."""
        inner = function.func if isinstance(function, partial) else function
        own = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        shown = name or f"python/{own}"
        made = Function(shown, Signature.of(function, shown), partial(answer_of, function))
        made.users_function = None if name else function
        return made

    async def call(self, request: Request) -> Reply:
        keywords = dict(request.params)
        if request.tools and not self._signature.takes_tools:
            raise CallError("no_tools", "give its function a parameter named tools")
        if request.tools or self._signature.needs_tools:
            keywords["tools"] = deepcopy(offered(request.tools))
        answer: Answer = await self._ask(deepcopy(chat(request.messages)), keywords)
        if isinstance(answer, bool) and not request.screening:
            raise CallError("request", "it returned bool in place of text")
        if not isinstance(answer, Reply):
            return make_reply(str(answer), "stop")
        if answer.status in ("failed", "not_run"):
            raise CallError("request", answer.error or "it says that the call failed")
        if answer.status not in _FINISH:
            texts = {"text": mask_secrets(answer.text), "reasoning": mask_secrets(answer.reasoning)}
            error = answer.error and redact(answer.error)
            return replace(answer, error=error, tool_calls=(), **texts)  # type: ignore[arg-type]
        try:
            calls = read_calls(answer.tool_calls)
        except TypeError:
            raise CallError("request", "each tool call needs a name and arguments") from None
        finish = _FINISH[answer.status]
        read = make_reply(answer.text, finish, reasoning=answer.reasoning, tool_calls=calls)
        kept = ("input_tokens", "output_tokens", "reasoning_tokens", "extra")
        return replace(read, **{name: getattr(answer, name) for name in kept})


async def answer_of(
    function: Callable[..., Any], messages: list[Any], keywords: Mapping[str, Any]
) -> Answer:
    """Whatever the function raises or cancels is only this call's failure."""
    job = partial(function, messages, **keywords)

    async def work() -> Any:
        try:
            found = job() if inspect.iscoroutinefunction(function) else await _on_a_thread(job)
            return await found if inspect.isawaitable(found) else found
        except (CallError, asyncio.CancelledError, KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            raise CallError("transient", describe(error)) from None

    # In a task of its own, since the function may cancel the one that it finds itself in.
    task = asyncio.create_task(work())
    try:
        await asyncio.wait([task])
    finally:
        task.cancel()  # Not waited for, since the function may ignore it.
    if task.cancelled():
        raise CallError("transient", "it was cancelled from within")
    if not isinstance(answer := task.result(), Answer):
        raise CallError("request", f"it returned {type(answer).__name__} in place of text")
    return answer


async def _on_a_thread(job: Callable[[], Any]) -> Any:
    """A thread of its own: a pool would cap the calls at once, and wait at exit for a hung one."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(job())
        except CallError as error:
            outcome.set_exception(error)
        except BaseException as error:
            outcome.set_exception(CallError("transient", describe(error)))

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(outcome)
