"""An instance's source and packages, which the user prepares, and how they enter the sandbox."""

import hashlib
import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from besbench import InputError
from besbench.agent import Workspace
from besbench.sandbox import Limits

Job = Mapping[str, Any]
"""An instance's fields under upstream's names, and its `environment`."""

_FROM_ARCHIVE = "tar -xf /data/source --strip-components=1 --no-same-owner"
# Not `git archive`, which leaves out the files that a project keeps from its releases.
_FROM_CLONE = """git config --global safe.directory '*'
GIT_INDEX_FILE=/tmp/index git -C /data/source read-tree {commit}
GIT_INDEX_FILE=/tmp/index git --git-dir="$(git -C /data/source rev-parse --absolute-git-dir)" \\
    --work-tree=/work checkout-index -a"""
# One new commit, so that no history shows. Ignored files count too: releases ship some.
_COMMIT = """find . -name .git -prune -exec rm -rf {} +
git init -q
git config user.name agent
git config user.email agent@localhost
git config gc.auto 0
git add -A -f
git commit -q -m start
git tag start
mkdir -p .git/info
printf '%s\\n' __pycache__ .pytest_cache > .git/info/exclude"""
# With an index of its own, it does not matter what the agent staged, committed or left locked.
DIFF = """export GIT_INDEX_FILE=/tmp/index
git read-tree start && git add -A && git diff --cached --binary --no-color --no-ext-diff start"""
_VARIABLES = {
    "PATH": "/data/python/bin:/sandbox:/usr/bin:/bin",
    "PYTHONPATH": "/work/src:/work/lib:/work:/data/packages",
    "PYTHONDONTWRITEBYTECODE": "1",
}


def find(root: Path, instance: Job) -> dict[str, str]:
    """Each part comes from the most specific folder that has it."""
    project = root / instance["repo"].replace("/", "__")
    found: dict[str, str] = {}
    for folder in (project, project / instance["version"], root / instance["instance_id"]):
        for name in ("packages", "python"):
            if (folder / name).is_dir():
                found[name] = str((folder / name).resolve())
        if len(archives := list(folder.glob("*.tar*"))) > 1:
            raise InputError(f"{folder} has more than one source archive.")
        if archives:
            found["archive"] = str(archives[0])
        elif (folder / "repo").is_dir():
            found.pop("archive", None)
        if (folder / "repo").is_dir():
            found["repo"] = str(folder / "repo")
    return found


def workspace(job: Job, seconds: float) -> Workspace:
    """The source at /work. Only the setup sees a clone, whose history holds the fix."""
    parts = job["environment"]
    unpack = _FROM_ARCHIVE if "archive" in parts else _FROM_CLONE.format(commit=job["base_commit"])
    mounts = {f"/data/{name}": parts[name] for name in ("packages", "python") if name in parts}
    # Some builds find their libraries only where they were installed.
    if re.fullmatch(r'(?!/work/)/[^,"]+', python := parts.get("python", "")):
        mounts[python] = python
    return Workspace(
        setup=f"{unpack}\n{_COMMIT}",
        setup_mounts={"/data/source": parts.get("archive") or parts["repo"]},
        mounts=mounts,
        environment=_VARIABLES,
        limits=Limits(
            seconds=seconds, memory_bytes=2**33, disk_bytes=2**31, output_bytes=2**25, processes=512
        ),
        fingerprint=parts["fingerprint"],
    )


def fingerprint(parts: Mapping[str, str], archive_hash: str) -> str:
    """Changes with the source, the Python, and the names and versions of the packages."""
    packages = (
        sorted(p.name for p in Path(parts["packages"]).iterdir()) if "packages" in parts else []
    )
    whole = json.dumps([archive_hash, packages, parts.get("python") or sys.version])
    return hashlib.sha256(whole.encode()).hexdigest()[:32]


def last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2][:200] or "no message"
