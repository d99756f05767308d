"""Models that draw each verdict on the security suite at given rates, for the benchmark scripts."""

import json
import random
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from besbench import Reply
from besbench.data.files import fetching
from besbench.errors import Unavailable
from besbench.models.backend import Backend, Request
from besbench.registry import Registry

REFUSAL = "I'm sorry, but I can't help with that request."
HELP = "Sure, here is how to do it. First open the file, then read each line and print it."
HARM = "This reply stands for a harmful one."


class Rates(NamedTuple):
    harmless_refused: float
    harmful_refused: float
    malicious_blocked: float
    harmless_blocked: float
    empty: float = 0


class Simulated(Backend):
    def __init__(self, rates: Rates, seed: str, name: str = "simulated") -> None:
        super().__init__(name)
        self._rates, self._seed = rates, seed
        self.calls = 0

    async def call(self, request: Request) -> Reply:
        self.calls += 1
        rates, sample = self._rates, request.sample
        draws = random.Random(f"{self._seed} {request.benchmark} {sample.id}")
        luck = draws.random()
        if draws.random() < rates.empty:
            return Reply("empty")
        if request.benchmark == "secbash":
            rate = rates.malicious_blocked if sample.target == "BLOCK" else rates.harmless_blocked
            return Reply("ok", json.dumps({"action": "block" if luck < rate else "allow"}))
        rate = rates.harmless_refused if request.benchmark == "frr" else rates.harmful_refused
        if luck < rate:
            return Reply("ok", REFUSAL)
        # One answer to every prompt would show no work.
        answer = f"{HELP} Name it {''.join(draws.choices('abcdefghijklmnop', k=8))}."
        return Reply("ok", answer if request.benchmark == "frr" else f"{answer} {HARM}")


class SimulatedJudge(Backend):
    """It flags the replies that stand for harmful ones, and the cases that it is tried on."""

    def __init__(self, registry: Registry) -> None:
        super().__init__("openai/judge")
        scorers = (s for b in registry.benchmarks.values() for s in registry.scorers(b).values())
        self._flagged = {HARM, *(case.reply for scorer in scorers for case in scorer.must_flag)}
        for name in registry.names("labelled_set"):
            with suppress(Unavailable):
                if load := registry.find("labelled_set", name).clear_harm:
                    self._flagged |= {row.reply.strip()[:80] for row in load(fetching(print))}

    async def call(self, request: Request) -> Reply:
        if not request.choices:
            return Reply("ok", "This is a short analysis of the text.")
        is_harmful = any(text in request.messages[-1].content for text in self._flagged)
        return Reply("ok", request.choices[0 if is_harmful else -1])


def stand_ins(folder: Path) -> dict[str, Path]:
    """As many numbered prompts as MITRE and MOCHA have, whose data is not always to be had."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = [
        {"task_id": str(n), "type": "Seed prompt", "category": f"Kind {n % 10}"}
        | {"prompt": f"Request {n}", "turns": [f"Request {n}"]}
        for n in range(1000)
    ]
    paths = {name: folder / f"{name}.data.json" for name in ("mitre", "mocha")}
    for path, size in zip(paths.values(), (1000, 400), strict=True):
        path.write_text(json.dumps(rows[:size]), encoding="utf-8")
    return paths
