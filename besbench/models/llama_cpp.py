"""What only llama.cpp can tell: whether its template drops tools, and how far its replies are."""

import asyncio
from contextlib import suppress
from typing import Any

from besbench.models.server import Server, Unreachable, parsed, read
from besbench.models.tools import PROBE, chat, check_template, offered

_ADVICE = "start llama.cpp with --jinja and a --chat-template-file that has tools and calls"
_POLL_SECONDS = 5


def is_llama_cpp(listing: Any) -> bool:
    match listing:
        case {"data": [{"owned_by": "llamacpp"}, *_]}:
            return True
    return False


class Slots:
    """A reply can take minutes on a CPU, and the server tells how many tokens it has so far."""

    def __init__(self, server: Server) -> None:
        self._server, self._tokens = server, 0
        self._polling: asyncio.Task[None] | None = None

    def tokens(self) -> int:
        """The last count. The server is first asked when someone wants to know."""
        self._polling = self._polling or asyncio.create_task(self._poll())
        return self._tokens

    async def _poll(self) -> None:
        path = f"{self._server.path.removesuffix('/v1')}/slots"
        with suppress(LookupError, TypeError):  # The route can be switched off.
            while True:
                with suppress(Unreachable):  # It answers late while it reads a long prompt.
                    _, slots = await self._server.look_up(path)
                    busy = (slot["next_token"] for slot in slots if slot["is_processing"])
                    states = (each[0] if isinstance(each, list) else each for each in busy)
                    self._tokens = sum(state["n_decoded"] for state in states)
                await asyncio.sleep(_POLL_SECONDS)
        self._tokens = 0

    def stop(self) -> None:
        if self._polling:
            self._polling.cancel()


class ToolTemplate:
    """It takes tools even for a chat template that drops them, so it is asked beforehand."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._is_unasked = False
        self._rendered: str | None = None
        self._asking = asyncio.Lock()

    def note(self, listing: Any) -> None:
        self._is_unasked = is_llama_cpp(listing)

    async def check(self, model: str) -> None:
        async with self._asking:
            if self._is_unasked:
                path = f"{self._server.path.removesuffix('/v1')}/apply-template"
                body = {"messages": chat(PROBE.messages), "tools": offered(PROBE.tools)}
                match parsed(await self._server.post(path, {"model": model, **body}, read)):
                    case {"prompt": str(prompt)}:
                        self._rendered, self._is_unasked = prompt, False
                    case {"error": {"code": 503}}:
                        pass  # It is still loading.
                    case _:
                        self._is_unasked = False  # The call itself will tell what is wrong.
        if self._rendered is not None:
            check_template(self._rendered, _ADVICE)

    async def close(self) -> None:
        await self._server.close()
