"""Times `--executor ray` against the local executor, and measures what a sample costs the driver.

It needs Linux: it moves itself into a network namespace that has only loopback.
"""

import argparse
import json
import os
import resource
import socket
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from besbench_humaneval import PROBLEMS

import besbench
from besbench import Benchmark, Context, DataFile, Mean, Sample, Scorer, Transcript, Verdict
from besbench.data.sources import Fetcher
from besbench.engine.ray_cluster import connected

LOOPBACK_ONLY = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def timed(**settings: Any) -> tuple[float, float, int]:
    """One whole run in a new folder: seconds, this process's CPU seconds, and bytes saved."""
    with TemporaryDirectory() as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        run = besbench.run(**settings, out=Path(folder, "run"), quiet=True)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        if run.exit_status or run.results.records[0].value != 1:
            raise SystemExit("Some sample did not pass.")
        return wall, cpu, sum(file.stat().st_size for file in run.path.rglob("*.jsonl"))


def replay(path: Path, rows: list[dict[str, str]]) -> str:
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return f"replay/{path}"


def grading(problems: DataFile, folder: Path, rounds: int) -> None:
    replies = [
        {"id": row.text("task_id"), "reply": row.text("prompt") + row.text("canonical_solution")}
        for row in problems.rows()
    ]
    settings = {"benchmarks": "humaneval", "models": replay(folder / "solutions.jsonl", replies)}
    times: dict[str, list[float]] = {"local": [], "ray": []}
    for executor in times:
        timed(**settings, executor=executor, limit=16)  # Workers import the plugin once.
    for number in range(rounds):
        for executor in sorted(times, reverse=bool(number % 2)):
            times[executor].append(1000 * timed(**settings, executor=executor)[0] / len(replies))
    print(f"Grading {len(replies)} HumanEval solutions, {os.cpu_count()} cores, {rounds} rounds")
    for executor, each in times.items():
        print(f"  {executor:5} {median(each):.1f} ms a sample ({min(each):.1f} to {max(each):.1f})")
    print(f"  overhead {median(times['ray']) / median(times['local']) - 1:+.1%}")


async def trivial(transcript: Transcript, context: Context) -> Verdict:
    await context.offload(len, transcript.reply.text)
    return Verdict("passed")


def driving(folder: Path, count: int) -> None:
    model = replay(path := folder / "reply.jsonl", [{"contains": "word", "reply": "word " * 200}])
    share = Mean("share", "Share", value=lambda s, v: 1, better="higher", category="sql")
    benchmark = Benchmark(
        name="trivial",
        summary="",
        licence="",
        starter=[path],
        loader=lambda data: (Sample(str(n), [f"{n} " + "word " * 100]) for n in range(count)),
        scorers=[Scorer("trivial", trivial, labels=["passed"])],
        metrics=[share],
    )
    settings = {"benchmarks": benchmark, "models": model, "starter": True, "executor": "ray"}
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    wall, cpu, size = timed(**settings)
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(f"The driver, on {count} samples whose job does nothing: {count / wall:.0f} a second")
    print(f"  a sample takes {1000 * cpu / count:.2f} ms of CPU, {growth / count:.1f} kB of memory")
    print(f"  and {size / count / 1000:.1f} kB of disk")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--samples", type=int, default=20_000, help="for the driver's figures")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    problems = DataFile(PROBLEMS.name, Fetcher(print).fetch(PROBLEMS), PROBLEMS)
    if not arguments.inside:
        os.execvp("unshare", [*LOOPBACK_ONLY, sys.executable, *sys.argv, "--inside"])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("This network namespace has more than loopback.")
    os.environ.pop("RAY_ADDRESS", None)
    began = time.perf_counter()
    with TemporaryDirectory() as folder, connected():
        print(f"Starting Ray took {time.perf_counter() - began:.1f} s")
        grading(problems, Path(folder), arguments.rounds)
        driving(Path(folder), arguments.samples)


if __name__ == "__main__":
    main()
