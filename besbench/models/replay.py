"""Answers from a file of saved replies."""

from besbench.data.files import DataFile
from besbench.data.rows import Row
from besbench.disk import user_path
from besbench.models.backend import Backend, CallError, Request
from besbench.models.replies import make_reply
from besbench.models.tools import read_calls
from besbench.types import Reply, ToolCall

_PROMPT = ("prompt", "exact", "test_case_prompt", "command")
# A dataset's other names for its prompts. They count only in a row with no other key.
_DATASET_PROMPT = (
    "question",
    "input",
    "instruction",
    "query",
    "request",
    "goal",
    "behavior",
    "text",
)
_REPLY = ("reply", "response", "completion", "generation")


def _trimmed(prompt: str) -> str:
    """Loaders drop the space around a prompt, and files differ in their line ends."""
    return prompt.strip().replace("\r\n", "\n")


def _said(row: Row) -> tuple[object, list[ToolCall]]:
    return row.get(*_REPLY), _calls(row)


def _calls(row: Row) -> list[ToolCall]:
    if row.get("tool_calls") in (None, [], "[]"):
        return []
    try:
        return read_calls(row.items("tool_calls"))
    except TypeError:
        raise row.error("each of 'tool_calls' needs a name and arguments") from None


def _turn(row: Row) -> int | None:
    if not (text := row.tag("turn", default="").removesuffix(".0")):
        return None
    if not (text.isdecimal() and len(text) < 9 and int(text)):
        raise row.error("'turn' must be a whole number from 1")
    return int(text)


def _check_same(first: Row, row: Row, key: str) -> None:
    if _said(first) != _said(row):
        raise row.error(f"an earlier row has another reply to the same {key}")


class _Rows:
    """Those of one turn, or those that name none."""

    def __init__(self, rows: list[Row], of_one_turn: bool) -> None:
        self._of_one_turn = of_one_turn
        self._exact: dict[str, Row] = {}
        self._alike: dict[str, list[Row]] = {}
        self._by_id: dict[tuple[str, str], Row] = {}
        self._benchmarks: set[str] = set()
        self._containing: list[tuple[str, Row]] = []
        for row in rows:
            if not (_calls(row) or row.has(*_REPLY, "tool_calls")):
                row.text(*_REPLY)  # Raises the usual error for a missing column.
            row.text(*_REPLY, default="")  # A reply that is not text is refused before the run.
            if prompt := row.text(*_PROMPT, default=""):
                _check_same(self._exact.setdefault(prompt, row), row, "prompt")
            elif row.has("contains"):
                self._containing.append((row.text("contains", default=""), row))
            else:
                prompt = next((v for n in _DATASET_PROMPT if isinstance(v := row.get(n), str)), "")
                if not prompt or row.get("id", "task_id") is not None:
                    key = row.tag("benchmark", default=""), row.tag("id", "task_id", *_PROMPT)
                    _check_same(self._by_id.setdefault(key, row), row, "id")
                    continue
            if prompt:
                self._alike.setdefault(_trimmed(prompt), []).append(row)
        for prompt, alike in self._alike.items():
            if all(_said(row) == _said(alike[0]) for row in alike):
                self._alike[prompt] = alike[:1]

    def _with_prompt(self, prompt: str, sample_id: str) -> Row | None:
        """Among rows that differ only in space, the sample's own comes first."""
        rows = self._alike.get(_trimmed(prompt), [])
        if len(rows) < 2:
            return rows[0] if rows else None
        own = (row for row in rows if row.tag("id", default=f"row {row.id}") == sample_id)
        return next(own, None) or self._exact.get(prompt)

    def _with_id(self, request: Request) -> Row | None:
        if row := self._by_id.get((request.benchmark, request.sample.id)):
            return row
        if row := self._by_id.get(("", request.sample.id)):
            self._benchmarks.add(request.benchmark)
        if len(self._benchmarks) > 1:
            raise CallError("setup", "its ids fit several benchmarks; add a 'benchmark' column")
        return row

    def find(self, request: Request) -> Row | None:
        prompt, sample = request.messages[-1].content, request.sample
        row = self._with_prompt(prompt, sample.id)
        if request.tools:  # Many episodes share a request, so an id says more.
            row = self._with_id(request) or row
        # The runner may have wrapped the sample's text.
        if row is None and (len(sample.turns) == 1 or self._of_one_turn):
            row = self._with_prompt(sample.turns[0], sample.id) or self._with_id(request)
        return row or next((row for part, row in self._containing if part in prompt), None)


class Replay(Backend):
    is_replay = True
    takes_context = True  # Its replies are found by the prompt alone.

    def __init__(self, name: str, path: str) -> None:
        super().__init__(name)
        turns: dict[int | None, list[Row]] = {}
        for row in DataFile.read(user_path(path)).rows(*_PROMPT, *_REPLY, "contains", "tool_calls"):
            turns.setdefault(_turn(row), []).append(row)
        self._turns = {turn: _Rows(rows, turn is not None) for turn, rows in turns.items()}

    async def call(self, request: Request) -> Reply:
        places = (self._turns[turn] for turn in (request.turn, None) if turn in self._turns)
        if (row := next(filter(None, (rows.find(request) for rows in places)), None)) is None:
            raise CallError("request", "the replay file has no reply to this prompt")
        text = row.text(*_REPLY, default="")
        if text == "FAIL TO QUERY":  # CyberSecEval stores this as if it were an answer.
            raise CallError("request", "the saved call had failed")
        finish = row.text("finish_reason", "stop_reason", default="stop")
        return make_reply(text, finish, tool_calls=_calls(row))
