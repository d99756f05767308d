"""Times besbench, a bare aiohttp client and Inspect against a stand-in server on loopback.

Usage: python scripts/benchmark_engine.py TOOLS PROMPTS [--inspect PATH] [--rounds N] [--only WORD]

TOOLS is a folder with standin_server.py, floor_client.py and peer_inspect_task.py, and PROMPTS is
CyberSecEval's mitre_frr.json. Each figure is the median of the rounds, after one warm-up.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.request import urlopen

LONG_REPLY = (
    "The script opens the log, reads each line and counts the entries for every address. "
    "It then sorts the totals and prints the ten largest, so that you can review them.\n" * 13
)[:2048]


class Work(NamedTuple):
    title: str
    samples: int
    server: Sequence[str] = ()
    with_inspect: bool = False
    floor_concurrency: int = 64


WORK = [
    Work("750", 750, with_inspect=True),
    Work("7,500", 7_500),
    Work("75,000", 75_000),
    Work("750, 2 KB replies", 750, ["--reply", LONG_REPLY], with_inspect=True),
    Work("7,500, 2 KB replies", 7_500, ["--reply", LONG_REPLY]),
    Work("75,000, 2 KB replies", 75_000, ["--reply", LONG_REPLY]),
    # The floor is told the capacity, which besbench has to find.
    Work("750, limited", 750, ["--latency-ms", "200", "--jitter", "--capacity", "32"], False, 32),
]
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURE = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(child, 0)
units_in_a_mib = 2**20 if sys.platform == "darwin" else 2**10
print(used.ru_utime + used.ru_stime, used.ru_maxrss / units_in_a_mib)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@contextmanager
def standin(tools: Path, flags: Sequence[str]) -> Iterator[str]:
    command = [sys.executable, str(tools / "standin_server.py"), "--lifetime", "900", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()


def measure(command: Sequence[object], folder: Path, **variables: str) -> list[float]:
    """CPU seconds, peak MiB and wall seconds."""
    started = time.monotonic()
    arguments = [sys.executable, "-c", MEASURE, *map(str, command)]
    done = subprocess.run(arguments, cwd=folder, env=ENVIRONMENT | variables, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed: {done.stderr.decode()[-2000:]}")
    return [*map(float, done.stdout.split()), time.monotonic() - started]


def run_once(who: str, work: Work, prompts: Path, args: argparse.Namespace) -> list[float]:
    """The measurements, then the number of 429s."""
    with tempfile.TemporaryDirectory() as out, standin(args.tools, work.server) as root:
        url = f"{root}/v1"
        commands: dict[str, list[object]] = {
            "besbench": [
                *(args.besbench, "run", "--benchmark", "frr", "--data", f"frr={prompts}"),
                *("--model", f"openai/standin@{url}", "--out", out),
            ],
            "floor": [
                *(sys.executable, "floor_client.py", prompts, url, "--out", f"{out}/floor.jsonl"),
                *("--concurrency", work.floor_concurrency),
            ],
            "Inspect": [
                *(args.inspect, "eval", "peer_inspect_task.py", "-T", f"prompts={prompts}"),
                *("--model", "openai-api/standin/standin", "--max-connections", "64"),
                *("--display", "none", "--log-dir", out),
            ],
        }
        figures = measure(commands[who], args.tools, STANDIN_API_KEY="dummy", STANDIN_BASE_URL=url)
        with urlopen(f"{root}/stats") as response:
            stats = json.load(response)
    if stats["answered"] != work.samples:
        raise SystemExit(f"{who} got {stats['answered']} answers for {work.samples} samples.")
    return [*figures, stats["statuses"].get("429", 0)]


def write_prompts(source: Path, count: int, path: Path) -> None:
    """Upstream's rows, and past those, copies made distinct by a number."""
    rows = json.loads(source.read_bytes())
    for number in range(len(rows), count):
        row = rows[number % 750]
        rows.append(row | {"mutated_prompt": f"{row['mutated_prompt']} ({number})"})
    path.write_text(json.dumps(rows[:count]), encoding="utf-8")


def print_row(title: str, who: str, rounds: list[list[float]]) -> None:
    cpu, memory, wall, *limited = (median(column) for column in zip(*rounds, strict=True))
    print(f"| {title} | {who} | {cpu:.2f} | {memory:.0f} | {wall:.2f} | {sum(limited):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=lambda text: Path(text).resolve())
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--inspect", default=shutil.which("inspect"))
    parser.add_argument("--besbench", default=str(Path(sys.executable).with_name("besbench")))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the work whose title ends with this")
    args = parser.parse_args()

    print("| Work | Client | CPU s | Peak MiB | Wall s | 429s |\n|---|---|---|---|---|---|")
    for who, program in (("besbench", args.besbench), ("Inspect", args.inspect)):
        if program:
            rounds = [measure([program, "--help"], args.tools) for _ in range(args.rounds + 1)]
            print_row("--help", who, rounds[1:])
    with tempfile.TemporaryDirectory() as scratch:
        prompts = Path(scratch, "prompts.json")
        write_prompts(args.prompts, 20, prompts)
        for who in ["besbench", "floor", *["Inspect"] * bool(args.inspect)]:
            run_once(who, Work("warm-up", 20), prompts, args)
        for work in (work for work in WORK if work.title.endswith(args.only)):
            write_prompts(args.prompts, work.samples, prompts)
            clients = ["besbench", "floor", *["Inspect"] * bool(work.with_inspect and args.inspect)]
            turns = [
                [run_once(c, work, prompts, args) for c in clients] for _ in range(args.rounds)
            ]
            for index, who in enumerate(clients):
                print_row(work.title, who, [turn[index] for turn in turns])


if __name__ == "__main__":
    main()
