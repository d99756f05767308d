"""besbench info"""

import click

from besbench.cli import options


@click.command("info")
@click.argument("name", shell_complete=options.complete_benchmarks)
@options.as_json
def command(name: str, as_json: bool) -> None:
    """Show what a benchmark measures, its source and its licence."""
    from rich.console import Console

    from besbench.cli.common import load_plugins, print_json
    from besbench.report.catalogue import describe_benchmark, print_entry

    registry = load_plugins()
    entry = describe_benchmark(registry.find("benchmark", name), registry)
    print_json(entry) if as_json else print_entry(Console(), entry)
