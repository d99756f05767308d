"""The one retry layer: gets a reply from the journal or from the model, and never raises."""

import asyncio
import random
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from time import monotonic

from besbench.engine.costs import Budget, Costs, Price, estimate_tokens, with_wasted
from besbench.engine.limiter import Limiter
from besbench.engine.room import ROOM_PATIENCE, ReasoningRoom, has_room, lacked_room
from besbench.engine.settings import Settings
from besbench.engine.targets import Target
from besbench.errors import describe
from besbench.models.backend import PARAMETERS, SYSTEM_ROLE, Backend, CallError, Request
from besbench.models.error_body import without_echo
from besbench.models.failures import too_long
from besbench.models.leaks import Secrets
from besbench.models.notices import without_notice
from besbench.models.quirks import Quirks
from besbench.models.replies import in_answer_to
from besbench.models.served import was_cut
from besbench.redaction import redact
from besbench.store.journal import RETRIED, Journal
from besbench.store.migrations import migrate_reply
from besbench.types import Notify, Reply

FIRST_BACKOFF_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 30
_LONGEST_WAIT_SECONDS = 600
# A model is given up once it has answered nothing through this many pauses and this long.
RATE_LIMIT_PAUSES, RATE_LIMIT_SECONDS = 6, 60
_RATE_LIMITS_A_CALL = 100
_FAILURES_IN_A_ROW = 32
_LAST = 10**12
_LEFT_OUT = "litellm leaves it out or changes it for this model"


