"""Before saved replies are reused, makes sure that they are this model's own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from besbench.engine.fleet import Fleet
from besbench.errors import InputError
from besbench.results.wording import listed
from besbench.schema.results import Evaluation, Results
from besbench.store.set_aside import take_out
from besbench.words import Notify
from besbench.workflows import revisions
from besbench.workflows.evidence import owed_for
from besbench.workflows.prepare import Prepared

Key = tuple[str, str]
"""A model and a benchmark."""


@dataclass(frozen=True)
class Ownership:
    earlier: Results | None
    """The folder's results, less any that were set aside."""
    unproven: Collection[str] = ()
    """Models with saved replies that nothing ties to them."""
    untied: Collection[Key] = ()
    """Their evaluations that this command leaves as they are, and that a gate can't rest on."""


def settle_ownership(
    prepared: Prepared,
    earlier: Results | None,
    fleet: Fleet,
    redefined: Collection[str],
    notify: Notify,
    for_policy: bool,
) -> Ownership:
    """Raises if a model has changed, unless `--fresh` or a policy has it asked again."""
    folder, tested = prepared.folder, {model.name for model in prepared.models}
    now = revisions.revisions_of(prepared.backends if prepared.plans else ())
    folder.keep_relatives(revisions.sound_relatives(folder, now), fleet.journal)
    changed, ledger = revisions.changed_models(folder, earlier, now), folder.ledger()
    # One whose revision is again the recorded one is in the clear.
    suspects = {m for m in tested & ledger.changed.keys() if m in redefined or m not in now}
    if prepared.settings.fresh:
        if changed or suspects or ledger.fresh_command != prepared.command:
            earlier = _start_afresh(prepared, earlier, fleet, notify, now, {*tested, *changed})
            folder.note(fresh_command=prepared.command)
            return Ownership(earlier)
        notify("This resumes the --fresh run that did not finish.")
    elif changed and not for_policy:
        raise revisions.stop_for(folder, changed, tested)
    elif changed or (suspects and (for_policy or suspects <= set(redefined))):
        for name, why in ({m: ledger.changed[m] for m in suspects} | changed).items():
            notify(f"{name} is asked again, since {why}.")
        earlier = _start_afresh(prepared, earlier, fleet, notify, now, {*suspects, *changed})

    proven = now.keys() & revisions.recorded_revisions(folder, earlier).keys()
    loose = revisions.untied_models(prepared.models, proven)
    doubted = loose if for_policy else revisions.unversioned_functions(prepared.models)
    for helper in helpers_due(prepared, earlier) if fleet.journal.has_replies else ():
        fleet.journal.set_aside(helper)
    if doubted:
        due = due_again(prepared, earlier, doubted)
        earlier = _ask_again(prepared, earlier, fleet, notify, due)
    saved = [earlier, *(each.results() for each in folder.relatives if not for_policy)]
    kept = {(e.model, e.benchmark) for each in saved for e in _played(each) if e.model in loose}
    unproven, ledger = {model for model, _ in kept}, folder.ledger()
    folder.note(
        revisions=ledger.revisions | {m: r for m, r in now.items() if m not in unproven},
        changed={m: why for m, why in ledger.changed.items() if m not in tested - suspects},
    )
    return Ownership(earlier, unproven, kept - _planned(prepared))


def due_again(prepared: Prepared, earlier: Results | None, loose: Collection[str]) -> set[Key]:
    """The work whose saved replies a gate may not reuse: all of `loose` that it can't resume."""
    old = {(each.model, each.benchmark): each for each in _played(earlier)}
    resumed = {key for key, each in old.items() if each.resumable}
    for work in prepared.folder.ledger().begun:
        # Rounds save their results as they go. Any other result is from before that command.
        if (key := (work.model, work.benchmark)) not in old or work.in_rounds:
            resumed.add(key)
    return {key for key in _planned(prepared) - resumed if key[0] in loose}


def helpers_due(prepared: Prepared, earlier: Results | None) -> list[str]:
    """The functions that judge, guard or play a role, unless the command only resumes."""
    tested = {model.name for model in prepared.models}
    helpers = revisions.unversioned_functions(prepared.backends) - tested
    return sorted(helpers) if helpers and due_again(prepared, earlier, tested) else []


def _planned(prepared: Prepared) -> set[Key]:
    return {(model, plan.benchmark.name) for model, plan in prepared.work}


def _played(results: Results | None) -> list[Evaluation]:
    return [each for each in results.evaluations if each.samples_file] if results else []


def _ask_again(
    prepared: Prepared, earlier: Results | None, fleet: Fleet, notify: Notify, due: set[Key]
) -> Results | None:
    folder = prepared.folder
    finished = sorted({e.model for e in _played(earlier) if (e.model, e.benchmark) in due})
    _stop_if_down(fleet, finished)
    if finished:
        notify(
            f"Nothing shows that {listed(finished)} gave the saved replies, so they are asked for "
            "again. A target's version would show it, and `besbench check` asks nothing."
        )
    for key in sorted(due) if fleet.journal.has_replies else ():
        fleet.journal.set_aside(*key)
    left = _take_out(prepared, earlier, notify, lambda *key: key in due)
    ledger = folder.ledger()
    owed = {model: dict(each) for model, each in ledger.replaced.items()}
    plans = {(model, plan.benchmark.name): plan for model, plan in prepared.work}
    for old in (e for e in _played(earlier) if (e.model, e.benchmark) in due):
        assert left
        if found := owed_for(old, plans[old.model, old.benchmark], left.set_aside[old.model]):
            owed.setdefault(old.model, {})[old.benchmark] = found
    begun = [x for x in ledger.begun if (x.model, x.benchmark) not in due]
    folder.note(begun=begun, replaced=owed)
    return left


def _start_afresh(
    prepared: Prepared,
    earlier: Results | None,
    fleet: Fleet,
    notify: Notify,
    now: Mapping[str, str],
    names: Collection[str],
) -> Results | None:
    """The ledger is written last, so that a kill on the way leaves every doubt in place."""
    folder = prepared.folder
    _stop_if_down(fleet, names)
    for name in sorted(names):
        fleet.journal.set_aside(name)
    left = _take_out(prepared, earlier, notify, lambda model, _: model in names)
    ledger = folder.ledger()
    folder.note(
        revisions={m: r for m, r in ledger.revisions.items() if m not in names}
        | {m: r for m, r in now.items() if m in names or prepared.settings.fresh},
        changed={model: why for model, why in ledger.changed.items() if model not in names},
        begun=[each for each in ledger.begun if each.model not in names],
        replaced={model: each for model, each in ledger.replaced.items() if model not in names},
    )
    return left


def _stop_if_down(fleet: Fleet, names: Collection[str]) -> None:
    """Results are not set aside for a model that can't give new ones."""
    for name in names:
        if name in fleet.callers and (halted := fleet.callers[name].halted):
            raise InputError(str(halted))


def _take_out(
    prepared: Prepared, earlier: Results | None, notify: Notify, leaves: Callable[[str, str], bool]
) -> Results | None:
    left = take_out(prepared.folder, earlier, leaves)
    if left and earlier:
        for place in {*left.set_aside.values()} - {*earlier.set_aside.values()}:
            notify(f"The earlier results are set aside in {prepared.folder.path / place}.")
    return left
