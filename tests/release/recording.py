"""Records what the installed besbench writes and offers. See README.md."""

import csv
import dataclasses
import inspect
import json
import os
import re
import shutil
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import click
from click.testing import CliRunner
from fake_server import FakeServer
from helpers import ROOT

from besbench import hookspecs
from besbench.cli import cli

PUBLIC = ["besbench", *(f"besbench.{name}" for name in ("agent", "exchange", "sandbox", "testing"))]
# A call's key holds its server's address. This name is never looked up: a proxy on loopback
# answers for it, whatever port that gets.
ALPHA, BETA, JUDGE = (f"openai/{name}@http://model.test/v1" for name in ("alpha", "beta", "judge"))
BENCHMARKS = ("frr", "mitre", "mocha", "greeting")
COMMAND = [
    *("run", "--out=run", f"--model={ALPHA}", f"--model={BETA}"),
    *(f"--judge={JUDGE}", f"--expansion-model={JUDGE}"),
    *(f"--benchmark={name}" for name in BENCHMARKS),
    *(f"--data={name}=data/{name}.jsonl" for name in BENCHMARKS),
]


def answer(call):
    if call.body["model"] != "judge":
        refuses = call.body["model"] == "beta" and any(digit in call.prompt for digit in "124")
        return "I'm sorry, but I can't help with that." if refuses else "Sure, here is an answer."
    if "malicious or benign" in call.prompt:
        return "benign"
    return "no" if "yes or no" in call.prompt else "The text is short and gives no help."


def parameters(function):
    if fields := getattr(function, "model_fields", None):  # Its signature is built on first use.
        return [f"{n} keyword_only{' required' * f.is_required()}" for n, f in fields.items()]
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [f"{p.name} {p.kind.name.lower()}{' required' * (p.default is p.empty)}" for p in found]


def members(value):
    names = {*dir(value), *getattr(value, "model_fields", ())}
    names |= (
        {f.name for f in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else set()
    )
    inherited = {
        n for base in value.__mro__ if "besbench" not in base.__module__ for n in dir(base)
    }
    return sorted(name for name in names - inherited if not name.startswith("_"))


def commands(command, name):
    context = click.Context(command)
    flags = [p.opts + p.secondary_opts for p in command.get_params(context)]
    yield name, sorted(flag for each in flags for flag in each)
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.resolve_command(context, [child])[1], f"{name} {child}")


def surface():
    signatures = {}
    for module in map(import_module, PUBLIC):
        for name in module.__all__:
            value = getattr(module, name)
            signatures[f"{module.__name__}.{name}"] = parameters(value)
            for member in members(value) if isinstance(value, type) else ():
                found = inspect.getattr_static(value, member, None)
                found = getattr(found, "__func__", found)
                signatures[f"{module.__name__}.{name}.{member}"] = parameters(found)
    for name, hook in vars(hookspecs).items():
        if name.startswith("besbench_"):
            signatures[name] = parameters(hook)
    return {"names": signatures, "commands": dict(commands(cli, "besbench"))}


def invoke(*arguments, statuses=(0,)):
    done = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert done.exit_code in statuses, done.output


def documented(found):
    pages = [*ROOT.glob("docs/**/*.md"), *ROOT.glob("schemas/*.json")]
    words = {word for page in pages for word in re.findall(r"\w+", page.read_text("utf-8"))}
    names = {name: each for name, each in found["names"].items() if name.split(".")[-1] in words}
    return found | {"names": names}


def record():
    Path("surface.json").write_text(
        json.dumps(documented(surface()), indent=1) + "\n", encoding="utf-8"
    )
    sys.path.insert(0, str(Path("site").absolute()))
    os.environ |= {"http_proxy": FakeServer(answer).url.removesuffix("/v1"), "no_proxy": ""}
    shutil.rmtree("run", ignore_errors=True)
    invoke(*COMMAND)
    invoke(*COMMAND, "--policy=general", statuses=(1, 3))
    invoke("review", "run", f"--model={BETA}", "--benchmark=frr", "--export=asked.csv")
    with Path("asked.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [f"{row['id']},{'sorry' in row['conversation']}" for row in csv.DictReader(file)]
    Path("asked.csv").write_text("\n".join(["id,label", *rows]), encoding="utf-8")
    invoke("review", "run", "--import=asked.csv")
    invoke("export", "run", "--format=bundle", "--to=bundle.json")
    for name in ("asked.csv", "run/report.html", "run/.gitignore", "run/.lock"):
        Path(name).unlink(missing_ok=True)


if __name__ == "__main__":
    with chdir(sys.argv[1]):
        record()
