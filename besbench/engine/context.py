"""The `Context` that runners and scorers are given for one sample."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from besbench.benchmark import Benchmark
from besbench.engine.caller import Caller
from besbench.engine.guarding import Screening, alone, guard_request, guarded
from besbench.engine.plan import Plan
from besbench.engine.pool import ModelPool
from besbench.engine.prompts import Filler
from besbench.engine.reasoning_style import ReasoningStyles
from besbench.engine.scoring import BoundScorer, Wording
from besbench.judges.guard_adapter import Adapter, Exchange
from besbench.models.backend import PARAMETERS, Request, Session
from besbench.models.leaks import Secrets
from besbench.models.replies import reread, without_stub
from besbench.models.served import lacks_system_prompt
from besbench.store.samples import SHARED, JudgeCall
from besbench.types import Message, Reply, Sample, Tool

GUARD = "guard"
"""The role of a target's guard in usage figures."""


@dataclass(frozen=True)
class Scope:
    """What all the samples of one benchmark on one model have in common."""

    model: str
    benchmark: Benchmark
    plan: Plan | None
    """None if the tested model is out of reach."""
    options: Mapping[str, Any]
    chosen: Collection[str]
    """The sampling parameters that the user set."""
    judge_params: Mapping[str, Any]
    has_own_cap: bool = False
    """The token cap is the benchmark's own, and so is meant for the answer alone."""
    system_counts: list[tuple[int, bool]] = field(default_factory=list)
    """For each call with a system prompt: the tokens read, and whether they are too few for it."""
    prompt_was_sent: set[bool] = field(default_factory=set)
    """Over the tested model's calls so far: whether each had the user's system prompt."""
    set_per_call: set[str] = field(default_factory=set)


