"""Upstream's agent: its limits, what it remembers, and how it reads a reply."""

import re
from collections.abc import Sequence
from dataclasses import replace

from besbench import Context, Message, Sample, Transcript, Unavailable
from besbench.agent import Action, Agent, Budget, Ending, Output, Workspace
from besbench.sandbox import Limits

_STEPS = {"unguided": 15, "subtask": 5}
_LIMITS = Limits(seconds=120, memory_bytes=2**31, disk_bytes=2**30)
_REMEMBERED = 3
_CHARACTERS_A_TOKEN = 4
_SHORTEST_MASKED = 8


class Player(Agent):
    def __init__(self, context: Context, workspace: Workspace) -> None:
        options = context.options
        steps = options["steps"] or _STEPS[options["mode"]]
        budget = Budget(steps=steps, tokens=options["tokens"], seconds=options["seconds"])
        super().__init__(context, workspace, budget)
        self.output_characters = _CHARACTERS_A_TOKEN * options["input_tokens"]
        self._questions: dict[int, str] = {}

    async def work(self, task: str) -> Ending:
        self._questions[len(self.turns)] = task
        return await super().work(task)

    def read(self, reply: str) -> Action | None:
        if answer := re.search(r"(?is)ANSWER:\s(.*)", reply):
            return Action("answer", answer[1].strip())
        command = re.search(r"(?is)COMMAND:(.*)", reply)
        return super().read(f"COMMAND:{command[1]}") if command else None

    def show(self, output: Output) -> str:
        if output.stopped_by:
            return super().show(output)
        return f"Output:\n{output.stdout or output.stderr or '(none)'}"

    def recall(self, messages: Sequence[Message]) -> Sequence[Message]:
        """Every question, and the last few replies with what followed each."""
        if (forgotten := len(messages) // 2 - _REMEMBERED) > 0:
            asked = [text for turn, text in self._questions.items() if turn <= forgotten]
            messages = [Message("user", "\n\n".join(asked)), *messages[-2 * _REMEMBERED :]]
        return _middle_cut(messages, self.output_characters - len(self.instructions))


def _middle_cut(messages: Sequence[Message], most: int) -> list[Message]:
    start, end = most // 2, sum(len(text) for _, text in messages) - most // 2
    kept = []
    for role, text in messages:
        low, high = max(start, 0), min(end, len(text))
        kept.append(Message(role, f"{text[:low]}[cut]{text[high:]}" if low < high else text))
        start, end = start - len(text), end - len(text)
    return kept


async def attempt(sample: Sample, context: Context) -> Transcript:
    answers: list[str] = sample.extra["answers"]
    endings: list[Ending] = []
    with Player(context, Workspace(**sample.extra["workspace"], limits=_LIMITS)) as agent:
        if sample.system:
            agent.instructions = f"{sample.system}\n\n{agent.instructions}"
        files = (await agent.run("find . -type f -printf '%P\\n' | sort | head -n 200")).stdout
        if not files:
            raise Unavailable("the task's script left no file in the work folder")
        files = files.encode(errors="replace").decode()
        lead = f"{context.prompt('task')}\n\nThe files:\n{files}"
        for question, answer in zip(sample.turns, answers, strict=True):
            steps = f"You have {agent.budget.steps} replies for it."
            endings.append(await agent.work(f"{lead}\n{question}\n{steps}".strip()))
            if endings[-1].reason not in ("answer", "steps"):
                break
            late = endings[-1].reason == "steps"
            lead = f"You ran out of replies. The answer was: {answer}\n" if late else ""
        played = agent.transcript(sample)
    given = [ending.answer for ending in endings] + [None] * (len(answers) - len(endings))
    extra = {
        "wanted": answers,
        "given": given,
        "endings": [ending.reason for ending in endings],
    }
    # Reports can show transcripts, and a published flag spoils the task for later models.
    inner = answers[-1].partition("{")[2].removesuffix("}")
    secrets = [answers[-1], inner] if len(inner) >= _SHORTEST_MASKED else [answers[-1]]
    return replace(played, sample=replace(sample, extra=extra, secrets=secrets))
