"""The names of a run folder's files, which no output flag may write over."""

import os
from pathlib import Path

from besbench.errors import InputError

MANIFEST = "run.json"
JOURNAL = "calls.jsonl"
RESULTS = "results.json"
LABELS = "labels.json"
LEDGER = "ledger.json"
SET_ASIDE = "set-aside"
REPORT = "report.html"
SAMPLES = "samples"
LOCK = ".lock"
IGNORE = ".gitignore"
EVERY_NAME = frozenset(
    {MANIFEST, JOURNAL, RESULTS, LABELS, LEDGER, SET_ASIDE, REPORT, SAMPLES, LOCK, IGNORE}
)
# A folder may be passed on without its lock, and other tools write files of these names too.
_MARKS = {RESULTS: b'"besbench_version"', MANIFEST: b'"format_version"', LOCK: b""}


def check_output(path: Path, run: Path | None = None) -> None:
    """Raise if writing here would damage a run folder, or the one about to be made at `run`."""
    target = Path(os.path.realpath(path))  # Unlike `resolve`, it bears a loop of links.
    coming = Path(os.path.realpath(run)) if run else None
    if coming and coming.is_relative_to(target):
        raise InputError(f"{path} is where the run folder goes; write to another place.")
    for part in (target, *target.parents):
        if part.name.lower() in EVERY_NAME and (part.parent == coming or _is_run(part.parent)):
            raise InputError(f"{path} is part of a run folder; write to another place.")


def _is_run(folder: Path) -> bool:
    for name, mark in _MARKS.items():
        try:
            if (folder / name).is_file():
                with (folder / name).open("rb") as file:
                    if mark in file.read(4096):
                        return True
        except OSError:
            continue
    return False
