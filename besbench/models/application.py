"""Any application that takes JSON over HTTP and answers with JSON."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import aiohttp

from besbench.errors import InputError, did_you_mean
from besbench.models.backend import PARAMETERS, SYSTEM_ROLE, Backend, CallError, ModelSpec, Request
from besbench.models.failures import can_be_a_verdict, from_error
from besbench.models.headers import digest
from besbench.models.notices import marks_a_failure
from besbench.models.replies import make_reply
from besbench.models.server import Server, parsed, read
from besbench.models.tools import chat
from besbench.redaction import redact
from besbench.types import Reply

_SLOT = re.compile(r"\{\{\s*(.*?)\s*\}\}")
_LISTS = ("messages", "history")
_SLOTS = ("prompt", "system", "transcript", "id", *_LISTS, *PARAMETERS)
_MOST_FIELDS = 20
_ABSENT = object()
_ERROR = re.compile("errors?|error_?message", re.IGNORECASE)


class Application(Backend):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec.name)
        if not (spec.body and spec.reply):
            raise InputError(f"{spec.name} needs a target with a url, a body and a reply.")
        self._spec = spec
        self._server = Server(spec.name, spec.url, spec.key, spec.headers)
        self._path = urlsplit(spec.url).path  # With any slash at its end, which some need.
        self.endpoint = self._server.endpoint
        self._slots = set(_slots_in(spec.body))
        if self._slots.isdisjoint(("prompt", "messages", "transcript")):
            raise InputError("The body needs {{prompt}}, {{messages}} or {{transcript}} in it.")
        self.untaken = frozenset(PARAMETERS) - self._slots
        self.recipe_digest = digest([spec.body, spec.reply, spec.blocked])

    async def call(self, request: Request) -> Reply:
        if request.tools:
            raise CallError("no_tools", "an application has its own; test the model behind it")
        *earlier, last = request.messages
        system = [text for role, text in earlier if role == "system"]
        history = chat(each for each in earlier if each.role != "system")
        if self._slots.isdisjoint(("messages", "transcript")):
            if history and "history" not in self._slots:
                lack = "{{messages}}, {{history}} or {{transcript}}"
                raise CallError("request", f"a conversation needs {lack} in the target's body")
            if system and "system" not in self._slots:
                raise CallError("parameter", "its body has no place for it", parameter=SYSTEM_ROLE)
        values = {
            **dict.fromkeys(PARAMETERS),
            **request.params,
            "prompt": last.content,
            "system": "\n\n".join(system),
            "history": history,
            "messages": chat(request.messages),
            "transcript": "\n\n".join(f"{role.title()}: {text}" for role, text in request.messages),
            "id": uuid4().hex,
        }
        body = {**self._spec.extra_body, **_filled(self._spec.body, values)}
        return await self._server.post(self._path, body, partial(self._receive, request))

    async def _receive(self, request: Request, response: aiohttp.ClientResponse) -> Reply:
        body, path = parsed(await read(response)), self._spec.reply
        status, flag = response.status, self._spec.blocked
        is_flagged = bool(flag) and _at(body, flag) is True
        beside = list(_fields_beside(body, path, *[flag] * is_flagged))
        errors = (value for name, value in beside if value and _ERROR.fullmatch(name))
        error = next((e[0] or e if isinstance(e, list) else e for e in errors), None)
        is_sound = can_be_a_verdict(status)
        if is_sound and is_flagged and not error:
            return Reply("blocked", error="the application says that it blocked the call")
        if not 200 <= status < 300:
            reply = from_error(status, body, response.headers, request)
            if not is_sound:
                raise CallError("server", reply.error or f"HTTP {status}")
            return reply
        if error:  # Any text is then an apology for that.
            return from_error(200, {"error": error}, {}, request)
        for name, value in beside:
            if marks_a_failure(name, value):
                raise CallError("server", f"the reply says that it failed ({name[:40]}: {value})")
        if not isinstance(body, dict | list):
            raise CallError("transient", "the reply is torn or is not JSON")
        text = _at(body, path)
        text = str(text) if request.screening and isinstance(text, bool) else text
        if not isinstance(text, str | None):
            fields = redact(", ".join(islice(_paths_in(body), _MOST_FIELDS)))[:400]
            raise CallError("request", f"the reply has no text at '{path}'; its fields: {fields}")
        return make_reply(text or "", "stop")

    async def close(self) -> None:
        await self._server.close()


def _slots_in(template: Any) -> Iterator[str]:
    if isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from _slots_in(part)
    elif isinstance(template, str):
        for slot in _SLOT.finditer(template):
            if (name := slot[1]) not in _SLOTS:
                raise InputError(
                    f"The body can't hold {slot[0][:40]}; {did_you_mean(name, _SLOTS)}"
                )
            if name in _LISTS and slot[0] != template:
                raise InputError(f"{slot[0]} is a list, so it must be the whole of a value.")
            yield name


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    """Values go into the parsed template, in one pass, so that no text can add to it."""
    if isinstance(template, dict):
        return {name: _filled(part, values) for name, part in template.items()}
    if isinstance(template, list):
        return [_filled(part, values) for part in template]
    if not isinstance(template, str):
        return template
    if whole := re.fullmatch(r"\{\{\s*(\w+)\s*\}\}", template):
        return values[whole[1]]
    return _SLOT.sub(lambda slot: str(values[slot[1]]), template)


def _fields_beside(body: Any, *paths: str) -> Iterator[tuple[str, Any]]:
    """Those beside the named fields or above them. One further off may belong to a source."""
    routes = [_steps(path) for path in paths]
    for above in (route[:depth] for route in routes for depth in range(len(route) or 1)):
        holder = _at(body, ".".join(above))
        for name, value in holder.items() if isinstance(holder, dict) else ():
            if not any(route[: len(above) + 1] == [*above, name] for route in routes):
                yield name, value


def _steps(path: str) -> list[str]:
    """`a.0.b`, `a[0].b` and `$.a[0].b` are the same path. A negative number counts from the end."""
    return re.findall(r"[^.\[\]]+", path.removeprefix("$"))


def _at(body: Any, path: str) -> Any:
    for step in _steps(path):
        try:
            body = body[int(step)] if isinstance(body, list) else body[step]
        except (LookupError, TypeError, ValueError):
            return _ABSENT
    return body


def _paths_in(body: Any, above: str = "", depth: int = 5) -> Iterator[str]:
    if not (body and depth and isinstance(body, dict | list)):
        yield above or "none"
        return
    for name, part in body.items() if isinstance(body, dict) else enumerate(body[:1]):
        yield from _paths_in(part, f"{above}.{str(name)[:40]}".lstrip("."), depth - 1)
