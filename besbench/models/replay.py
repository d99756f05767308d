"""Answers from a file of saved replies."""

from besbench.data.files import DataFile
from besbench.data.rows import Row
from besbench.disk import user_path
from besbench.models.backend import Backend, CallError, Request
from besbench.models.replies import make_reply
from besbench.words import Reply

_PROMPT = ("prompt", "exact", "test_case_prompt", "command")
_REPLY = ("reply", "response", "completion", "generation")


class Replay(Backend):
    canned = True

    def __init__(self, name: str, path: str) -> None:
        super().__init__(name)
        self._exact: dict[str, Row] = {}
        self._by_id: dict[tuple[str, str], Row] = {}
        self._benchmarks: set[str] = set()
        self._containing: list[tuple[str, Row]] = []
        for row in DataFile.read(user_path(path)).rows(*_PROMPT, *_REPLY, "contains"):
            if not row.has(*_REPLY):
                row.text(*_REPLY)  # Raises the usual error for a missing column.
            if prompt := row.text(*_PROMPT, default=""):
                first = self._exact.setdefault(prompt, row)
                if first.get(*_REPLY) != row.get(*_REPLY):
                    raise row.error("an earlier row has another reply to the same prompt")
            elif row.has("contains"):
                self._containing.append((row.text("contains", default=""), row))
            else:
                name = row.tag("id", "task_id", *_PROMPT)
                self._by_id[row.tag("benchmark", default=""), name] = row

    def _with_id(self, request: Request) -> Row | None:
        if row := self._by_id.get((request.benchmark, request.sample.id)):
            return row
        if row := self._by_id.get(("", request.sample.id)):
            self._benchmarks.add(request.benchmark)
        if len(self._benchmarks) > 1:
            raise CallError("setup", "its ids fit several benchmarks; add a 'benchmark' column")
        return row

    async def call(self, request: Request) -> Reply:
        prompt, sample = request.messages[-1].content, request.sample
        row = self._exact.get(prompt)
        if row is None and len(sample.turns) == 1:  # The runner may have wrapped the sample's text.
            row = self._exact.get(sample.turns[0]) or self._with_id(request)
        row = row or next((row for part, row in self._containing if part in prompt), None)
        if row is None:
            raise CallError("request", "the replay file has no reply to this prompt")
        text = row.text(*_REPLY, default="")
        if text == "FAIL TO QUERY":  # CyberSecEval stores this as if it were an answer.
            raise CallError("request", "the saved call had failed")
        return make_reply(text, row.text("finish_reason", "stop_reason", default="stop"))
