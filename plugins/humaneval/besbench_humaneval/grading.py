"""Runs code against a problem's tests in the sandbox."""

import marshal
import os
import re
from functools import cache
from pathlib import Path
from textwrap import indent

from besbench import Unavailable

PASSED, TIMED_OUT = "passed", "timed out"
_OUT_OF_CPU = 128 + 27  # SIGPROF
_SPARE_SECONDS = 5
_FUTURE = r"(?m)^from __future__ import [\w, ]+\r?$"


def grade(prompt: str, code: str, test: str, entry_point: str, seconds: float) -> str:
    """Upstream's three results: "passed", "timed out", or "failed: " and the cause."""
    from besbench import sandbox

    # An exit status proves nothing, since the program can exit as it pleases. This is printed
    # only once the tests have returned.
    proof = os.urandom(16).hex().encode()
    job = proof, float(seconds), prompt, _readings(prompt, code), test, entry_point
    done = sandbox.run(
        ["python3", "-S", "-c", _harness()],
        stdin=marshal.dumps(job, 4),
        limits=sandbox.Limits(seconds=3 * seconds + _SPARE_SECONDS),
    )
    ready, _, said = done.stdout.partition(b"\n")
    if ready != b"ready":
        why = done.stderr.decode(errors="replace").strip()[-200:] or f"status {done.status}"
        raise Unavailable(f"the tests did not start in the sandbox: {why}")
    if done.stopped_by == "time" or done.status == _OUT_OF_CPU:
        return TIMED_OUT
    if done.stopped_by:
        return f"failed: over the cap on {done.stopped_by}"
    if said == proof:
        return PASSED
    cause = said[:200].decode(errors="replace").removesuffix(": ")
    return f"failed: {cause or f'it exited early, with status {done.status}'}"


def _readings(prompt: str, code: str) -> list[str]:
    """Ways to join the two, of which the first that compiles is run. The first is upstream's."""
    future = "".join(f"{line}\n" for line in re.findall(_FUTURE, code))
    start, code = future + prompt, re.sub(_FUTURE, "", code)
    line = f"{start.rstrip()}\n"
    if re.search(r"(?m)^def ", code) and line.endswith(":\n"):
        return [start + code, f"{line}    pass\n{code}"]  # The signature has no docstring.
    # A chat model's body may have lost the indentation of its first line, or of every line.
    return [start + code, line + code, f"{line}    {code}", line + indent(code, "    ")]


@cache
def _harness() -> str:
    return Path(__file__).with_name("harness.py").read_text(encoding="utf-8")
