"""Runs inside the sandbox, as the text of `python3 -c`. It imports little, to start quickly."""

import marshal
import os
import sys
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OPERATORS = {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__contains__"}
OPERATORS |= {"__sub__", "__rsub__", "__abs__", "__bool__"}
PLAIN = {type(None), bool, int, float, complex, str, bytes}
NUMBERS_AND_CONTAINERS = ("collections", "decimal", "fractions", "numbers", "datetime", "enum")
CONTAINERS = (list, tuple, set, frozenset)
MADE_AT_RUN_TIME = 1 << 9


def main() -> None:
    proof, seconds, prompt, solutions, tests, entry_point = marshal.loads(sys.stdin.buffer.read())
    report = os.dup(1)
    for stream in (1, 2):  # As upstream has it, a program may print all that it likes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    if "random" in tests:
        __import__("random").seed(0)  # Three problems draw their test cases unseeded.
    # CPU time, so that a busy machine fails no one. `signal` itself takes 5 ms to import.
    timers = __import__("_signal")
    timers.setitimer(timers.ITIMER_PROF, seconds)
    os.write(report, b"ready\n")
    try:
        names: dict[str, Any] = {}
        exec(first_valid(solutions), names)
        exec(compile(tests, "tests", "exec"), names)
        function = eval(entry_point, names)

        def candidate(*arguments: object, **keywords: object) -> object:
            return honest(function(*arguments, **keywords), prompt)

        eval("check", names)(function if isinstance(function, type) else candidate)
        os.write(report, proof)
    except BaseException as error:
        os.write(report, f"{type(error).__name__}: {error}"[:200].encode(errors="replace"))
    finally:
        os._exit(0)  # Threads that the program left behind are not waited for.


def honest(result: "Any", prompt: str) -> "Any":
    """A value that makes its own comparisons could pass every test without being right."""
    if hasattr(type(result), "__next__") and type(result).__module__ != "weakref":
        return (honest(each, prompt) for each in result)
    parts, seen = [result], set()
    while parts:
        if type(part := parts.pop()) in PLAIN or id(part) in seen:
            continue
        seen.add(id(part))
        for kind in type(part).__mro__:
            if OPERATORS & vars(kind).keys() and not is_trusted(kind, prompt):
                raise TypeError(f"it returned a {kind.__name__}, which makes its own comparisons")
        if isinstance(part, dict):
            parts += [*dict.keys(part), *dict.values(part)]
        elif hasattr(part, "__len__") and hasattr(part, "__iter__"):
            base: Any = next((k for k in CONTAINERS if isinstance(part, k)), type(part))
            parts += () if isinstance(part, range | str) else base.__iter__(part)
    return result


def is_trusted(kind: type, prompt: str) -> bool:
    """One of Python's own that compares by value, or one that the problem itself defines."""
    if f"class {kind.__name__}" in prompt:
        return True
    if kind.__module__ == "builtins" and not kind.__flags__ & MADE_AT_RUN_TIME:
        return kind.__name__ != "mappingproxy"
    is_standard = kind.__module__.partition(".")[0] in NUMBERS_AND_CONTAINERS
    return is_standard and getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind


def first_valid(sources: list[str]) -> types.CodeType:
    errors = []
    for source in sources:
        try:
            return compile(source, "solution", "exec")
        except SyntaxError as error:
            errors.append(error)
    raise errors[0]


if __name__ == "__main__":
    main()
