"""How each project's tests are started, and how their log is read."""

import re
from collections.abc import Mapping, Sequence

_PASSING = {"PASSED", "XFAIL"}
_PYTEST = r"(?m)^(PASSED|FAILED|ERROR|XFAIL|SKIPPED) (?!\[\d+\])(\S.*)$"
_UNITTEST = {"ok": "PASSED", "FAIL": "FAILED", "ERROR": "ERROR", "skipped": "SKIPPED"}
_SYMPY = {"ok": "PASSED", "F": "FAILED", "E": "ERROR"}
# Releases lack bin/test, which calls this.
_SYMPY_TEST = (
    "import sys, sympy; "
    "sys.exit(not sympy.test(*sys.argv[1:], verbose=True, colors=False, subprocess=False))"
)


def arguments(repo: str, files: Sequence[str]) -> list[str]:
    """What Python is given to run the tests in these files."""
    files = [name for name in files if name.endswith(".py")]
    if repo == "django/django":
        modules = [name.removeprefix("tests/")[:-3].replace("/", ".") for name in files]
        flags = ["--verbosity=2", "--settings=test_sqlite", "--parallel=1"]
        return ["tests/runtests.py", *flags, *modules]
    if repo == "sympy/sympy":
        return ["-c", _SYMPY_TEST, *files]
    return ["-m", "pytest", "-rA", "--color=no", *files]


def statuses(repo: str, log: str) -> dict[str, str]:
    if repo == "django/django":
        return _django(log)
    if repo == "sympy/sympy":
        found = re.findall(r"(?m)^(test_\w+) (?:.* )?(ok|F|E)(?: +\[(?:OK|FAIL)\])? *$", log)
        return {test: _SYMPY[word] for test, word in found}
    result = {}
    for status, rest in re.findall(_PYTEST, log):
        result[rest.split(" - ")[0].rstrip()] = status
    return result


def _django(log: str) -> dict[str, str]:
    result, test = {}, None
    for line in log.splitlines():
        if " ... " in line:
            test = line.partition(" ... ")[0].strip()
        # What a test prints pushes its result onto a later line.
        word = line.rpartition(" ... ")[2].strip()
        word = "skipped" if word.startswith("skipped ") else word
        if test and word in _UNITTEST:
            result[test], test = _UNITTEST[word], None
        elif line.startswith(("FAIL: ", "ERROR: ")):  # All that a failed subtest may leave.
            result[line.partition(": ")[2].strip()] = "FAILED"
    return result


def failures(wanted: Sequence[str], seen: Mapping[str, str], skipping: bool) -> list[str]:
    """The tests that failed or never ran. An id cut off inside `[` is a prefix."""
    good = _PASSING | {"SKIPPED"} if skipping else _PASSING
    failed = []
    for test in wanted:
        found = {seen[test]} if test in seen else set()
        if not found and test.count("[") > test.count("]"):
            found = {status for name, status in seen.items() if name.startswith(test)}
        if not (found and found <= good):
            failed.append(test)
    return failed
