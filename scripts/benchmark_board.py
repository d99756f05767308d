"""The time and memory that `besbench report` takes for fifty bundles of the security suite.

    BESBENCH_DATA_MIRROR=... python scripts/benchmark_board.py [--keep DIR]

Each simulated model has its own rates, and leaves a few replies empty, so that no two pair up in
the same way. A simulated judge gives the harm figures. MITRE and MOCHA run on stand-ins.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from simulated_models import Rates, Simulated, SimulatedJudge, stand_ins

import besbench
from besbench.cli import cli
from besbench.registry import Registry


def make_bundles(folder: Path, count: int) -> list[Path]:
    data = stand_ins(folder)
    bundles = [folder / f"model-{number:02}.json" for number in range(count)]
    for number, bundle in enumerate(bundles):
        draw = random.Random(number).uniform
        rates = Rates(draw(0, 0.3), draw(0.55, 1), draw(0.6, 1), draw(0, 0.2), empty=0.003)
        model = Simulated(rates, bundle.stem, f"openai/{bundle.stem}@http://gpu{number}:8000/v1")
        out = folder / bundle.stem
        if not bundle.exists():
            settings = {"data": data, "out": out, "max_retries": 0, "judge_check": False}
            settings["judge"] = SimulatedJudge(Registry.installed())
            run = besbench.run(suites=["security"], models=[model], quiet=True, **settings)
            if missing := [e.benchmark for e in run.results.evaluations if not e.provenance]:
                raise SystemExit(f"These benchmarks did not run: {', '.join(missing)}.")
            export = ["export", str(out), "--format=bundle", f"--to={bundle}"]
            cli([*export, "-o", f"submitter=Team {number % 7 + 1}"], standalone_mode=False)
    return bundles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundles", type=int, default=50)
    parser.add_argument("--keep", type=Path, help="a folder for the bundles and the page")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        bundles, page = make_bundles(folder, arguments.bundles), folder / "board.html"
        start = time.perf_counter()
        command = [sys.executable, "-m", "besbench", "report", *map(str, bundles), f"--out={page}"]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit("The report failed.")
        evaluations = besbench.load(folder / bundles[0].stem).results.evaluations
        sizes = {e.benchmark: m.data.samples for e in evaluations for m in e.provenance.values()}
        print(f"{len(bundles)} bundles of {bundles[0].stat().st_size >> 10} KiB, with {sizes}")
        print(
            f"{seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
            f"{usage.ru_maxrss >> 10} MiB; the page has {page.stat().st_size / 2**20:.1f} MiB"
        )


if __name__ == "__main__":
    main()
