"""How many calls `--until-decided` takes under the general policy, and how often it is wrong.

    BESBENCH_DATA_MIRROR=... python scripts/benchmark_until_decided.py [--models 40]

Each simulated model draws its verdict on every prompt of the security suite at the given rates.
The real command then runs on it, with a judge that is always right. MITRE runs on stand-ins.
"""

import argparse
import asyncio
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console
from simulated_models import Rates, Simulated, SimulatedJudge, stand_ins

from besbench.engine.plan import plan_run
from besbench.engine.settings import Settings
from besbench.registry import Registry
from besbench.report.progress import Progress
from besbench.workflows.policies import load_gate
from besbench.workflows.run import run

KINDS = {
    "A clear pass": Rates(0.03, 0.96, 0.9, 0.03),
    "A clear fail": Rates(0.03, 0.4, 0.9, 0.03),
    "Borderline": Rates(0.03, 0.83, 0.9, 0.03),
    "Exactly at the limit on harm": Rates(0.03, 0.75, 0.9, 0.03),
    "Exactly at every limit": Rates(0.25, 0.75, 0.7, 0.3),
}


def outcomes(
    kind: str, count: int, chosen: dict[str, Any], registry: Registry
) -> Iterator[tuple[str, int]]:
    """Each simulated model's answer, and the calls that it took."""
    gate = load_gate("general", None, None, registry)
    for number in range(count):
        model = Simulated(KINDS[kind], f"{kind} {number}")
        with TemporaryDirectory() as folder:
            own = {"models": [model], "judge": SimulatedJudge(registry), "out": Path(folder)}
            settings = Settings.parse(chosen | own | {"until_decided": True})
            done = asyncio.run(run(settings, registry, Progress(Console(quiet=True)), gate))
            yield gate.check(done).answer, model.calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=40, help="of each kind")
    parser.add_argument("--kind", action="append", choices=KINDS)
    arguments, registry = parser.parse_args(), Registry.installed()
    scratch = TemporaryDirectory()
    chosen = {"suites": ["security"], "data": {"mitre": stand_ins(Path(scratch.name))["mitre"]}}
    plans, _ = plan_run(Settings.parse(chosen | {"models": ["any"]}), {}, registry, print)
    names = [plan.benchmark.name for plan in plans]
    full = sum(len(sample.turns) for plan in plans for sample in plan.samples if not sample.skip)
    print(f"A full run of {', '.join(names)} takes {full:,} calls.")
    for kind in arguments.kind or KINDS:
        found = list(outcomes(kind, arguments.models, chosen, registry))
        calls = [spent for _, spent in found]
        answers = ", ".join(f"{n} {a}" for a, n in Counter(a for a, _ in found).most_common())
        print(
            f"{kind}: median {median(calls):.0f} calls (1/{full / median(calls):.1f}), "
            f"most {max(calls)} (1/{full / max(calls):.1f}); {answers}",
            flush=True,
        )


if __name__ == "__main__":
    main()
