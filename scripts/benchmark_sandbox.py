"""Times grading HumanEval's 164 canonical solutions against running them bare, one process each.

Only the dataset's own solutions, checked against the pinned hash, run outside the sandbox.
"""

import argparse
import ctypes
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median

from besbench_humaneval import PROBLEMS
from besbench_humaneval.grading import PASSED, grade

from besbench import DataFile
from besbench.data.sources import Fetcher
from besbench.sandbox import sandbox_name

Problem = Sequence[str]
FIELDS = ("prompt", "canonical_solution", "test", "entry_point")
PR_SET_CHILD_SUBREAPER = 36


def bare(*flags: str) -> Callable[[Problem], bool]:
    python = getattr(sys, "_base_executable", sys.executable)

    def passes(problem: Problem) -> bool:
        program = "{}{}\n{}\ncheck({})\n".format(*problem)
        return subprocess.run([python, *flags, "-c", program], check=False).returncode == 0

    return passes


def sandboxed(problem: Problem) -> bool:
    prompt, solution, test, entry_point = problem
    return grade(prompt, solution, test, entry_point, 3) == PASSED


def cpu_seconds() -> float:
    with suppress(ChildProcessError):
        while True:
            os.wait()
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


def timed(passes: Callable[[Problem], bool], problems: list[Problem], jobs: int) -> list[float]:
    cpu, wall = cpu_seconds(), time.perf_counter()
    with ThreadPoolExecutor(jobs) as pool:
        if not all(pool.map(passes, problems)):
            raise SystemExit("A canonical solution failed.")
    return [time.perf_counter() - wall, cpu_seconds() - cpu]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=1, help="processes at once, on every side")
    arguments = parser.parse_args()
    # bwrap does not wait for its init process, whose CPU time is lost unless we adopt it.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    file = DataFile(PROBLEMS.name, Fetcher(print).fetch(PROBLEMS), PROBLEMS)
    problems: list[Problem] = [[row.text(name) for name in FIELDS] for row in file.rows()]
    sides = {sandbox_name(): sandboxed, "bare python": bare(), "bare python -S": bare("-S")}
    rounds = [
        {name: timed(passes, problems, arguments.jobs) for name, passes in sides.items()}
        for _ in range(arguments.rounds)
    ]
    print(f"{len(problems)} problems, {arguments.jobs} at once, median of {len(rounds)} rounds")
    ours = None
    for name in sides:
        wall, cpu = (median(each[name][kind] for each in rounds) for kind in (0, 1))
        ratios = (
            f"  grading takes {ours[0] / wall:.2f}x wall, {ours[1] / cpu:.2f}x CPU" if ours else ""
        )
        print(f"{name:15} {wall:5.2f} s wall {cpu:5.2f} s CPU{ratios}")
        ours = ours or (wall, cpu)


if __name__ == "__main__":
    main()
