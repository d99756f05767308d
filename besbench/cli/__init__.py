"""The command line: one file for each command. Each imports the engine only when it runs."""

import io
import sys
from typing import Any

import click

from besbench import __version__
from besbench.cli.data import data
from besbench.cli.info import info, list_benchmarks
from besbench.cli.rescore import rescore
from besbench.cli.run import run
from besbench.errors import BesbenchError, did_you_mean

INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BesbenchError as error:
            from besbench.redaction import redact
            from besbench.report.text import inert

            click.echo(f"Error: {inert(redact(str(error)))}", err=True)
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            click.echo("Interrupted. What was done is saved; the same command resumes.", err=True)
            ctx.exit(INTERRUPTED)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            ctx.fail(f"There is no command '{args[0]}'; {did_you_mean(args[0], self.commands)}")
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="besbench")
def cli() -> None:
    """Security benchmarks for language models in one command, with error bars."""


for _command in (run, rescore, list_benchmarks, info, data):
    cli.add_command(_command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A console that lacks a character shows "?".
            stream.reconfigure(errors="replace")
    cli(prog_name="besbench")
