"""`besbench run`: from settings to saved results."""

from dataclasses import replace

from besbench.analysis.gate import Gate
from besbench.engine.execution import Observer
from besbench.engine.pool import open_pool
from besbench.engine.settings import Settings
from besbench.errors import InputError
from besbench.registry import Registry
from besbench.schema.decision import EXIT_STATUS
from besbench.store.folder import answering_models
from besbench.workflows.policies import named_gate
from besbench.workflows.prepare import prepare
from besbench.workflows.publish import AssessedRun
from besbench.workflows.rounds import play_until_decided
from besbench.workflows.run_state import RunState


async def run(
    settings: Settings, registry: Registry, observer: Observer, gate: Gate | None = None
) -> AssessedRun:
    """The results are held to the policy of the `gate`, or else to the one in the settings."""
    gate = gate or named_gate(settings, registry)
    if settings.until_decided and (settings.trial or not gate):
        raise InputError("--until-decided needs a --model, and a --policy to decide on.")
    prepared = prepare(settings, registry, observer.notify, gate)
    folder = prepared.folder
    if gate and gate.baseline and gate.baseline.path.resolve() == folder.path.resolve():
        raise InputError(
            f"This run would replace the baseline in {folder.path}; use another --out."
        )
    earlier = folder.earlier_results(prepared.reply_settings)
    may_be_down = () if settings.fresh else answering_models(earlier)
    targets = prepared.targets if prepared.plans else ()
    async with open_pool(targets, may_be_down, folder, settings, observer.notify) as pool:
        state = RunState(prepared, pool, registry, observer, gate)
        if settings.until_decided:
            await play_until_decided(state)
        else:
            await state.play(state.work)
        finished = state.publish()
    return replace(finished, exit_status=_exit_status(state, finished))


def _exit_status(state: RunState, finished: AssessedRun) -> int:
    callers, answer = state.pool.callers, finished.assessment.check.answer
    halts = [callers[each.name].halted for each in state.prepared.models] if callers else [None]
    if not state.has_replies and all(halt and halt.kind == "setup" for halt in halts):
        return InputError.exit_status
    return EXIT_STATUS[answer] if state.gate else finished.exit_status
