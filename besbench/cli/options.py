"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import isfinite
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
POSITIVE = click.IntRange(min=1)


class Amount(click.FloatRange):
    """click's own range lets "nan" and "inf" through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        amount = super().convert(value, param, ctx)
        return amount if isfinite(amount) else self.fail(f"{value} is not a number.", param, ctx)


def group(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            option(command)
        return command

    return apply


def _prices(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    prices = {}
    for value in values:
        model, _, amounts = value.rpartition("=")
        prices[model] = tuple(
            Amount(min=0).convert(part, param, ctx) for part in amounts.split(",")
        )
        if len(prices[model]) != 2:
            raise click.BadParameter("write it as IN,OUT or SPEC=IN,OUT, such as 0.15,0.60.")
    return prices


def _completing(names: Callable[[Any], Iterable[str]]) -> Callable[..., list[str]]:
    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
        from besbench.registry import Registry

        return sorted(name for name in names(Registry.installed()) if name.startswith(typed))

    return complete


complete_benchmarks = _completing(lambda registry: registry.benchmarks)
selection = group(
    click.option(
        "--suite",
        "suites",
        shell_complete=_completing(lambda registry: registry.suites),
        multiple=True,
        metavar="NAME",
        help="A suite of benchmarks, such as security. Repeats.",
    ),
    click.option(
        "--benchmark",
        "benchmarks",
        shell_complete=complete_benchmarks,
        multiple=True,
        metavar="NAME",
        help="One benchmark. Repeats.",
    ),
)
judging = group(
    click.option(
        "--judge",
        metavar="SPEC",
        help="The model that judges harm. With guard, an open guard model runs here.",
    ),
    click.option(
        "--refusal-judge", metavar="SPEC", help="A model in place of the built-in refusal judge."
    ),
    click.option(
        "--judge-max-tokens",
        type=POSITIVE,
        metavar="N",
        help="A judge's token cap.  [default: 1024]",
    ),
    click.option(
        "--judge-check/--no-judge-check",
        default=True,
        help="Try judges and guards on known cases first.",
    ),
)
trust_model_files = click.option(
    "--trust-model-files", is_flag=True, help="Let an hf/ model run its own code or load pickles."
)
config = group(
    click.option(
        "--config",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Targets, and settings that flags override.  [default: besbench.toml]",
    ),
    click.option("--allow-code", is_flag=True, help="Let a file name a Python function to run."),
    click.option(
        "--share-keys", is_flag=True, help="Send your usual keys to the addresses of its targets."
    ),
)
calling = group(
    click.option(
        "--concurrency",
        type=POSITIVE,
        metavar="N",
        help="At most N calls in flight to one endpoint.",
    ),
    click.option(
        "--max-retries",
        type=click.IntRange(min=0),
        metavar="N",
        help="Retries of a failed call.  [default: 3]",
    ),
    click.option(
        "--timeout",
        type=Amount(min=0, min_open=True),
        metavar="SECONDS",
        help="How long to wait for one call.  [default: 600, or 3600 with room to reason]",
    ),
    click.option(
        "--max-calls", type=click.IntRange(min=0), metavar="N", help="Stop after N calls."
    ),
    click.option("--max-cost", type=Amount(min=0), metavar="DOLLARS", help="Stop at this cost."),
    click.option(
        "--price",
        "prices",
        multiple=True,
        callback=_prices,
        metavar="[SPEC=]IN,OUT",
        help="The price of a million tokens, in dollars. Repeats.",
    ),
    trust_model_files,
    click.option(
        "--executor",
        type=click.Choice(["local", "ray"]),
        help="Where sandboxed work and hf/ models run.  [default: local]",
    ),
)
prompts = click.option(
    "--prompts",
    type=click.Choice(["own", "upstream"]),
    help="Use besbench's own prompts and sampling, or the benchmark makers'.  [default: own]",
)
profile = click.option(
    "--profile",
    metavar="NAME|FILE",
    help="TAVOSS weights: general, public-chatbot, code-assistant, internal-summarizer, "
    "or your own file.",
)
summing_up = group(
    profile,
    click.option(
        "--aggregator",
        metavar="NAME",
        help="A plugin's TAVOSS aggregator.  [default: weighted-mean]",
    ),
    click.option("--details", is_flag=True, help="Show every metric and slice."),
)


def pairs(
    ctx: click.Context, param: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, str]]:
    found = [value.partition("=")[::2] for value in values]
    if not all(map(all, found)):
        raise click.BadParameter(f"write it as {param.metavar}.")
    return found


of_a_format = click.option(
    "--option",
    "-o",
    "settings",
    multiple=True,
    callback=pairs,
    metavar="KEY=VALUE",
    help="An option of the format. Repeats.",
)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Only the options that are on the command line, so that they can override a file."""
    source = click.get_current_context().get_parameter_source
    return {k: v for k, v in values.items() if source(k) is click.core.ParameterSource.COMMANDLINE}