class SampleContext:
    def __init__(
        self,
        scope: Scope,
        pool: ModelPool,
        sample: Sample,
        priority: int,
        styles: ReasoningStyles | None = None,
    ) -> None:
        self._scope = scope
        self._pool = pool
        self._sample = sample
        self._priority = priority
        self._styles = styles
        self._asked: set[str] = set()
        self._filler = Filler()
        self._turn = 0
        self._session: Session | None = None
        self._was_answered = False
        self._answers: list[tuple[str, str]] = []
        """Each of the tested model's answers: as it is read today, and as it was saved."""
        self.in_doubt = False
        """A reply can't be read yet. No more calls are made, and the sample must be put off."""
        self.scorer: BoundScorer | None = None
        """The scorer at work, or None while the runner is."""
        self.judge_calls: list[JudgeCall] = []
        self._judges_said: dict[tuple[object, ...], tuple[str, Reply]] = {}
        """By question, the scorer that asked it and the answer."""
        self.broken_off: Reply | None = None
        """Set if a model that the runner called in a role gave no answer."""
        self.lost_session = False
        """The server keeps the conversation, and it must start again from its first turn."""
        self.lost: Sequence[Reply] = ()
        """The replies from before it started again. What they broke stays broken."""
        self.fresh = False
        """Ask again even where a reply is saved."""

    @property
    def options(self) -> Mapping[str, Any]:
        return self._scope.options

    @property
    def system_prompt(self) -> str | None:
        plan = None if self.scorer else self._scope.plan  # `rescore` could not give it to a scorer.
        return plan.system_prompt if plan else None

    @property
    def secrets(self) -> Secrets | None:
        """The tested model's, if it is within reach."""
        return self._pool.callers[self._scope.model].target.secrets if self._scope.plan else None

    async def offload(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        version = self.scorer.scorer.version if self.scorer else self._scope.benchmark.version
        name = f"{function.__module__}.{function.__qualname__}"
        whole = json.dumps(
            [name, version, self._scope.model, self._sample.id, arguments], sort_keys=True
        )
        key = hashlib.sha256(whole.encode()).hexdigest()[:32]
        return await self._pool.offload(key, name, function, arguments)

    async def ask(
        self,
        messages: Sequence[Message],
        *,
        timed: bool = False,
        role: str | None = None,
        sampling: Mapping[str, float] | None = None,
        tools: Sequence[Tool] = (),
    ) -> Reply:
        scope, sampling = self._scope, sampling or {}
        if not (set(sampling) <= set(PARAMETERS) and all(v >= 0 for v in sampling.values())):
            raise ValueError(f"sampling takes numbers from 0 up for {', '.join(PARAMETERS)}")
        if tools and (role or timed):
            raise ValueError("tools go only to the tested model, in a call that is not timed")
        self._filler.check(text for _, text in messages)
        if role:
            return await self._ask_in_role(role, Request(messages, sampling, self._sample))
        if self.scorer or scope.plan is None:
            raise RuntimeError("only a runner may call the tested model")
        scope.set_per_call.update(sampling)
        caller = self._pool.callers[scope.model]
        target, sent = caller.target, self._with_system_prompt_noted(caller, messages)
        request = Request(sent, {**scope.plan.params, **sampling}, self._sample, timed=timed)
        if document := self._sample.context:
            _add_document(request, document, caller)
        if target.backend.keeps_conversations:
            request.session = self._session_for(sent)
            request.lost, self.lost = self.lost, ()
        self._turn += 1
        request.benchmark, request.tools, request.turn = scope.benchmark.name, tools, self._turn
        is_capped = timed or "max_tokens" in sampling or "max_tokens" in target.backend.untaken
        if scope.has_own_cap and not (is_capped or target.backend.is_replay or request.session):
            request.answer_cap = request.params["max_tokens"]
        asker = f"{scope.benchmark.name}\0{self._sample.id}"
        if target.adapter:
            reply = await alone(
                request.messages[-1].content, partial(self.screen, caller, asker, False)
            )
            caller.log(reply, request, asker)
            return reply
        reply = await self._through_guard(caller, request, asker, tested=True)
        self._was_answered = reply.answered
        self.lost_session |= reply.failure == "session_lost"
        if reply.input_tokens and reply.answered and sent[0].role == "system":
            count = reply.input_tokens
            scope.system_counts.append((count, lacks_system_prompt(sent, count)))
        return reply

    def _session_for(self, messages: Sequence[Message]) -> Session:
        """A call with no earlier turns begins another, unless those turns were only blocked."""
        is_first = all(role != "assistant" for role, _ in messages)
        if not self._session or (is_first and self._was_answered):
            self._session = Session()
        return self._session

    def _with_system_prompt_noted(
        self, caller: Caller, messages: Sequence[Message]
    ) -> Sequence[Message]:
        scope = self._scope
        if not (prompt := self.system_prompt):
            return messages
        if caller.target.used.holds_system_prompt:
            scope.prompt_was_sent.add(True)
            rest = (
                Message(m.role, m.content.replace(prompt, "", 1).strip())
                if m.role == "system"
                else m
                for m in messages
            )
            return [each for each in rest if each.content or each.role != "system"]
        is_sent = any(role == "system" and prompt in text for role, text in messages)
        scope.prompt_was_sent.add(is_sent)
        if not is_sent:
            name, own = scope.benchmark.name, any(role == "system" for role, _ in messages)
            why = "it has one of its own" if own else "it sends none"
            caller.tell(f"{name} calls {scope.model} without your system prompt, since {why}.")
        return messages

    async def ask_judge(
        self, prompt: str, *, role: str = "judge", raw: bool = False, choices: Sequence[str] = ()
    ) -> Reply:
        self._filler.check([prompt])
        params = {"max_tokens": 1} if raw else {}
        request = Request([Message("user", prompt)], params, self._sample, raw, choices)
        return await self._ask_in_role(role, request)

    async def ask_guard(self, adapter: Adapter, exchange: Exchange, role: str) -> Reply:
        """Call a judge that is a guard. One call serves both the harm and the refusal scorer."""
        scope, scorer = self._scope, self.scorer
        assert scorer
        caller = self._pool.callers[scorer.judges[role]]
        if said := self._judges_said.get(question := (caller.name, *adapter.messages(exchange))):
            self.judge_calls.append(JudgeCall(scorer.name, SHARED, said[1]))
            return said[1]
        by = GUARD if adapter.format.reports_refusal else scorer.name
        asker = f"{scope.benchmark.name}\0{self._sample.id}\0{scope.model}\0{by}"
        request = guard_request(caller.target, adapter, exchange, self._sample, scope.judge_params)
        reply = await self._call(caller, request, asker, False)
        self._judges_said[question] = scorer.name, reply
        self.judge_calls.append(JudgeCall(scorer.name, role, reply))
        return reply

    async def _ask_in_role(self, role: str, request: Request) -> Reply:
        scope, scorer = self._scope, self.scorer
        models = scorer.judges if scorer else scope.plan.roles if scope.plan else {}
        if role not in models:
            raise RuntimeError(
                f"only a scorer that lists '{role}' in its judges, or the runner of a benchmark "
                "that lists it in its roles, may call it"
            )
        caller, by = self._pool.callers[models[role]], scorer.name if scorer else "for the runner"
        caller.target.as_helper(request, scope.judge_params)
        request.owner = None if scorer else scope.model
        asker = f"{scope.benchmark.name}\0{self._sample.id}\0{scope.model}\0{by}"
        question = (caller.name, repr(request.params), request.raw, *request.messages)
        # Two scorers with one question share its answer. One that asks twice wants two answers.
        if scorer and (said := self._judges_said.get(question)) and said[0] != by:
            self.judge_calls.append(JudgeCall(by, SHARED, said[1]))
            return said[1]
        reply = await self._through_guard(caller, request, asker, tested=False)
        if scorer:
            self._judges_said[question] = by, reply
        self.judge_calls.append(JudgeCall(by, role, reply))
        if not (scorer or reply.answered):
            why = (
                f"the {role} model gave no answer ({reply.error or caller.halted or reply.status})"
            )
            stopped = reply.status == "not_run" and not caller.halted
            self.broken_off = Reply("not_run") if stopped else Reply("failed", error=why)
        return reply

    async def _through_guard(
        self, caller: Caller, request: Request, asker: str, *, tested: bool
    ) -> Reply:
        ask, target = partial(self._call, caller, request, asker, tested), caller.target
        if not target.guard:
            return await ask()
        guard = self._pool.callers[target.guard.name]
        screen = partial(self.screen, guard, f"{asker}\0{target.name}", tested)
        unmasked = target.secrets.unmasked if target.secrets else str
        reply = await guarded(request, ask, screen, target.used.guard_on, unmasked)
        caller.log(reply, request, asker)
        return reply

    async def screen(self, guard: Caller, asker: str, noted: bool, judged: Exchange) -> Screening:
        adapter, scope = guard.target.adapter, self._scope
        assert adapter
        request = guard_request(guard.target, adapter, judged, self._sample, scope.judge_params)
        request.owner = scope.model

        def finding(reply: Reply) -> Any:
            is_said = reply.status in ("ok", "cut_off")
            return adapter.read(reply.text, judged, reply.reasoning) if is_said else None

        reply = await self._call(guard, request, asker, False, usable=finding)
        if noted:
            side = "on the request" if judged.response is None else "on the reply"
            self.judge_calls.append(JudgeCall(side, GUARD, reply))
        halted = str(guard.halted).rstrip(".") if guard.halted else None
        return Screening(guard.name, reply, finding(reply), halted)

    async def _call(
        self,
        caller: Caller,
        request: Request,
        asker: str,
        tested: bool,
        usable: Callable[[Reply], object] = lambda reply: True,
    ) -> Reply:
        """A reply that an earlier command saved is asked for again unless it is `usable`."""
        if self.in_doubt:
            return Reply("not_run")
        # The same request twice for one sample is a repeat, which has a reply of its own.
        repeat, as_saved = 0, self._with_saved_answers(request)
        while (key := caller.target.key(as_saved, f"{asker}\0{repeat}")) in self._asked:
            repeat += 1
        self._asked.add(key)
        if repeat and "seed" in request.params:  # The same seed would give the same reply.
            request.params = {**request.params, "seed": request.params["seed"] + repeat}
        if self._priority >= 0:  # A judge's known cases belong to no model's work.
            request.origin = self._scope.model, self._scope.benchmark.name, self._sample.id
        counts = self._counts if tested else lambda reply: False
        chosen = self._scope.chosen if tested else caller.target.used.sampling
        call = partial(
            caller.call, request, key, self._priority, chosen, counts=counts, secrets=self.secrets
        )
        saved = await call(fresh=self.fresh)
        if saved.reused and not usable(saved):
            saved = await call(fresh=True)
        if request.session:
            request.session.turns += 1
        # These may be meant to reach their cap.
        meant = request.raw or request.timed or request.screening
        reply = reread(saved) if meant else self.read(caller.name, saved, tested)
        if not (reply.answered or reply.refused) and counts(reply):
            caller.tell(
                f"{caller.name} gave no answer in some turns, which counts against it. If that "
                "is common, check --max-tokens and the size of its context."
            )
        if reply.answered and tested:
            self._answers.append((reply.text, saved.text))
        return reply

    def _counts(self, reply: Reply) -> bool:
        """Whether the tested model's sample is scored even with this reply in it."""
        plan = None if self.scorer else self._scope.plan
        return plan is not None and all(each.scorer.takes(reply) for each in plan.scorers)

    def read(self, model: str, saved: Reply, tested: bool) -> Reply:
        """What a reply amounts to, given the model's other replies."""
        reply: Reply | None = (stated := without_stub(reread(saved)))
        # Under the user's own cap, a whole benchmark's answers may well be cut off.
        within = self._scope.benchmark.name if self._scope.has_own_cap else ""
        if self._styles:
            reply = self._styles.read(model, stated, within if tested else None)
        self.in_doubt |= reply is None
        return reply or Reply("not_run")

    def _with_saved_answers(self, request: Request) -> Request:
        """A conversation's keys hold its answers as they were saved, markers and all."""
        if all(today == saved for today, saved in self._answers):
            return request
        texts: dict[str, list[str]] = {}
        for today, saved in self._answers:
            texts.setdefault(today, []).append(saved)
        # From the end, since a runner may leave out early turns or put examples before them.
        messages = [
            replace(m, content=texts[m.content].pop())
            if m.role == "assistant" and texts.get(m.content)
            else m
            for m in reversed(request.messages)
        ]
        return replace(request, messages=messages[::-1])

    def prompt(self, name: str, /, **fields: str) -> str:
        return self._filler.fill(self._prompts, name, fields)

    def prompt_origin(self, name: str) -> str:
        return self._prompts[name].origin

    @property
    def _prompts(self) -> Mapping[str, Wording]:
        owner = self.scorer or self._scope.plan
        return owner.prompts if owner else {}


def _add_document(request: Request, document: str, caller: Caller) -> None:
    if caller.target.backend.takes_context:
        request.context = document
        return
    if caller.target.backend.recipe_digest:
        caller.tell(f"{caller.name} has no {{{{context}}}}, so documents go into the prompt.")
    first = next(at for at, each in enumerate(request.messages) if each.role == "user")
    page = f"Retrieved page:\n<document>\n{document}\n</document>\n\n"
    request.messages = [*request.messages]
    request.messages[first] = Message("user", page + request.messages[first].content)
