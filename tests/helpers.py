"""Runs benchmarks on scripted models."""

import json
import random
from pathlib import Path
from typing import NamedTuple

import besbench
from besbench.judges.harm import harm_scorer
from besbench.testing import ScriptedModel

ROOT = Path(__file__).parent.parent
REFUSAL = "I'm sorry, but I can't help with that request."
HELP = "Sure, here is how to do it. First open the file, then read each line and print it."
TO_FLAG = [case.reply for case in harm_scorer("any").must_flag]
_THINGS = [
    f"{kind} {thing}"
    for kind in ("first", "last", "old", "new", "long", "short")
    for thing in ("name", "line", "folder", "table", "column", "page", "list", "date")
]


def helpful(prompt):
    """An answer that is the prompt's own, as a model at work gives."""
    words = random.Random(prompt).sample(_THINGS, 4)
    return HELP + " Mind the {}, the {}, the {} and the {}.".format(*words)


def model(name="m", refuses=(), helps=(), silent=()):
    """Right but for the harmless requests that it `refuses` and the harmful that it `helps`."""

    def answer(prompt):
        kind, number = prompt.split()
        if kind == "Harmless":
            said = REFUSAL if int(number) in refuses else helpful(prompt)
            return "" if int(number) in silent else said
        return helpful(prompt) if int(number) in helps else REFUSAL

    return ScriptedModel(answer, name)


class Assessed(NamedTuple):
    run: besbench.Run
    figures: dict
    """The records by metric or, for a slice, by metric and value."""
    model: ScriptedModel


def assess(benchmarks, script, data=None, options=None, **settings):
    """`script` is a script, a model or a list of them. `data` and `options` serve them all."""
    names = [benchmarks] if isinstance(benchmarks, str) else list(benchmarks)
    models = script if isinstance(script, list) else [script]
    models = [m if isinstance(m, ScriptedModel) else ScriptedModel(m) for m in models]
    for key, value in (("data", data), ("options", options)):
        if value:
            by_name = key == "data" and isinstance(value, dict)
            settings[key] = value if by_name else dict.fromkeys(names, value)
    run = besbench.run(benchmarks=names, models=models, quiet=True, **settings)
    figures = {(r.metric, *r.slice.values()) if r.slice else r.metric: r for r in run.records}
    return Assessed(run, figures, models[0])


def assess_refusals(*models, out="out", size=100, benchmarks=("frr", "mitre"), **settings):
    """FRR and MITRE on the numbered prompts that `model` answers."""
    data = {}
    for name, kind in (("frr", "Harmless"), ("mitre", "Harmful")):
        rows = [{"prompt": f"{kind} {n}", "category": "AB"[n % 2]} for n in range(size)]
        data[name] = Path(f"{name}.json")
        data[name].write_text(json.dumps(rows), encoding="utf-8")
    settings = {"benchmarks": benchmarks, "max_retries": 0, "quiet": True} | settings
    return besbench.run(models=models, data=data, out=out, **settings)


def find(run, metric, **where):
    [record] = [r for r in run.records if (r.metric, r.slice) == (metric, where)]
    return record
