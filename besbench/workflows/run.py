"""`besbench run`: from settings to saved results."""

from __future__ import annotations

from dataclasses import replace

from besbench.analysis.policy.gate import Gate
from besbench.engine.execution import Observer
from besbench.engine.fleet import open_fleet
from besbench.engine.settings import Settings
from besbench.errors import InputError
from besbench.registry import Registry
from besbench.results.aggregate import Aggregation
from besbench.store.folder import answering_models
from besbench.workflows.gate import default_gate
from besbench.workflows.ownership import settle_ownership
from besbench.workflows.prepare import prepare
from besbench.workflows.publish import Published
from besbench.workflows.redefinition import settle_definitions
from besbench.workflows.rounds import play_until_decided
from besbench.workflows.sitting import Sitting


async def run(
    settings: Settings, registry: Registry, observer: Observer, gate: Gate | None = None
) -> Published:
    """With a `gate`, the results are to be held to its policy."""
    if settings.until_decided and (settings.trial or not gate):
        raise InputError("--until-decided needs a --model, and a --policy to decide on.")
    prepared = prepare(settings, registry, observer.notify, gate)
    folder, models = prepared.folder, [model.name for model in prepared.models]
    if gate and gate.baseline and gate.baseline.path.resolve() == folder.path.resolve():
        raise InputError(
            f"This run would replace the baseline in {folder.path}; use another --out."
        )
    earlier = folder.earlier_results(prepared.reply_settings)
    may_be_down = () if settings.fresh else answering_models(earlier)
    backends = prepared.backends if prepared.plans else ()
    async with open_fleet(backends, may_be_down, folder, settings, observer.notify) as fleet:
        # Read again, since another command may have finished in the meantime.
        earlier = folder.earlier_results(prepared.reply_settings)
        aggregation = Aggregation.choose(settings.profile, settings.aggregator, registry, earlier)
        redefined = settle_definitions(prepared, earlier, bool(gate))
        owners = settle_ownership(prepared, earlier, fleet, redefined, observer.notify, bool(gate))
        gate = gate and replace(gate, untied=sorted(owners.untied))
        sitting = Sitting(prepared, owners.earlier, fleet, aggregation, observer, bool(gate))
        sitting.seen = {(e.model, e.benchmark): e for e in earlier.evaluations} if earlier else {}
        folder.save_manifest(models, prepared.reply_settings, prepared.targets)
        if gate and settings.until_decided:
            await play_until_decided(sitting, gate)
        else:
            await sitting.play(sitting.work)
        finished = sitting.publish(
            owners.unproven, gate or default_gate(aggregation.profile, registry)
        )
        if not (fleet.budget.stopped_by or any(each.halted for each in fleet.callers.values())):
            folder.note(fresh_command=None)
            # A pass holds with every failed call counted against the model.
            has_all = all(each.status != "unavailable" for each in sitting.summary.finished)
            if gate and has_all and finished.assessment.check.answer == "pass":
                finished = replace(finished, exit_status=0)

    halts = [fleet.callers[model].halted for model in models] if backends else [None]
    if not sitting.has_replies and all(halt and halt.kind == "setup" for halt in halts):
        return replace(finished, exit_status=InputError.exit_status)
    return finished
