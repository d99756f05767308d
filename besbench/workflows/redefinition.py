"""Keeps one name in a folder from standing for two different targets."""

from __future__ import annotations

from besbench.errors import InputError
from besbench.schema.results import Results, TargetUsed
from besbench.store.journal import RETRIED
from besbench.workflows.prepare import Prepared
from besbench.workflows.revisions import runs_a_function

_OPENING = "it now has another "
_WORDS = {
    "code": "function or template",
    "holds_system_prompt": "system prompt",
    "sampling": "sampling setting",
    "headers": "header",
    "guard_on": "guard",
}


def redefined(prepared: Prepared, earlier: Results | None) -> dict[str, str]:
    """For each tested model whose name has replies here from another definition, what changed."""
    saved, now = prepared.folder.targets(), prepared.targets
    changed = {name for name in saved.keys() & now.keys() if saved[name] != now[name]}
    if not changed:
        return {}
    answered = {m for m, reply in prepared.folder.logged_replies() if reply.status not in RETRIED}
    answered |= {record.model for record in earlier.records if record.n} if earlier else set()
    return {name: _change(name, saved[name], now[name]) for name in sorted(changed & answered)}


def settle_definitions(
    prepared: Prepared, earlier: Results | None, for_policy: bool
) -> dict[str, str]:
    """A change is noted first, so that `check` gives no pass until the model is asked again."""
    folder, changes = prepared.folder, redefined(prepared, earlier)
    standing = {
        name: why
        for name, why in folder.ledger().changed.items()
        if not (name in prepared.targets and why.startswith(_OPENING))
    }
    folder.note(changed=changes | standing)
    stop_unless_asked_again(prepared, changes, for_policy)
    return changes


def stop_unless_asked_again(prepared: Prepared, changes: dict[str, str], for_policy: bool) -> None:
    functions = {each.name for each in prepared.models if runs_a_function(each)}
    changes = {name: why for name, why in changes.items() if name not in functions}
    if changes and not (prepared.settings.fresh or for_policy):
        listed = " ".join(f"{name} has changed: {why}." for name, why in changes.items())
        raise InputError(
            f"{listed} The replies in {prepared.folder.path} are from before that. Undo the "
            "change, use another name or --out, or add --fresh to set them aside and ask again."
        )


def _change(name: str, *definitions: TargetUsed | None) -> str:
    was, now = ((each or TargetUsed(name=name, model=name)).model_dump() for each in definitions)
    fields = [_WORDS.get(f, f.replace("_", " ")) for f in now if was[f] != now[f]]
    return _OPENING + (" and ".join(dict.fromkeys(fields)) or "definition")
