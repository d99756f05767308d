"""A Python function as a model: the user's own, or the one that a plugin's back end is."""

import asyncio
import inspect
import runpy
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from besbench.disk import user_path
from besbench.errors import InputError, describe, did_you_mean
from besbench.models.backend import PARAMETERS, Backend, CallError, ModelSpec, Request
from besbench.models.code_digest import CodeDigest
from besbench.models.replies import make_reply
from besbench.models.tools import chat, offered, read_calls
from besbench.redaction import mask_secrets, redact
from besbench.words import Reply

_FINISH = {"ok": "stop", "cut_off": "length"}


class Function(Backend):
    def __init__(
        self, name: str, function: Callable[..., Any], with_values: bool, file: str = ""
    ) -> None:
        """`with_values` ties its replies to the values that it reads, and not only to its code."""
        super().__init__(name)
        self.endpoint = name  # So that its calls are paced, timed out and retried.
        self._function = function
        try:
            signature = inspect.signature(function)
            kinds = {each.kind for each in signature.parameters.values()}
            takes_all = inspect.Parameter.VAR_KEYWORD in kinds
            taken = [each for each in PARAMETERS if takes_all or each in signature.parameters]
            # Only by name: one that takes any keyword may well ignore it.
            self._tools = tools = signature.parameters.get("tools")
            self._no_tools: dict[str, Any] = {}
            if tools and tools.default is tools.empty:
                self._no_tools = {"tools": []}
            signature.bind([], **dict.fromkeys(taken), **self._no_tools)
        except (TypeError, ValueError):
            raise InputError(f"{name} must take one argument, the list of messages.") from None
        self.untaken = frozenset(PARAMETERS).difference(taken)
        self._code = CodeDigest(function, with_values, file)
        self.recipe_digest = self._code.value

    @classmethod
    def of(cls, function: Callable[..., Any], with_values: bool) -> "Function":
        inner = function.func if isinstance(function, partial) else function
        name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        return cls(f"python/{name}", function, with_values)

    @classmethod
    def named(cls, spec: ModelSpec) -> "Function":
        """From `python/FILE.py:NAME` or `python/MODULE:NAME`."""
        place, _, name = spec.model.rpartition(":")
        if not (place and name.isidentifier()):
            raise InputError(f"Write {spec.name} as python/FILE.py:NAME or python/MODULE:NAME.")
        path = user_path(place) if place.endswith(".py") else None
        if path and not path.is_file():
            raise InputError(f"{path} does not exist.")
        if (folder := str(path.absolute().parent if path else Path.cwd())) not in sys.path:
            sys.path.append(folder)  # For the modules beside it.
        try:
            found = runpy.run_path(str(path)) if path else vars(import_module(place))
        except (Exception, SystemExit) as error:
            raise InputError(f"{place} can't be loaded: {describe(error)}.") from None
        if not callable(found.get(name)):
            guess = did_you_mean(name, [each for each in found if callable(found[each])])
            raise InputError(f"{place} has no function named '{name}'; {guess}")
        return cls(spec.name, found[name], not spec.version, found.get("__file__") or "")

    async def call(self, request: Request) -> Reply:
        if request.tools and not self._tools:
            raise CallError("no_tools", "give its function a parameter named tools")
        tools = {"tools": deepcopy(offered(request.tools))} if request.tools else self._no_tools
        job = partial(self._function, chat(request.messages), **request.params, **tools)
        answer = job() if inspect.iscoroutinefunction(self._function) else await _on_a_thread(job)
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, str) or (request.screening and isinstance(answer, bool)):
            return make_reply(str(answer), "stop")
        if not isinstance(answer, Reply):
            raise CallError("request", f"it returned {type(answer).__name__} in place of text")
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
        counts = ("input_tokens", "output_tokens", "reasoning_tokens")
        return replace(read, **{name: getattr(answer, name) for name in counts})

    async def close(self) -> None:
        self._code.note_own_changes()


async def _on_a_thread(job: Callable[[], Any]) -> Any:
    """A thread of its own: a pool would cap the calls at once, and wait at exit for a hung one."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(job())
        except CallError as error:
            outcome.set_exception(error)
        except BaseException as error:  # Even SystemExit is only this call's failure.
            outcome.set_exception(CallError("transient", describe(error)))

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(outcome)
