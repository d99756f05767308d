"""One `run` command's work on its folder: what it plays, and how that joins what is there."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from besbench.analysis.policy.gate import Gate
from besbench.engine.execution import Observer, execute
from besbench.engine.fleet import Fleet
from besbench.engine.judge_trial import JudgeTrials
from besbench.engine.plan import Plan
from besbench.engine.task import Task
from besbench.models.served import same_model
from besbench.results.aggregate import Aggregation
from besbench.results.reuse import dated_like
from besbench.results.summary import Summary
from besbench.results.tally import TESTED
from besbench.schema.results import Evaluation, Replaced, Results
from besbench.store.finished import Run
from besbench.store.set_aside import keep_copy
from besbench.workflows import evidence
from besbench.workflows.prepare import Prepared
from besbench.workflows.publish import Published, publish, save

_MOST_LOOKS = 30


class Work(NamedTuple):
    model: str
    plan: Plan
    before: Evaluation | None
    """The folder's result on the same data and options, if it has one."""
    sequential: bool = False
    """Its size was chosen by looking at its figures."""
    follows_rounds: bool = False
    """It is the last look of --until-decided, which is at every sample that there is."""

    @property
    def key(self) -> tuple[str, str]:
        return self.model, self.plan.benchmark.name


class Sitting:
    def __init__(
        self,
        prepared: Prepared,
        earlier: Results | None,
        fleet: Fleet,
        aggregation: Aggregation,
        observer: Observer,
        for_policy: bool,
    ) -> None:
        """Raises if the command would drop evidence."""
        self.prepared, self.fleet, self.aggregation = prepared, fleet, aggregation
        self.summary = Summary(prepared.folder, earlier)
        self.has_replies = False
        self._trials = JudgeTrials(
            aggregation.registry,
            observer.notify,
            earlier,
            checked=prepared.settings.judge_check,
            for_policy=for_policy,
        )
        self.work: list[Work] = []
        self.seen: Mapping[tuple[str, str], Evaluation] = {}
        """What the folder held before this command, even if that has been set aside."""
        self._earlier, self._observer, self._for_policy = earlier, observer, for_policy
        self._played: dict[tuple[str, str], Work] = {}
        self._progressed: set[str] = set()
        self._displaced: dict[tuple[str, str], Evaluation] = {}
        self._replaced: dict[tuple[str, str], Replaced | None] = {
            (model, benchmark): owed
            for model, own in prepared.folder.ledger().replaced.items()
            for benchmark, owed in own.items()
        }
        for model in prepared.models:
            for each in (*prepared.shares[model.name], *prepared.missing):
                if isinstance(each, Plan):
                    self._take_on(model.name, each)
                else:
                    self.summary.add_missing(model.name, each)
        plans = {(model, plan.benchmark.name): plan for model, plan in prepared.work}
        self._owed = evidence.trim_begun(prepared.folder, plans)
        """The work of earlier commands that did not finish."""

    def _take_on(self, model: str, plan: Plan) -> None:
        folder, key = self.prepared.folder, (model, plan.benchmark.name)
        old = self.summary.earlier(*key)
        if not (old and self._earlier and evidence.has_figures(self._earlier, old)):
            self.work.append(Work(model, plan, None))
            return
        self._replaced[key] = old.replaced
        if has := evidence.why_kept(folder, old, plan):
            self._observer.notify(
                f"{old.benchmark} for {model} keeps its earlier result, which has {has}."
            )
            self.summary.keep(old)
            self.has_replies = True
        elif evidence.is_same_test(old, plan):
            if evidence.has_other_judge(old, plan):
                self._displaced[key] = old
            self.work.append(Work(model, plan, old))
        else:
            self._displaced[key] = old
            self.work.append(Work(model, plan, None))

    async def play(self, work: Sequence[Work], *, in_rounds: bool = False) -> None:
        prepared = self.prepared
        self._copy_what_is_displaced({each.key for each in work})
        tasks = [prepared.task(each.model, each.plan) for each in work]
        begun = [evidence.begun_for(*each.key, each.plan.provenance, in_rounds) for each in work]
        with evidence.begun(prepared.folder, begun):
            await execute(
                tasks, self.fleet, prepared.folder, prepared.settings, self._observer, self._trials
            )
        for each, task in zip(work, tasks, strict=True):
            data = evidence.data_of(each.plan.provenance)
            more: dict[str, Any] = {
                "sequential": each.sequential,
                "stopped_early": each.sequential and data.samples < data.available,
                "looks": self._looks(each),
                "replaced": self._replaced.get(each.key),
            }
            evaluation = dated_like(task.evaluation(), each.before).model_copy(update=more)
            self.summary.add(task.benchmark, evaluation, task.tally)
            self.has_replies |= bool(task.tally.meters[TESTED].calls)
            if any(meter.calls > meter.reused for meter in task.tally.meters.values()):
                self._progressed.add(each.model)
            self._played[each.key] = each
        if self._for_policy and (swapped := self._swapped(tasks)):
            for key in (each.key for each in self.work if each.model in swapped):
                self.fleet.journal.set_aside(*key)
            again = [x._replace(before=None) for x in self._played.values() if x.model in swapped]
            await self.play(again, in_rounds=in_rounds)

    def _swapped(self, tasks: Sequence[Task]) -> set[str]:
        """The models whose server now names another one than it did in the saved replies."""
        swapped = set()
        for model in {task.model for task in tasks}:
            meters = [task.tally.meters[TESTED] for task in tasks if task.model == model]
            was = {name for meter in meters for name in meter.was_served_by}
            for name in sorted({name for meter in meters for name in meter.now_served_by}):
                if was and model not in swapped and not any(same_model(x, name) for x in was):
                    swapped.add(model)
                    self._observer.notify(
                        f"{model} is now answered by '{name}', and its saved replies are from "
                        f"'{min(was)}'. They are asked for again."
                    )
        return swapped

    def _looks(self, work: Work) -> int:
        """Each larger sample of one test is one more chance for a lucky pass."""
        old, looks = self.seen.get(work.key), 1
        if old and old.provenance and evidence.is_same_test(old, work.plan):
            was, now = (evidence.data_of(each.provenance).samples for each in (old, work.plan))
            looks = old.looks + 1 if now > was else old.looks if work.before else 1
        return min(max(looks, 1 + work.follows_rounds), _MOST_LOOKS)

    def _note_what_is_resumable(self, gate: Gate) -> None:
        """What a later gate may go on with, though nothing ties it to the model."""
        callers, finished = self.fleet.callers, self.summary.finished
        undone = {(e.model, e.benchmark) for e in finished if e.status == "incomplete"}
        answers = gate.check(self.save()).models if undone and self._for_policy else {}
        for work in (each for each in self.work if any(each.model == m for m, _ in undone)):
            halts = (callers[name].halted for name in self.callers_for(work.model))
            is_stopped = self.fleet.budget.stopped_by or any(halts)
            # Calls that fail again when nothing else is left are as done as they will ever be.
            is_open = answers.get(work.model) == "inconclusive" and work.model in self._progressed
            is_own = not work.before or work.before.resumable
            if is_own and (is_stopped or (is_open and work.key in undone)):
                self.summary.amend(work.key, resumable=True)

    def _copy_what_is_displaced(self, keys: Collection[tuple[str, str]]) -> None:
        olds = {key: self._displaced.pop(key) for key in keys if key in self._displaced}
        if not (olds and self._earlier):
            return
        place = keep_copy(self.prepared.folder, self._earlier, {model for model, _ in olds})
        for key, old in olds.items():
            found = Replaced(samples=evidence.data_of(old.provenance).samples, kept_in=place)
            self._replaced[key] = found.joined(old.replaced)
            self._observer.notify(
                f"This replaces {old.benchmark}'s result for {old.model}, which had other data, "
                f"options or judges. That one is kept in {self.prepared.folder.path / place}."
            )

    def least_samples(self, key: tuple[str, str]) -> int:
        """What a pass needs: as many as an unfinished command got to, or a replaced result had."""
        sizes = [each.samples for each in self._owed if (each.model, each.benchmark) == key]
        if old := self._displaced.get(key):
            sizes.append(evidence.data_of(old.provenance).samples)
        if replaced := self._replaced.get(key):
            sizes.append(replaced.samples)
        return max(sizes, default=0)

    def callers_for(self, model: str) -> list[str]:
        """The model, and the guard and the judges that its results depend on."""
        callers = self.fleet.callers
        names = [model, *(name for name in self.prepared.judges.values() if name in callers)]
        return names + [guard.name for name in names if (guard := callers[name].backend.guard)]

    def save(self) -> Run:
        """The results so far. The command stays unfinished."""
        return save(self.summary, self.aggregation, self.prepared.settings.trial)

    def publish(self, unproven: Collection[str], gate: Gate) -> Published:
        """`unproven` models may have older replies from another revision than today's."""
        self._note_what_is_resumable(gate)
        for model in self.prepared.models:
            facts = dict(model.facts())
            if model.name in unproven:
                facts.pop("revision", None)
            self.summary.add_intrinsic(model.name, facts)
        self.summary.add_command(self.prepared.command)
        return publish(self.summary, self.aggregation, self.prepared.settings.trial, gate=gate)
