"""besbench list and besbench info"""

import click


@click.command("list")
def list_benchmarks() -> None:
    """List the benchmarks."""
    from rich.console import Console

    from besbench.cli.common import load_plugins, warn
    from besbench.report.terminal import new_table, plain

    table = new_table("Benchmark", "Suites", "What it measures", "Source", "Licence")
    table.leading = 1
    for name, benchmark in load_plugins(warn).benchmarks.items():
        owners = dict.fromkeys(source.repo.replace("/", "/\n") for source in benchmark.sources)
        cells = ", ".join(benchmark.suites), benchmark.summary, "\n".join(owners), benchmark.licence
        table.add_row(plain(name, "bold cyan"), *map(plain, cells))
    Console().print(table)


@click.command()
@click.argument("name")
def info(name: str) -> None:
    """Show what a benchmark measures, its source and its licence."""
    from rich.console import Console
    from rich.table import Table

    from besbench.benchmark import Benchmark
    from besbench.cli.common import load_plugins, warn
    from besbench.report.terminal import plain
    from besbench.results.taxonomy import categories

    registry = load_plugins(warn)
    benchmark: Benchmark = registry.find("benchmark", name)
    files = [
        f"{source.name}{f' ({source.rows:,} rows)' if source.rows else ''}, from "
        f"{'huggingface.co/datasets' if source.hub else 'github.com'}/{source.repo} "
        f"at {source.revision[:7]}"
        for source in benchmark.sources
    ]
    metrics = [
        f"{metric.name}: {metric.title} ({metric.better} is better; "
        f"{categories()[metric.category].taxonomy.replace('_', '-')})"
        for metric in benchmark.metrics
    ]
    rows = {
        "Measures": benchmark.summary,
        "Suites": ", ".join(benchmark.suites),
        "Source": benchmark.homepage,
        "Data": "\n".join(files),
        "Licence": benchmark.licence,
        "Metrics": "\n".join(metrics),
        "Token cap": f"{benchmark.max_tokens:,}",
        "Prompts": ", ".join(f"{name}.{prompt.name}" for prompt in benchmark.prompts),
        "Notes": benchmark.notes,
        "Version": f"{benchmark.version}, from {registry.origins[name]}",
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in rows.items():
        if text:
            grid.add_row(label, plain(text))
    Console().print(plain(name, "bold cyan"), grid)
