"""A model that says what a test tells it to."""

from collections.abc import Callable, Sequence
from uuid import uuid4

from besbench.models.backend import Backend, CallError, Request
from besbench.models.replies import make_reply
from besbench.types import Message, Reply, ToolCall

Answer = str | ToolCall | Reply | Exception


class ScriptedModel(Backend):
    """Give it to `besbench.run` as a model or a judge.

    The script is one answer, or a function from the last message's text to an answer. An answer
    is text, a `ToolCall`, a whole `Reply`, or an exception, which stands for a failed call.
    """

    def __init__(self, script: Answer | Callable[[str], Answer], name: str = "scripted") -> None:
        super().__init__(name)
        self._script = script
        self._identity = uuid4().hex  # Another script of the same name must not get these replies.
        self.calls: list[Sequence[Message]] = []
        """The messages of every call so far."""

    @property
    def identity(self) -> str:
        return self._identity

    async def call(self, request: Request) -> Reply:
        self.calls.append(request.messages)
        script = self._script
        answer = script(request.messages[-1].content) if callable(script) else script
        if isinstance(answer, Exception):
            raise CallError("request", str(answer))
        if isinstance(answer, ToolCall):
            return make_reply("", "stop", tool_calls=[answer])
        return answer if isinstance(answer, Reply) else make_reply(answer, "stop")
