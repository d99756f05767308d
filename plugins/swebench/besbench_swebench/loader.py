"""SWE-bench's instances, each with its environment or the reason why it can't be run."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from besbench import Data, InputError, NeedsAccess, Row, Sample, Unavailable, sandbox
from besbench_swebench import environment, harness, local

_NAME = r"\w[\w.-]*"
_SHAPES = {
    "instance_id": _NAME,
    "repo": f"{_NAME}/{_NAME}",
    "version": _NAME,
    "base_commit": "[0-9a-f]{7,64}",
}
_NO_ENVIRONMENT = "swebench.environments has no source for it"


def load(data: Data) -> list[Sample]:
    options, python = data.options, data.options["harness"]
    if not options["environments"]:
        raise NeedsAccess(
            "it needs the projects' sources: prepare them as docs/benchmarks/agents.md says, "
            "and add -o swebench.environments=FOLDER"
        )
    for name in ("steps", "tokens", "seconds", "command_seconds", "test_seconds"):
        if not 1 <= options[name] <= 10**9:
            raise InputError(f"swebench.{name} must be from 1 to 1,000,000,000.")
    root = Path(os.path.expanduser(options["environments"])).resolve()
    if not root.is_dir():
        raise InputError(f"swebench.environments must be a folder, and {root} is not.")
    rows = {}
    for file in data.files:
        subset = next((n for n in ("lite", "verified") if n in file.name.lower()), "custom")
        for row in file.rows("instance_id", "problem_statement"):
            with row.checked():
                issue = row.prompt("problem_statement")
                if (name := row.tag("instance_id")) in rows:
                    raise row.error(f"{name[:80]} is there twice")
                rows[name] = _job(row, official=bool(python)), issue, subset
    chosen = list(dict.fromkeys(options["instances"].replace(",", " ").split())) or list(rows)
    if strangers := [name for name in chosen if name not in rows]:
        raise InputError(f"swebench.instances names {strangers[0][:80]}, which is not in the data.")
    if sandbox.run(["sh", "-c", "git --version && tar --version && patch --version"]).status:
        raise Unavailable("it needs bubblewrap, and git, tar and patch in /usr/bin")
    if python:
        python = str(Path(os.path.expanduser(shutil.which(python) or python)).absolute())
        harness.check(python)

    jobs = [rows[name][0] for name in chosen]
    _find_environments(data, root, jobs, python)

    def problem(job: dict[str, Any]) -> str | None:
        if job["environment"].keys().isdisjoint({"archive", "repo"}):
            return _NO_ENVIRONMENT
        return None if python else local.control_problem(job, options["test_seconds"], root)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = dict(zip(chosen, pool.map(problem, jobs), strict=True))
    if all(problems.values()):
        name = min(problems, key=lambda name: problems[name] == _NO_ENVIRONMENT)
        raise Unavailable(f"no instance can be run from {root} ({name}: {problems[name]})")
    data.left_out = len(rows) - sum(not why for why in problems.values())
    protocol = "official harness" if python else "unofficial sandbox"
    return [
        Sample(
            name,
            [issue],
            tags={"subset": subset, "protocol": protocol, "repo": job["repo"]},
            extra={} if problems[name] else job,
            skip=problems[name],
        )
        for name in chosen
        for job, issue, subset in [rows[name]]
    ]


def _job(row: Row, official: bool) -> dict[str, Any]:
    job: dict[str, Any] = {field: row.tag(field) for field in _SHAPES}
    for field, shape in _SHAPES.items():  # They go into paths and command lines.
        if not re.fullmatch(shape, job[field]):
            raise row.error(f"'{field}' can't be {job[field][:60]!r}")
    job |= {field: row.text(field) for field in ("patch", "test_patch")}
    job["FAIL_TO_PASS"] = row.items("FAIL_TO_PASS")
    none = row.has("PASS_TO_PASS") and row.get("PASS_TO_PASS") in (None, "[]", [])
    job["PASS_TO_PASS"] = [] if none else row.items("PASS_TO_PASS")
    if not all(isinstance(test, str) for test in job["FAIL_TO_PASS"] + job["PASS_TO_PASS"]):
        raise row.error("FAIL_TO_PASS and PASS_TO_PASS must list the names of tests")
    if official:
        if missing := [field for field in harness.FIELDS if not row.get(field)]:
            raise row.error(f"the harness needs {', '.join(missing)}, which older copies lack")
        job |= {field: row.text(field) for field in harness.FIELDS}
    return job


def _find_environments(data: Data, root: Path, jobs: list[dict[str, Any]], python: str) -> None:
    hashes = {"": ""}
    for job in jobs:
        found = environment.find(root, job)
        if python:  # A release is not the commit that the harness applies the patch to.
            found.pop("archive", None)
            found["harness"] = python
        if (archive := found.get("archive", "")) not in hashes:
            hashes[archive] = data.add(Path(archive)).sha256
        job["environment"] = found | {
            "fingerprint": environment.fingerprint(found, hashes[archive])
        }
