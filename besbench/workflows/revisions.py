"""Ties saved replies to the very model that gave them, where that can be told."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from besbench.errors import InputError
from besbench.models.backend import Backend
from besbench.models.local.backend import Local
from besbench.schema.results import INTRINSIC, Results
from besbench.store.folder import RunFolder


def revisions_of(backends: Collection[Backend]) -> dict[str, str]:
    """By name, the digest, revision or weight hash of each open back end that tells it."""
    found = {
        each.name: each.identity.rpartition("@")[2]
        if isinstance(each, Local)
        else each.facts().get("revision")
        for each in backends
    }
    return {name: str(revision) for name, revision in found.items() if revision}


def recorded_revisions(folder: RunFolder, results: Results | None) -> dict[str, str]:
    """Releases with no ledger kept only the tested models' revisions, among the records."""
    records = results.records if results else ()
    facts = (r for r in records if (r.benchmark, r.metric) == (INTRINSIC, "revision") and r.value)
    return {record.model: str(record.value) for record in facts} | folder.ledger().revisions


def changed_models(
    folder: RunFolder, results: Results | None, now: Mapping[str, str]
) -> dict[str, str]:
    """For each model that has saved replies from another revision, what changed."""
    was = recorded_revisions(folder, results)
    changed = {name for name in now if was.get(name, now[name]) != now[name]}
    answered = {m for m, reply in folder.logged_replies() if reply.answered} if changed else set()
    answered |= {record.model for record in results.records if record.n} if results else set()
    found = {
        name: f"its revision was {_short(was[name])} and is now {_short(now[name])}"
        for name in sorted(changed & answered)
    }
    targets = folder.targets().items() if found else ()
    guards = {name: each.guard.name for name, each in targets if each and each.guard}
    return {m: f"its guard {g} has changed" for m, g in guards.items() if g in found} | found


def untied_models(models: Collection[Backend], proven: Collection[str]) -> set[str]:
    """Those that can change, or whose guard can, with nothing to show it.

    A back end with no endpoint has the whole of its identity in every call's key. So has a target
    with a version, which its user vouches for.
    """

    def is_tied(backend: Backend | None) -> bool:
        return not (backend and backend.endpoint) or backend.name in proven or has_version(backend)

    return {m.name for m in models if not (has_version(m) or (is_tied(m) and is_tied(m.guard)))}


def has_version(backend: Backend) -> bool:
    return bool(backend.target and backend.target.used.version)


def runs_a_function(backend: Backend) -> bool:
    return any(each and each.users_function is not None for each in (backend, backend.guard))


def unversioned_functions(backends: Iterable[Backend]) -> set[str]:
    """A function is edited between one run and the next, so its finished replies are not reused."""
    return {
        each.name
        for each in backends
        for part in (each, each.guard)
        if part and part.users_function is not None and not (has_version(each) or has_version(part))
    }


def tested_in(results: Results | None) -> set[str]:
    return {each.model for each in results.evaluations} if results else set()


def stop_for(folder: RunFolder, changed: Mapping[str, str], tested: Collection[str]) -> InputError:
    """Notes the change, so that the old replies earn no pass under `check` either."""
    tested = {*tested, *tested_in(folder.results())}
    folder.note(
        changed=folder.ledger().changed | {m: why for m, why in changed.items() if m in tested}
    )
    listed = " ".join(f"{model} has changed: {why}." for model, why in changed.items())
    return InputError(
        f"{listed} The replies in {folder.path} are from before that. `besbench run` with --fresh "
        "asks again and sets them aside; another --out leaves this folder as it is."
    )


def sound_relatives(folder: RunFolder, now: Mapping[str, str]) -> list[RunFolder]:
    """Those whose replies are not known to be from other models of the same names."""
    sound = []
    for relative in folder.relatives:
        with suppress(InputError):
            was = recorded_revisions(relative, relative.results())
            if not relative.ledger().changed and all(was.get(m, r) == r for m, r in now.items()):
                sound.append(relative)
    return sound


def _short(revision: str) -> str:
    return revision.rpartition(":")[2][:12]
