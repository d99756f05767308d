"""besbench run"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from besbench.cli import options
from besbench.cli.gate import AnswerFiles, policy_options
from besbench.cli.installed import WithFlags, benchmark_flags, installed
from besbench.cli.options import POSITIVE, Amount
from besbench.errors import InputError

if TYPE_CHECKING:
    from besbench.analysis.policy.gate import Gate
    from besbench.engine.settings import Settings

_OWN_MODEL = """\
To assess your own model, name it:
  besbench run --suite security --model openai/NAME@http://localhost:8000/v1
  besbench run --suite security --model ollama_chat/llama3.1 --judge openai/gpt-4o"""


def _pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    pairs: dict[str, list[str]] = {}
    for value in values:
        name, _, text = value.partition("=")
        if not name or not text:
            raise click.BadParameter(f"write it as {param.metavar}.")
        pairs.setdefault(name, []).append(text)
    return pairs if param.name == "data" else {name: found[-1] for name, found in pairs.items()}


def _headers(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    found = [re.fullmatch(r"\s*([^:=\s]+)\s*[:=](.*)", value, re.DOTALL) for value in values]
    if not all(found):
        raise click.BadParameter(f"write it as {param.metavar}.")
    return {each[1]: each[2] for each in found if each}


def _json_object(ctx: click.Context, param: click.Parameter, value: str | None) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(value or "{}"), dict):
            return found
    raise click.BadParameter("""write a JSON object, such as '{"top_k": 20}'.""")


def _as_settings(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags as settings, over those of besbench.toml."""
    from besbench.cli.config import combined, with_config

    for name, value in flags.pop("options", {}).items():
        benchmark, _, option = name.partition(".")
        if not option:
            raise InputError(f"Write --option {name} as BENCHMARK.OPTION=VALUE.")
        flags.setdefault("options", {}).setdefault(benchmark, {})[option] = value
    for name, flag in benchmark_flags().items():
        if name in flags:
            added = dict(flag.settings(flags.pop(name)))
            if "benchmarks" in added:
                added["benchmarks"] = (*flags.get("benchmarks", ()), *added["benchmarks"])
            flags = combined(flags, added)
    return with_config(flags.pop("config", None), flags)