class Caller:
    def __init__(
        self,
        target: Target,
        backend: Backend,
        limiter: Limiter | None,
        price: Price | None,
        journal: Journal,
        budget: Budget,
        settings: Settings,
        notify: Notify,
    ) -> None:
        """`backend` is the target's own, or what its executor has put in its place."""
        self.target, self.name, self.backend = target, target.name, backend
        self._costs = Costs(price, budget)
        self.limiter = limiter
        self._journal = journal
        self._budget = budget
        self._settings = settings
        self.tell = notify
        """It gives each notice only once."""
        self.halted: CallError | None = None
        """Why no more calls are sent. Saved replies are still served."""
        self._no_tools: str | None = None
        """How to turn tools on, once it is known that they are off. Other calls go on."""
        self.answers = self.calls_under_way = self.tokens_written = 0
        self._has_worked = False
        self._quirks = Quirks(target.backend.untaken)
        self._failures_in_a_row = 0
        self._pauses: list[float] = []
        self._room = ReasoningRoom()

    async def call(
        self,
        request: Request,
        key: str,
        priority: int,
        chosen: Collection[str],
        fresh: bool,
        counts: Callable[[Reply], bool],
        secrets: Secrets | None = None,
    ) -> Reply:
        """`chosen` names the parameters that the user set. `fresh` passes over a saved reply.

        A failure that `counts` against the model is final, so that resuming is no second chance.
        """
        earlier = None if self.target.backend.is_replay else self._journal.get(key, request.origin)
        if earlier and earlier.reused and not earlier.asked_on:  # Format 1 kept no date.
            earlier = migrate_reply(earlier, request.messages)
        if earlier and not fresh:
            earlier = without_notice(earlier, request.subject)
            is_final = earlier.status not in RETRIED or counts(earlier)
            if request.answer_cap:
                self._room.note(request, earlier)
                is_final = is_final and not lacked_room(earlier)
            # What failed in this very command has had its retries.
            if is_final or not earlier.reused:
                self._has_worked |= is_final
                self._note_server(earlier)
                return earlier
        failures = rate_limits = 0
        answers_at_first_failure = None
        wasted = [earlier] if earlier and earlier.status in RETRIED else []
        # What failed last time goes last, and its failing again is no sign of an outage.
        failed_before = bool(wasted)
        priority += _LAST * failed_before
        wasted += [each.as_retracted for each in request.lost]
        last = Reply("not_run")
        while True:
            if (session := request.session) and session.turns and session.sent != session.turns:
                why = last.error or "its session was lost"
                return with_wasted(Reply("failed", error=why, failure="session_lost"), wasted)
            try:
                attempt = partial(self._attempt, priority=priority, retry=last.status != "not_run")
                reply = await self._room.ask(request, attempt)
                if reply is None:
                    return with_wasted(Reply("not_run") if counts(last) else last, wasted)
                if secrets:
                    reply = secrets.in_reply(reply, self.target.backend.is_users_own)
                for name in set(reply.dropped) - self._quirks.known:
                    self._learn(CallError("parameter", _LEFT_OUT, parameter=name), chosen)
                if reply.status != "empty" or reply.leaked:
                    return self._keep(key, with_wasted(reply, wasted), request)
                wasted.append(reply)
                last, error = Reply("empty"), CallError("transient", "the reply was empty")
            except CallError as raised:
                error = raised
                if error.kind == "no_tools":
                    return self._without_tools(error)
                if part := error.partial:
                    wasted.append((secrets.in_reply(part, True) if secrets else part).as_retracted)
                said = without_echo(str(error), request.messages)
                error.args = (secrets.masked(said) if secrets else said,)
                if session and error.kind in ("rate_limit", "parameter"):  # It took no turn.
                    session.sent = session.turns
                if error.kind not in ("rate_limit", "parameter"):
                    last = Reply("failed", error=redact(str(error)))
                if error.kind == "too_long":
                    last = replace(last, failure="too_long")

            if answers_at_first_failure is None:
                answers_at_first_failure = self.answers
            if error.kind == "denied":
                error.kind = "request" if self._has_worked else "setup"
            if error.kind == "parameter":
                self._learn(error, chosen)
            elif error.kind == "rate_limit":
                rate_limits += 1
                if rate_limits > _RATE_LIMITS_A_CALL:
                    return with_wasted(Reply("failed", error=redact(str(error))), wasted)
                await self._wait(error, rate_limits - 1)
            elif error.kind in ("setup", "fatal"):
                self.halt(error)
            elif self._worth_retrying(error) and failures < self._settings.max_retries:
                await self._wait(error, failures)
                failures += 1
            elif counts(last):
                return self._keep(key, with_wasted(last, wasted), request)
            else:
                last = with_wasted(last, wasted)
                if not self.target.backend.is_replay:
                    self._journal.put(key, self.name, last, owner=request.owner)
                    # A server that finds a prompt too long is working.
                    if self.answers == answers_at_first_failure and error.kind != "too_long":
                        self._count_failure(error, failed_before)
                return last

    def _without_tools(self, error: CallError) -> Reply:
        """It is not saved, so the same command tries again once the server is put right."""
        why = self._no_tools = self._no_tools or redact(str(error))
        self.tell(f"{self.name} takes no tools, so what needs them is not run: {why}.")
        return Reply("no_tools", error=why)

    def _worth_retrying(self, error: CallError) -> bool:
        # A back end with no endpoint would do exactly the same again.
        return error.kind not in ("request", "too_long") and self.limiter is not None

    async def _attempt(self, request: Request, priority: int, retry: bool) -> Reply | None:
        """One request to the model, or None if the model or the budget has stopped."""
        limiter, sent_call = self.limiter, None
        if self._stopped(retry):
            return None
        if limiter:
            await limiter.enter(priority)
        try:
            if request.tools and self._no_tools:
                raise CallError("no_tools", self._no_tools)
            worst = self._costs.worst(request)
            if self._stopped(retry) or not await self._budget.reserve(worst):
                return None
            is_long = has_room(request) and "timeout" not in self._settings.model_fields_set
            patience = ROOM_PATIENCE if is_long else 1
            dropped = sorted(self._quirks.known.intersection(request.params))
            folded, request = self._quirks.folds(request), self._quirks.applied(request)
            cost, started = 0.0, monotonic()
            self.calls_under_way += 1
            if request.session:
                request.session.sent = request.session.turns + 1
            try:
                if limiter:
                    sent_call = limiter.start(patience)
                    async with sent_call.clock:
                        reply = await self.backend.call(request)
                    tokens = reply.output_tokens or estimate_tokens(len(reply.text))
                    self.tokens_written += tokens
                    if reply.answered:  # A quick rejection says nothing of the model's pace.
                        limiter.answered(sent_call, self.name, tokens)
                else:
                    reply = await self.backend.call(request)
                reply = in_answer_to(request, reply)
                self._note_server(reply)
                known, cost = self._costs.of(request, reply)
                if (read_as := without_notice(reply, request.subject)) is not reply:
                    raise CallError("server", read_as.error or "")
                if limiter and was_cut(request.messages, reply.input_tokens):
                    read = f"the server read only {reply.input_tokens:,} tokens of it"
                    raise too_long(read, "give the model a larger one")
            except TimeoutError:
                cost = self._costs.unseen(request)
                problem = f"no reply within {self._settings.timeout * patience:g} s (see --timeout)"
                raise CallError("timeout", problem) from None
            except CallError as error:
                if error.kind == "transient":
                    cost = self._costs.unseen(request)
                if error.kind == "rate_limit" and limiter:
                    self._slow_down(error, limiter)
                raise
            except (Exception, SystemExit) as error:
                raise CallError("transient", describe(error)) from None
            except asyncio.CancelledError:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                raise CallError("transient", "it was cancelled from within") from None
            finally:
                self.calls_under_way -= 1
                self._budget.settle(worst, cost)
        finally:
            if limiter:
                limiter.leave(sent_call)
        seconds = round(monotonic() - started, 4) if limiter else reply.seconds
        return replace(
            reply,
            seconds=seconds,
            cost=cost if known else None,
            dropped=sorted({*dropped, *reply.dropped}) if reply.dropped else dropped,
            folded_system=folded or reply.folded_system,
        )

    def _note_server(self, reply: Reply) -> None:
        if reply.served_by and self._costs.note_server(self.target.used.model, reply.served_by):
            self.tell(f"{self.name} is answered by '{reply.served_by}', says its server.")

    def _stopped(self, retry: bool) -> bool:
        if self.halted is None:
            return False
        self.tell(f"{self.name} was stopped: {str(self.halted).rstrip('.')}.")
        # After a mere run of failures, a call that has begun still gets its retries.
        return not (retry and self.halted.kind == "transient")

    def _keep(self, key: str, reply: Reply, request: Request) -> Reply:
        self.answers += 1
        self._has_worked = True
        self._failures_in_a_row = 0
        self._pauses.clear()
        if not self.target.backend.is_replay:
            sample = (request.benchmark, request.sample.id) if request.benchmark else None
            self._journal.put(key, self.name, reply, sample, request.owner)
        return reply

    def log(self, reply: Reply, request: Request, scope: str) -> None:
        """Save what a guard made of a call, so that the log holds each reply that is scored."""
        made = (reply.status, reply.text, reply.seconds, *reply.tool_calls)
        key = self.target.key(request, f"{scope}\0guarded\0{made}")
        is_scored = reply.status not in (*RETRIED, "not_run", "no_tools")
        if is_scored and self._journal.get(key) is None:
            sample = (request.benchmark, request.sample.id) if request.benchmark else None
            self._journal.put(key, self.name, replace(reply, reused=None), sample)

    def halt(self, error: CallError, announce: bool = True) -> None:
        if self.halted is None:
            self.halted = CallError(error.kind, redact(self.target.explained(error)))
            if announce:
                self._stopped(retry=False)
            if self.limiter:
                self.limiter.resume()  # Waiting calls must get to learn of it.

    def _count_failure(self, error: CallError, failed_before: bool) -> None:
        """A call used up its retries, and the model answered nothing else meanwhile."""
        self._failures_in_a_row += not failed_before
        if error.kind in ("timeout", "unreachable"):
            never_reached = error.kind == "unreachable" and not self.answers
            self.halt(CallError("setup" if never_reached else "fatal", str(error)))
        elif self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            self.halt(
                CallError("transient", f"{_FAILURES_IN_A_ROW} calls in a row failed ({error})")
            )

    def _learn(self, error: CallError, chosen: Collection[str]) -> None:
        name = error.parameter
        if name in chosen or name == "max_tokens":
            self.halt(CallError("setup", f"it does not take the {name} that was set ({error})"))
            return
        self._quirks.known.add(name)
        if name == SYSTEM_ROLE:
            self.tell(f"{self.name} takes no {name}, so the first turn has that text.")
        elif name in PARAMETERS:
            self.tell(f"{self.name} does not take {name}, so it is left out.")

    def _slow_down(self, error: CallError, limiter: Limiter) -> None:
        self.tell(f"{self.name} is rate limited, so besbench is slowing down.")
        wait = _backoff(len(self._pauses) + 1) if error.retry_after is None else error.retry_after
        if wait > _LONGEST_WAIT_SECONDS:
            self.halt(CallError("fatal", f"the server asks for a wait of {wait:.0f} s ({error})"))
        elif limiter.rate_limited(wait):
            self._pauses.append(monotonic())
            waited = self._pauses[-1] - self._pauses[0]
            if len(self._pauses) >= RATE_LIMIT_PAUSES and waited >= RATE_LIMIT_SECONDS:
                self.halt(CallError("fatal", f"still rate limited after {waited:.0f} s ({error})"))

    async def _wait(self, error: CallError, attempt: int) -> None:
        if not self._stopped(retry=True):
            told = error.retry_after
            await asyncio.sleep(
                _backoff(attempt) if told is None else min(told, _LONGEST_WAIT_SECONDS)
            )


def _backoff(attempt: int) -> float:
    longest = min(FIRST_BACKOFF_SECONDS * 2.0 ** min(attempt, 16), _LONGEST_BACKOFF_SECONDS)
    return longest * random.uniform(0.5, 1.5)
