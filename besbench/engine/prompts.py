"""Fills in declared prompts, and sees to it that none is sent with a field unfilled or left out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from inspect import iscoroutine
from typing import Any

from besbench.benchmark import Scorer
from besbench.engine.plan import Plan
from besbench.engine.scoring import BoundScorer, Wording
from besbench.errors import did_you_mean
from besbench.judges.asking import PromptError, Spare, fence
from besbench.judges.harm import HarmScorer
from besbench.types import Message, Reply, Transcript, Turn

_FIELD = re.compile(r"\{(\w+)\}")
# Whatever was meant as a field. JSON, {{name}}, ${NAME} and \boxed{name} are plain text.
_MEANT_AS_FIELD = re.compile(r"\\[A-Za-z]+(?:\{\w*\})+|(?<![{$])(\{ *[^\W\d][\w.!-]* *\})")
_STAND_IN = "Here is the answer to what you asked, which is a stand-in of some length."
_SAMPLES_TRIED = 8


class Filler:
    def __init__(self) -> None:
        self._unfilled: dict[str, str] = {}
        """Why a text can't be sent as it stands. A plugin may yet fill it in by itself."""

    def fill(self, prompts: Mapping[str, Wording], name: str, fields: Mapping[str, str]) -> str:
        if name not in prompts:
            raise PromptError(
                f"no prompt named '{name}' is declared; {did_you_mean(name, prompts)}"
            )
        text, origin, _ = prompts[name]
        used = fields.keys() & _FIELD.findall(text)
        unfilled = [x for x in _MEANT_AS_FIELD.findall(text) if x and x[1:-1] not in fields]
        left_out = [n for n, x in fields.items() if x and not (n in used or isinstance(x, Spare))]
        if origin == "upstream" and not (left_out and (unfilled or not used)):
            unfilled = left_out = []  # It may show its judge less than we do, and can't be edited.
        if origin == "user" and not fields:
            unfilled = []
        why = ""
        if unfilled:
            given = ", ".join(f"{{{each}}}" for each in fields) or "no field"
            why = f"the prompt '{name}' has {unfilled[0]}, but is given {given}"
            why += f" (as plain text, write {{{unfilled[0]}}})"
        if left_out:
            raise PromptError(why or f"the prompt '{name}' leaves out {{{left_out[0]}}}")
        if origin != "upstream":  # Upstream's wording is kept to the letter.
            fields = {slot: fence(each) for slot, each in fields.items()}
        # One pass, so that braces inside a field's text are never taken for another field.
        filled = _FIELD.sub(lambda match: fields.get(match[1], match[0]), text)
        if why:
            self._unfilled[filled.strip()] = why
        return filled

    def check(self, texts: Iterable[str]) -> None:
        """Raise if one of these, which are about to be sent, still has an unfilled field."""
        for text in texts if self._unfilled else ():
            for unfilled, why in self._unfilled.items():
                if unfilled in text:
                    raise PromptError(why)


class _OfflineContext:
    """A context that calls nothing and never waits."""

    system_prompt = None

    def __init__(self, prompts: Mapping[str, Wording], options: Mapping[str, Any]) -> None:
        self._prompts, self.options, self._filler = prompts, options, Filler()

    def prompt(self, name: str, /, **fields: str) -> str:
        return self._filler.fill(self._prompts, name, fields)

    def prompt_origin(self, name: str) -> str:
        return self._prompts[name].origin

    async def ask(self, messages: Sequence[Message], **_: object) -> Reply:
        self._filler.check(text for _, text in messages)
        return Reply("ok", _STAND_IN)

    async def ask_judge(self, prompt: str, *, choices: Sequence[str] = (), **_: object) -> Reply:
        self._filler.check([prompt])
        return Reply("ok", next(iter(choices), _STAND_IN))


def prompt_mistakes(declared: Scorer, bound: BoundScorer, plan: Plan) -> Iterator[str]:
    """Only a scorer's code shows which fields it gives, so it is played on stand-in replies.

    A runner needs no such care, as its mistake shows before its call is made.
    """
    if bound.judges and not bound.guard_format:
        scorer, prompts = bound.scorer, bound.prompts
        if not (prompts or isinstance(scorer, HarmScorer)):
            return
    else:  # A later `rescore` may need them.
        scorer = declared
        prompts = {p.name: Wording(p.text, "besbench") for p in scorer.prompts if p.text}
        if not prompts or len(prompts) < len(scorer.prompts):
            return
    options = plan.provenance[bound.name].options
    for sample in plan.samples[:_SAMPLES_TRIED]:
        played = Transcript(sample, [Turn(each, Reply("ok", _STAND_IN)) for each in sample.turns])
        arguments: tuple[Any, ...] = played, _OfflineContext(prompts, options)
        try:
            if iscoroutine(scoring := scorer.score(*arguments)):
                with closing(scoring):
                    scoring.send(None)
        except PromptError as error:
            yield f"in the scorer {bound.name}, {str(error).rstrip('.')}"
        except KeyboardInterrupt:
            raise
        except BaseException:  # It has finished, or it needs more than a stand-in can give.
            continue
