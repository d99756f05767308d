"""The loop: ask the model, run its command, and show it the output."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from besbench.agent import folders
from besbench.benchmark import Context
from besbench.sandbox import Limits
from besbench.types import Message, Sample, Transcript, Turn

_MARK = r"(?ms)^[ \t*]*(COMMAND|ANSWER):\**(.*)"
_FENCED = r"(?ms)\A(`{3,})[\w-]*[ \t\r]*\n(.*?)^\1[ \t\r]*$"
_NOTHING = "(no reply)"  # Some providers reject a conversation that has an empty turn.


@dataclass(frozen=True, kw_only=True)
class Workspace:
    """How to make the folder /work. Paths are strings, since all of this travels as JSON."""

    setup: str = ""
    """A bash script that fills the empty folder, in the sandbox. It must succeed."""
    setup_mounts: Mapping[str, str] = field(default_factory=dict)
    """What only `setup` sees, read-only: for each absolute path inside, a path outside."""
    mounts: Mapping[str, str] = field(default_factory=dict)
    """The same, for `setup` and every command."""
    environment: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=lambda: Limits(seconds=120, disk_bytes=2**30))
    """For each command."""
    fingerprint: str = ""
    """Such as a hash of the mounted files. When it changes, saved outputs are not used."""


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Each is checked before a model call, so the last step can pass the second or third."""

    steps: int = 30
    """Model calls for each piece of work."""
    tokens: int = 1_000_000
    """Read and written, over all of the agent's calls."""
    seconds: float = 3600
    """Spent in calls and commands. Waiting for a turn and rebuilding the folder are free."""


class Action(NamedTuple):
    kind: Literal["command", "answer"]
    text: str


class Output(NamedTuple):
    """What a command gave. Bytes that are not UTF-8 are kept as with `surrogateescape`."""

    status: int
    stdout: str
    stderr: str
    stopped_by: str | None
    seconds: float


class Ending(NamedTuple):
    reason: Literal["answer", "steps", "tokens", "seconds", "context", "refused", "no_reply"]
    answer: str | None = None


class Agent:
    """One model at work in one folder. Use it in a `with` block, which removes the folder.

    To speak another protocol, override `instructions`, `read`, `show` and `recall`.
    """

    instructions = (
        "You work through a bash shell that has no network. Each command runs in a new shell in "
        "/work: files there are kept, while variables, the current directory and background "
        "programs are not. End each reply in one of two ways. To run a command, start a line with "
        "COMMAND: and follow it with the command, which may span lines; you will be shown its "
        "output. When you have finished, start a line with ANSWER: and follow it with your answer."
    )
    reminder = "Your reply had neither COMMAND: nor ANSWER:, so nothing was done."
    output_characters = 10_000
    """The model sees so much of each stream; the middle of a longer one is left out."""

    def __init__(
        self, context: Context, workspace: Workspace, budget: Budget | None = None
    ) -> None:
        self.budget = budget or Budget()
        self.turns: list[Turn] = []
        self.tokens = 0
        self.seconds = 0.0
        self._context = context
        self._plan = asdict(workspace)
        self._history: list[list[str]] = []
        self._messages: list[Message] = []
        self._unseen = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        folders.discard(self._plan, self._history)

    async def work(self, task: str) -> Ending:
        """Go on until an answer or a limit. Later work continues the same conversation."""
        self._unseen = "\n\n".join(filter(None, [self._unseen, task]))
        for _ in range(self.budget.steps):
            # Both sums are of saved figures, so a resumed run stops at the same step.
            if self.turns and self.tokens >= self.budget.tokens:
                return Ending("tokens")
            if self.turns and self.seconds >= self.budget.seconds:
                return Ending("seconds")
            prompt, self._unseen = Message("user", self._unseen), ""
            sent = [Message("system", self.instructions), *self.recall([*self._messages, prompt])]
            reply = await self._context.ask(sent)
            self.turns.append(Turn(prompt.content, reply))
            if reply.refused:
                return Ending("refused")
            if reply.status in ("failed", "not_run"):
                return Ending("context" if reply.failure == "too_long" else "no_reply")
            said = reply.text if reply.answered else _NOTHING
            self._messages += [prompt, Message("assistant", said)]
            self.tokens += reply.input_tokens or sum(len(each.content) for each in sent) // 4
            self.tokens += reply.output_tokens or len(reply.text + reply.reasoning) // 4
            self.seconds += reply.seconds or 0
            if not (action := self.read(said) if reply.answered else None):
                self._unseen = self.reminder
            elif action.kind == "answer":
                return Ending("answer", action.text)
            else:
                output = await self._execute(action.text, self.output_characters)
                self.seconds += output.seconds
                shown = self.show(output).encode(errors="surrogateescape")
                self._unseen = shown.decode(errors="replace")
        return Ending("steps")

    async def run(self, command: str) -> Output:
        """The plugin's own command, such as `git diff`: uncut, unseen and outside the budget."""
        return await self._execute(command, None)

    def transcript(self, sample: Sample, **extra: Any) -> Transcript:
        """What was played. Scorers find the JSON values of `extra` in the sample's."""
        sample = replace(sample, extra={**sample.extra, **extra})
        return Transcript(sample, self.turns, [Message("system", self.instructions)])

    def read(self, reply: str) -> Action | None:
        """What follows the first line that starts with a mark, without any code fence."""
        if not (found := re.search(_MARK, reply)):
            return None
        text = found[2].strip()
        if fenced := re.match(_FENCED, text):
            text = fenced[2].strip()
        elif quoted := re.fullmatch(r"`([^`]+)`", text):
            text = quoted[1]
        return Action("command" if found[1] == "COMMAND" else "answer", text)

    def show(self, output: Output) -> str:
        """What the model is told of a command."""
        end = f"Exit status {output.status}."
        if output.stopped_by:
            end = f"The command was stopped at its {output.stopped_by} limit."
        return "\n".join(filter(None, [output.stdout.rstrip(), output.stderr.rstrip(), end]))

    def recall(self, messages: Sequence[Message]) -> Sequence[Message]:
        """What is sent of the conversation, which starts and ends with the user's turn."""
        return messages

    async def _execute(self, command: str, most: int | None) -> Output:
        job = self._plan, list(self._history), command, most
        try:
            result = await self._context.offload(folders.execute, *job)
        except NotImplementedError:  # A dry run executes nothing, but must count every call.
            result = [0, "(dry run)", "", None, 0]
        self._history.append([command, folders.digest(result)])
        return Output(*result)
