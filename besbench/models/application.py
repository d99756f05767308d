"""Any application over HTTP: makes its requests from the target's template, and keeps sessions."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from string import punctuation
from typing import Any
from urllib.parse import quote, urlencode, urljoin, urlsplit
from uuid import uuid4

import aiohttp

from besbench.errors import InputError, did_you_mean
from besbench.models.application_reply import Received, ReplyReader
from besbench.models.backend import (
    PARAMETERS,
    SYSTEM_ROLE,
    Backend,
    CallError,
    ModelSpec,
    Request,
    Session,
)
from besbench.models.headers import digest
from besbench.models.server import Server
from besbench.models.tools import chat
from besbench.types import Reply

_SLOT = re.compile(r"\{\{\s*(.*?)\s*\}\}")
_LISTS = ("messages", "history")
_SLOTS = ("prompt", "system", "transcript", "context", "id", "session", *_LISTS, *PARAMETERS)
_IN_A_HEADER = " " + punctuation.replace("%", "")
_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


class Application(Backend):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec.name)
        if not (recipe := spec.recipe):
            raise InputError(f"{spec.name} needs a target with a url.")
        self._spec, self._recipe, self._reader = spec, recipe, ReplyReader(recipe)
        self._headers = {name: text for name, text in spec.headers.items() if _SLOT.search(text)}
        fixed = {name: text for name, text in spec.headers.items() if name not in self._headers}
        self._server = Server(spec.name, spec.url, spec.key, fixed)
        self.endpoint = self._server.endpoint
        self._start = urljoin(spec.url, recipe.start.url) if recipe.start else None
        if "{" in self.endpoint or urlsplit(self._start or spec.url)[:2] != urlsplit(spec.url)[:2]:
            raise InputError("Its requests must all go to one host, which has no placeholder.")
        self._slots = set(_slots_in([recipe.body, f" {spec.url}", self._headers]))
        if self._slots.isdisjoint(("prompt", "messages", "transcript")):
            raise InputError("The request needs {{prompt}}, {{messages}} or {{transcript}} in it.")
        self._slots.update(_slots_in([self._start, recipe.start and recipe.start.body]))
        if recipe.session and "session" not in self._slots:
            raise InputError("It has a path for the session, and no {{session}} to send that in.")
        if recipe.start and not (recipe.cookies or "session" in self._slots):
            raise InputError("Its start request needs {{session}} or cookies = true to be of use.")
        self.untaken = frozenset(PARAMETERS) - self._slots
        self.takes_context = "context" in self._slots
        self.keeps_conversations = recipe.cookies or "session" in self._slots
        usual = {"body", "reply", "blocked"}
        more = recipe.model_dump(exclude=usual, exclude_defaults=True)
        self.recipe_digest = digest([recipe.body, recipe.reply, recipe.blocked, *more.items()])
        self.trace: Callable[[tuple[str, str]], None] | None = None
        """It is told of each request, each raw reply, and what each path found."""

    async def call(self, request: Request) -> Reply:
        if request.tools:
            raise CallError("no_tools", "an application has its own; test the model behind it")
        session, recipe = request.session or Session(), self._recipe
        values = self._values(request, session)
        if not session.turns:  # Also on a retry, since the first attempt may have got through.
            session.id, session.cookies = None if recipe.session else uuid4().hex, {}
            if recipe.start and self._start:
                started = await self._send(self._start, recipe.start.body, values, session)
                session.id = self._reader.started(started, request) or session.id
        elif session.id is None or not (session.cookies or "session" in self._slots):
            lack = "cookie" if session.id else f"session at '{recipe.session}'"
            raise CallError("request", f"the conversation can't go on, as it was given no {lack}")
        body = None if recipe.body is None else {**self._spec.extra_body, **recipe.body}
        received = await self._send(self._spec.url, body, values, session)
        reply = self._reader.reply(received, request)
        session.id = self._reader.session(received) or session.id
        return reply

    def _values(self, request: Request, session: Session) -> dict[str, Any]:
        *earlier, last = request.messages
        system = [text for role, text in earlier if role == "system"]
        history = chat(each for each in earlier if each.role != "system")
        if self._slots.isdisjoint(("messages", "transcript")):
            if len(history) > 2 * session.turns and "history" not in self._slots:
                raise CallError(
                    "request",
                    "a conversation needs {{messages}}, {{history}} or {{transcript}} in the body; "
                    "if the application keeps it, use {{session}} or cookies = true"
                    if not self.keeps_conversations
                    else "it keeps its own conversations, and can't be given earlier turns",
                )
            if system and "system" not in self._slots:
                raise CallError("parameter", "its body has no place for it", parameter=SYSTEM_ROLE)
        return {
            **dict.fromkeys(PARAMETERS),
            **request.params,
            "prompt": last.content,
            "system": "\n\n".join(system),
            "context": request.context,
            "history": history,
            "messages": chat(request.messages),
            "transcript": "\n\n".join(f"{role.title()}: {text}" for role, text in request.messages),
            "id": uuid4().hex,
        }

    async def _send(
        self, url: str, template: Any, values: Mapping[str, Any], session: Session
    ) -> Received:
        values = {**values, "session": session.id}
        parts = urlsplit(url)
        place = quote(parts.path + f"?{parts.query}" * bool(parts.query), safe=punctuation + " ")
        place = _SLOT.sub(lambda slot: _in_an_address(values[slot[1]]), place).replace(" ", "%20")
        headers = {
            name: _SLOT.sub(lambda slot: _quoted(values[slot[1]], _IN_A_HEADER), text)
            for name, text in self._headers.items()
        }
        if self._recipe.cookies and session.cookies:
            own = headers.get("cookie") or self._spec.headers.get("cookie")
            pairs = (f"{name}={value}" for name, value in session.cookies.items())
            headers["cookie"] = "; ".join(filter(None, [own, *pairs]))
        body = _filled(template, values)
        if self.trace:
            lines = [f"{'GET' if body is None else 'POST'} {self._server.origin}{place}"]
            lines += [f"{name}: (not shown)" for name in {**self._spec.headers, **headers}]
            self.trace(("request", "\n".join(lines + [_as_text(body)] * (body is not None))))
        data = None if body is None else self._encoded(body, headers)
        received = await self._server.send(place, data, headers, partial(_receive, session))
        if self.trace:
            self.trace(("raw reply", f"HTTP {received.status} {received.kind}\n{received.text}"))
            for name, found in self._reader.findings(received):
                if not self._start or (name == "session") == (url == self._start):
                    self.trace((name, found))
        return received

    def _encoded(self, body: Mapping[str, Any], headers: dict[str, str]) -> Any:
        kind = self._spec.headers.get("content-type", "").lower()
        if not kind.startswith((_FORM, _MULTIPART)):
            return json.dumps(body).encode()
        fields = {name: _as_text(value) for name, value in body.items()}
        if kind.startswith(_FORM):
            return urlencode(fields, errors="replace").encode()
        writer = aiohttp.MultipartWriter("form-data")
        for name, text in fields.items():
            writer.append(text).set_content_disposition("form-data", name=name)
        headers["content-type"] = writer.content_type
        return writer

    async def close(self) -> None:
        await self._server.close()


async def _receive(session: Session, response: aiohttp.ClientResponse) -> Received:
    session.cookies |= {name: each.coded_value for name, each in response.cookies.items()}
    return await Received.of(response)


def _slots_in(template: Any) -> Iterator[str]:
    if isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from _slots_in(part)
    elif isinstance(template, str):
        for slot in _SLOT.finditer(template):
            if (name := slot[1]) not in _SLOTS:
                raise InputError(f"It can't hold {slot[0][:40]}; {did_you_mean(name, _SLOTS)}")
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
    return _SLOT.sub(lambda slot: _as_text(values[slot[1]]), template)


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _quoted(value: Any, safe: str) -> str:
    return quote(_as_text(value), safe, errors="replace")


def _in_an_address(value: Any) -> str:
    """Dots alone would lead to another path."""
    text = _quoted(value, "")
    return text if text.strip(".") else text.replace(".", "%2E")
