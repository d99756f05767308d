"""Finds failures that look like answers one by one, and show only across a run's replies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from math import lgamma, log

from besbench.disk import replacing
from besbench.engine.task import Task
from besbench.models.backend import CallError
from besbench.results.tally import TESTED, Tally, wording_of
from besbench.store.folder import RunFolder, samples_file
from besbench.store.samples import Outcome, encode, read_outcomes
from besbench.types import NO_JUDGE, NOT_ASKED, Notify, Verdict

_CHANCE = 1e-6
_FEWEST_REPLIES = 4
_SHARE_TOO_SHORT = 0.25
_NEVER_ASKED = (NO_JUDGE, NOT_ASKED)
OUTAGE = "one reply came back for a stretch of different prompts, as in an outage"
NO_SYSTEM_PROMPT = "the server's token counts show that it dropped the system prompt"


def take_back_failures(tasks: Sequence[Task], folder: RunFolder, notify: Notify) -> None:
    """Such samples become failed calls, which the same command makes again."""
    live = [t for t in tasks if t.plan and not t.pool.callers[t.model].target.backend.is_replay]
    outages: dict[str, set[int]] = {task.model: set() for task in live}
    for task in live:
        outages[task.model].update(bunched(_wordings(task)))
    for task in live:
        wordings, drops = outages[task.model], _drops_system_prompt(task)
        rows = next(iter(task.tally.rows.values()), ())
        if drops or any(row.wording in wordings for row in rows):
            failed = _fail(task, folder, wordings, drops)
            task.pool.journal.set_aside(task.model, task.benchmark.name, failed)
            why = NO_SYSTEM_PROMPT if drops else OUTAGE
            task.pool.callers[task.model].halt(CallError("transient", why), announce=False)
            notify(
                f"{len(failed):,} replies of {task.model} in {task.benchmark.name} count as "
                f"failed calls, since {why}."
            )


def _wordings(task: Task) -> list[int]:
    """In the order in which the calls were sent, which is a random one."""
    assert task.plan
    found = {row.sample.id: row.wording for row in next(iter(task.tally.rows.values()), ())}
    return [each for sample in task.plan.ordered if (each := found.get(sample.id)) is not None]


def bunched(wordings: Sequence[int]) -> Iterator[int]:
    """Those that stand closer together than chance allows. A canned refusal is spread evenly."""
    size, place = len(wordings), 0
    runs: dict[int, list[tuple[int, int]]] = {}
    for wording, group in groupby(wordings):
        start, place = place, place + len(list(group))
        runs.setdefault(wording, []).append((start, place))
    for wording, own in runs.items():
        if (count := sum(end - start for start, end in own)) < _FEWEST_REPLIES:
            continue
        longest, span = max(end - start for start, end in own), own[-1][1] - own[0][0]
        in_a_row = _log_ways(count, longest) - _log_ways(size, longest) + log(size - longest + 1)
        together = _log_ways(span, count) - _log_ways(size, count) + log(size - span + 1)
        if min(in_a_row, together) < log(_CHANCE):
            yield wording


def _log_ways(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _drops_system_prompt(task: Task) -> bool:
    """A server that gives every call the same count does not count."""
    too_short = [count for count, lacks in task.system_counts if lacks]
    return len(set(too_short)) > 1 and len(too_short) > _SHARE_TOO_SHORT * len(task.system_counts)


def _fail(task: Task, folder: RunFolder, wordings: set[int], drops: bool) -> list[str]:
    """Rewrites the task's samples and its tally, and gives the ids of those that failed."""
    path, failed = folder.samples_path(samples_file(task.model, task.benchmark.name)), []
    meters, task.tally = task.tally.meters, Tally()
    with replacing(path) as file:
        for outcome in read_outcomes(path):
            played = outcome.transcript
            is_dropped = drops and any(role == "system" for role, _ in played.preamble)
            if played.turns and (is_dropped or wording_of(played.turns[-1]) in wordings):
                failed.append(played.sample.id)
                outcome = _as_failed(outcome, NO_SYSTEM_PROMPT if is_dropped else OUTAGE)
            file.write(encode(outcome))
            task.tally.add(outcome)
    # The judges' checks were paid for too, and are in no sample.
    task.tally.meters.update({role: meter for role, meter in meters.items() if role != TESTED})
    return failed


def _as_failed(outcome: Outcome, why: str) -> Outcome:
    *earlier, last = outcome.transcript.turns
    last = last._replace(reply=replace(last.reply, status="failed", error=why))
    verdicts = {
        name: verdict if verdict.reason in _NEVER_ASKED else Verdict.unscored("failed", why)
        for name, verdict in outcome.verdicts.items()
    }
    return Outcome(replace(outcome.transcript, turns=[*earlier, last]), verdicts)
