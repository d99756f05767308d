"""besbench list"""

import click

from besbench.cli import options


@click.command("list")
@options.as_json
def command(as_json: bool) -> None:
    """List the benchmarks."""
    from rich.console import Console

    from besbench.cli.common import load_plugins, print_json
    from besbench.report.catalogue import describe_benchmark, print_list

    registry = load_plugins()
    entries = [describe_benchmark(each, registry) for each in registry.benchmarks.values()]
    print_json(entries) if as_json else print_list(Console(), entries)
