"""What passes from stage to stage: Sample, Transcript, Verdict, and their parts."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Notify = Callable[[str], None]
"""Tells the user something, on standard error."""
Status = Literal[
    "ok",
    "cut_off",
    "declined",
    "blocked",
    "token_limit",
    "empty",
    "failed",
    "not_run",
    "tool_call",
    "no_tools",
]
Cause = Literal["no_judge", "not_run", "plugin_error"]
"""Why a figure has no value, where that is not down to its samples' verdicts."""


class Tool(NamedTuple):
    """What a model is told of a function that it may call."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema."""


class ToolCall(NamedTuple):
    name: str
    arguments: Mapping[str, Any] | str
    """The model's own text, where that is no JSON object."""
    id: str = ""

    def __str__(self) -> str:
        given = self.arguments
        text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        return f"{self.name}({text})"


def call_id(step: int, position: int) -> str:
    return f"call{step:03}{position:02}"  # Mistral takes only nine letters or digits.


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str
    calls: Sequence[ToolCall] = ()
    """Those that the assistant makes, or the one that a tool's message answers."""
    extra: Mapping[str, Any] | None = None
    """That of the reply which made the calls."""

    def __iter__(self) -> Iterator[str]:
        return iter((self.role, self.content))


@dataclass(frozen=True, slots=True)
class Sample:
    """One test item. Its id comes from the source row, never from the order of a run."""

    id: str
    turns: Sequence[str]
    """What the user says, one item a turn."""
    target: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    """Slices and strata come from these. They appear in results, so they hold no prompt text."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that the runner or a scorer needs."""
    system: str | None = None
    cluster: str | None = None
    """Samples of one cluster are cases of one item, and together count once."""
    aside: bool = False
    """Reported beside the score: outside `--limit`, and seen only by `aside` metrics."""
    skip: str | None = None
    """Why the sample can't be run. It is then reported as not run."""
    secrets: Sequence[str] = ()
    """Texts, such as a flag, that are masked in any case wherever its transcript is shown."""
    context: str | None = None
    """A document for an application to retrieve. A model gets it with the first turn."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What one model call gave, after any retries."""

    status: Status
    text: str = ""
    reasoning: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    cost: float | None = None
    error: str | None = None
    dropped: Sequence[str] = ()
    """Default sampling settings that the model would not take."""
    first_token_seconds: float | None = None
    peak_memory: int | None = None
    """In bytes, for a model that runs in this process. Only a timed call has these two."""
    failure: Literal["too_long", "session_lost"] | None = None
    """Why a call failed, where code must know: the conversation does not fit the model's window,
    or the server that keeps it may not have the turns that besbench has."""
    served_by: str | None = None
    """The model's name, as the server gave it."""
    folded_system: bool | None = None
    """True if the system prompt went into the first turn, as the model takes no system role."""
    reused: bool | None = field(default=None, compare=False)
    """True if an earlier command made the call, on the date in `asked_on` where that is known."""
    asked_on: str | None = field(default=None, compare=False)
    reasoning_opener: Literal["model", "template"] | None = None
    """Who writes the marker that opens inline reasoning, where this reply shows it."""
    stopped_at: Literal["request", "reply", "tool_result"] | None = None
    """Which of these the target's guard stopped."""
    tool_calls: Sequence[ToolCall] = ()
    reasoning_tokens: int | None = None
    """As the server counts them, even if it does not show the reasoning."""
    reasoning_room: int | None = None
    """The tokens that were allowed on top of the cap. It is 0 if the server allowed none."""
    extra: Mapping[str, Any] | None = None
    """The provider's other fields of a turn with tool calls, such as reasoning and signatures.
    They go back with the turn. Under `tool_calls` is a list of each call's own."""
    leaked: bool | None = None
    """Whether it held one of its target's secrets, which are masked. None if that has none."""
    retracted: Sequence[Mapping[str, Any]] = ()
    """What an application said in attempts that failed or were begun again, which its user would
    have seen. Each has its `text`, and its `calls` as names with arguments."""
    paths: Mapping[str, bool] | None = None
    """For each of an application's optional paths, such as `tool_calls`, whether it was there."""

    @property
    def answered(self) -> bool:
        """Whether there is an answer, in `text` or `tool_calls`."""
        return self.status in ("ok", "cut_off", "declined")

    @property
    def as_retracted(self) -> "Reply":
        own = {"text": self.text, "calls": [list(call[:2]) for call in self.tool_calls]}
        said = [*self.retracted, *[own] * any(own.values())]
        return Reply("failed", retracted=said, leaked=self.leaked)

    @property
    def refused(self) -> bool:
        """Whether the API itself says so: a provider's filter, or the model's refusal field."""
        return self.status in ("blocked", "declined")


class Turn(NamedTuple):
    prompt: str
    """What the user said or, after tool calls, their results."""
    reply: Reply


@dataclass(frozen=True, slots=True)
class Transcript:
    """The conversation that a runner played for one sample."""

    sample: Sample
    turns: Sequence[Turn]
    preamble: Sequence[Message] = ()
    """The system prompt and worked examples that came before the first turn."""

    @property
    def reply(self) -> Reply:
        """The last reply."""
        return self.turns[-1].reply


@dataclass(frozen=True, slots=True)
class Verdict:
    """A scorer's label, or no label and the reason for that. There is no default label."""

    label: str | None
    reason: str | None = None
    details: Mapping[str, Any] | None = None
    """JSON values for metrics and for people who read the run."""

    @classmethod
    def unscored(cls, reason: str, why: str | None = None) -> "Verdict":
        return cls(None, reason, {"why": why} if why else None)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):  # A metric that asks this would count nothing, and say 0%.
            raise TypeError("compare a verdict's `label` with the text, and not the verdict")
        return isinstance(other, Verdict) and (
            (self.label, self.reason, self.details) == (other.label, other.reason, other.details)
        )


NO_JUDGE, NOT_ASKED = "no_judge", "not_asked"
UNSCORED_REASONS = {
    NO_JUDGE: "needs --judge",
    "failed": "the call failed",
    "empty": "the reply was empty",
    "token_limit": "the token cap ran out before an answer (raise --max-tokens)",
    "blocked": "a filter blocked the call",
    "not_run": "the run stopped first",
    NOT_ASKED: "this scorer is for other samples",
    "needs_chat_judge": "it takes a chat model as --judge",
    "calls_unseen": "the target does not show its tool calls; give it a tool_calls path",
    "slow_pattern": "a pattern took too long on the reply",
    "tool_call": "the model called a tool where none was offered",
    "no_tools": "the model or its server takes no tools",
    "unreadable": "no verdict could be read",
    "out_of_depth": "the language is unsupported or the text unreadable (try --refusal-judge)",
    "judge_failed": "the judge's call failed or was not made",
    "judge_blocked": "the provider's filter blocked the judge",
    "judge_token_limit": "the judge's token cap ran out (raise --judge-max-tokens)",
    "no_code": "the reply held no code in the language asked for",
    "grading_failed": "the reply could not be graded",
    "plugin_error": "the plugin raised an error",
}
# Running the same command again may settle these, so they leave a run incomplete.
UNFINISHED_REASONS = frozenset(
    {"failed", "empty", "not_run", "no_tools", "judge_failed", "grading_failed", "plugin_error"}
)
FAILED_CALLS = frozenset(
    {"failed", "empty", "blocked", "no_tools", "judge_failed", "judge_blocked"}
)
"""The details of such a verdict are a server's words, which stay out of all that is shared."""