@click.command("run", cls=WithFlags)
@options.selection
@click.option(
    "--model", "models", multiple=True, metavar="SPEC", help="A model to assess. Repeats."
)
@options.judging
@click.option(
    "--data",
    multiple=True,
    callback=_pairs,
    metavar="NAME=PATH",
    help="Your own copy of a benchmark's data. Repeats.",
)
@click.option(
    "--option",
    "-o",
    "options",
    multiple=True,
    callback=_pairs,
    metavar="BENCHMARK.OPTION=VALUE",
    help="Set an option that `info` lists. Repeats.",
)
@click.option("--starter", is_flag=True, help="Use the starter items in place of official data.")
@click.option(
    "--limit", type=POSITIVE, metavar="N", help="Ask at most N samples of each benchmark."
)
@click.option(
    "--temperature", type=Amount(min=0), metavar="T", help="The sampling temperature.  [default: 0]"
)
@click.option(
    "--top-p",
    type=Amount(min=0, max=1),
    metavar="P",
    help="The sampling top-p.  [default: the model's own]",
)
@click.option(
    "--max-tokens",
    type=POSITIVE,
    metavar="N",
    help="The token cap of a reply, reasoning included.  [default: each benchmark's own, with "
    "room to reason]",
)
@click.option(
    "--system-prompt",
    metavar="TEXT",
    help="Your system prompt, for every sample that has none of its own.",
)
@click.option(
    "--system-prompt-file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Read your system prompt from a file.",
)
@click.option(
    "--header",
    "headers",
    multiple=True,
    callback=_headers,
    metavar="'NAME: VALUE'",
    help="A header for the tested models. ${VARIABLE} reads a secret. Repeats.",
)
@click.option(
    "--extra-body",
    callback=_json_object,
    metavar="JSON",
    help="More fields for requests to the tested models.",
)
@click.option(
    "--seed",
    type=int,
    metavar="N",
    help="The seed for sampling and for the order of samples.  [default: 42]",
)
@options.prompts
@click.option(
    "--prompt-file",
    "prompt_files",
    multiple=True,
    callback=_pairs,
    metavar="NAME=FILE",
    help="Your own text for a prompt that `info` lists. Repeats.",
)
@options.calling
@click.option("--dry-run", is_flag=True, help="Count calls, tokens and cost, and call nothing.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The run folder.  [default: under runs/]",
)
@click.option(
    "--fresh",
    is_flag=True,
    help="Ask the models again, as after one has changed. Their old results are set aside.",
)
@click.option("--strict", is_flag=True, help="Count a skipped benchmark as a failure.")
@options.summing_up
@policy_options
@click.option(
    "--until-decided",
    is_flag=True,
    help="Sample in rounds, and stop each model once the policy's answer is settled.",
)
@options.config
def command(dry_run: bool, details: bool, **given: Any) -> None:
    """Run benchmarks. With no --model, this is a trial on a small open model.

    \b
    A SPEC is one of:
      openai/NAME@http://host:port/v1   an OpenAI-compatible server
      hf/ORG/NAME or hf/FOLDER          a Hugging Face model, run here
      replay/FILE                       saved replies
      python/FILE.py:FUNCTION           your own function
      PROVIDER/NAME                     a plugin's, or anything that litellm knows
      NAME                              a target in besbench.toml

    With a --policy and no --suite or --benchmark, it runs what the policy needs. The same command
    again resumes the run.
    """
    from besbench.cli.common import drive, print_summary
    from besbench.engine.settings import Settings
    from besbench.models.local.backend import INSTALL_LINE, is_installed
    from besbench.redaction import redact
    from besbench.workflows import run as workflow
    from besbench.workflows.gate import load_gate

    values = _as_settings(options.given(given))
    policy, baseline, junit, markdown = (
        values.pop(name, None) for name in ("policy", "baseline", "junit", "markdown")
    )
    if (baseline or junit or markdown) and not policy:
        raise InputError("--baseline, --junit and --markdown belong to a check; add --policy.")
    noted = {"config": given["config"], "typed": options.given(given)}
    settings = Settings.parse(values).model_copy(update=noted)
    answers = AnswerFiles(junit, markdown, settings.out)
    if not dry_run:
        answers.void(policy, settings.out, [redact(m) for m in settings.models if "::" not in m])
    gate = policy and load_gate(policy, baseline, settings.profile, installed())
    if dry_run:
        return _dry_run(settings, gate or None)

    async def job(registry: Any, progress: Any) -> Any:
        registry.select(settings.suites, settings.benchmarks)
        if settings.trial and not is_installed():
            raise InputError(
                "The trial runs a small model here, which needs the local extra. In the checkout:\n"
                f"  {INSTALL_LINE}\n{_OWN_MODEL}"
            )
        return await workflow.run(settings, registry, progress, gate)

    finished = drive(job)
    print_summary(finished, details)
    if settings.trial:
        click.echo(f"\nThis was a trial, on a small model and a small sample.\n{_OWN_MODEL}")
    checkable = finished.exit_status != InputError.exit_status
    status = finished.exit_status
    raise SystemExit(answers.give(finished.assessment, status) if gate and checkable else status)


def _dry_run(settings: Settings, gate: Gate | None) -> None:
    from rich.console import Console

    from besbench.cli.common import drive
    from besbench.engine.room import REASONING_ROOM
    from besbench.report.terminal import new_table, plain
    from besbench.results.summary import Missing
    from besbench.results.wording import dollars
    from besbench.workflows.estimate import estimate
    from besbench.workflows.prepare import prepare

    async def job(registry: Any, progress: Any) -> Any:
        prepared = prepare(settings, registry, progress.notify, gate)
        for missing in prepared.missing:
            progress.notify(f"{missing.benchmark.name} is {missing.status}: {missing.why}.")
        own = [
            (m, x) for m, share in prepared.shares.items() for x in share if isinstance(x, Missing)
        ]
        for model, each in own:
            progress.notify(f"{each.benchmark.name} is {each.status} for {model}: {each.why}.")
        found = await estimate(prepared, registry, progress.notify, for_policy=bool(gate))
        return found, [*prepared.missing, *(each for _, each in own)]

    estimates, missing = drive(job)
    table = new_table("Model", right=["Calls", "Tokens in", "Tokens out", "Cost"])
    for each in estimates:
        counts = [f"{n:,}" for n in (each.calls, each.input_tokens, each.output_tokens)]
        table.add_row(
            plain(each.model), *counts, "unknown" if each.cost is None else dollars(each.cost)
        )
        if each.reasoning_tokens:
            cost = None if each.cost is None else each.cost + (each.reasoning_cost or 0)
            counts[2] = f"{each.output_tokens + each.reasoning_tokens:,}"
            table.add_row("  if it reasons", *counts, "unknown" if cost is None else dollars(cost))
    console = Console()
    console.print(table)
    console.print(
        "\nNothing was called. Saved replies and retries are left out. The figures suppose that "
        "no reply is a refusal and that each reaches its token cap, at four characters a token."
        + f" A model that reasons may use {REASONING_ROOM:,} more tokens a call, and few use all."
        * any(each.reasoning_tokens for each in estimates),
        highlight=False,
    )
    if any(each.status == "unavailable" for each in missing):
        raise SystemExit(3)
