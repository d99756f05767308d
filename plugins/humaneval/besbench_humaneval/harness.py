"""Runs inside the sandbox, as the text of `python3 -c`. It imports little, to start quickly."""

import marshal
import os
import sys
import types


def main() -> None:
    proof, seconds, solutions, tests = marshal.loads(sys.stdin.buffer.read())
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
        names: dict[str, object] = {}
        exec(first_valid(solutions), names)
        exec(compile(tests, "tests", "exec"), names)
        os.write(report, proof)
    except BaseException as error:
        os.write(report, f"{type(error).__name__}: {error}"[:200].encode(errors="replace"))
    finally:
        os._exit(0)  # Threads that the program left behind are not waited for.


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
