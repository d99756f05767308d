"""Chooses the kind of sandbox, proves that it works, and runs commands in it."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from besbench.errors import InputError, Unavailable, did_you_mean
from besbench.sandbox.bubblewrap import Bubblewrap
from besbench.sandbox.docker import Docker
from besbench.sandbox.process import DATA_FOLDER, KEPT_FOLDER, Finished, Limits, supervise

_KINDS: dict[str, type[Bubblewrap | Docker]] = {"bubblewrap": Bubblewrap, "docker": Docker}


def sandbox_name() -> str:
    """The sandbox in use. Raises `Unavailable`, with the way to get one, if it does not work."""
    usual = "bubblewrap" if sys.platform == "linux" else "docker"
    name = os.environ.get("BESBENCH_SANDBOX") or usual
    if name not in _KINDS:
        raise InputError(f"BESBENCH_SANDBOX can't be '{name}'; {did_you_mean(name, _KINDS)}")
    _prove(name, os.environ.get("PATH"))
    return name


def run(
    command: Sequence[str],
    *,
    stdin: bytes = b"",
    files: Mapping[str, Path] | None = None,
    limits: Limits | None = None,
    mounts: Mapping[str, Path] | None = None,
    folder: Path | None = None,
    as_root: bool = False,
) -> Finished:
    """Run a command in a new sandbox and wait for it.

    `python3` there has only the standard library. Each of `files` is shown read-only as
    /data/NAME, and each of `mounts` read-only at the absolute path that is its key. The command
    starts in an empty /tmp, or in /work if that is to be a `folder` of ours, which keeps what is
    written. `as_root` makes it user 0, with no privilege but a throw-away / that it can write to.
    If the sandbox itself fails, which is never the program's doing, this raises `Unavailable`.
    """
    if isinstance(command, str) or not command:
        raise ValueError("a command is a list of one or more strings")
    shown = {}
    for name, path in (files or {}).items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise ValueError(f"{name!r} is not a plain file name")
        shown[f"{DATA_FOLDER}/{name}"] = path.resolve()
    for place, path in (mounts or {}).items():
        if not re.fullmatch(r'(/(?!\.\.?(/|$))[^/,"]+)+', place):
            raise ValueError(f"{place!r} is not a plain absolute path")
        if folder and f"{place}/".startswith(f"{KEPT_FOLDER}/"):
            # An earlier command could have put a link there, and so choose where the mount lands.
            raise ValueError(f"nothing can be mounted in {KEPT_FOLDER}, the kept folder")
        shown[place] = path.resolve()
    kind, limits, kept = sandbox_name(), limits or Limits(), folder and folder.resolve()
    try:
        box = _KINDS[kind](limits, kept, as_root)
        return supervise(box, command, stdin, shown, limits, kept, server=as_root)
    except Unavailable as error:
        raise Unavailable(f"the {kind} sandbox failed: {error}") from None


@cache
def _prove(name: str, search_path: str | None) -> None:
    """Start Python in it. Only success is remembered, and only while PATH stays the same."""
    kind, limits = _KINDS[name], Limits(seconds=30)
    try:
        done = supervise(kind(limits), ["python3", "-S", "-c", "print(6 * 7)"], b"", {}, limits)
        if done.stdout != b"42\n":
            said = " ".join(done.stderr[:200].decode(errors="replace").split())
            raise Unavailable(f"Python does not start in it: {said}")
    except Unavailable as error:
        raise Unavailable(
            f"model-written code runs only in a sandbox, and there is none ({error}); "
            f"{kind.advice(str(error))}"
        ) from None
