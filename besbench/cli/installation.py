"""The commands about what is installed: list, info, plugins, plugin and data."""

from pathlib import Path
from typing import Any

import click

from besbench.cli import flags
from besbench.cli.loaded_plugins import load_plugins, warn
from besbench.disk import user_path
from besbench.errors import InputError, NeedsAccess, Unavailable


@click.command("list")
@flags.as_json
def list_(as_json: bool) -> None:
    """List the benchmarks."""
    from rich.console import Console

    from besbench.cli.output import print_json
    from besbench.report.catalogue import describe_benchmark, print_list

    registry = load_plugins()
    entries = [describe_benchmark(each, registry) for each in registry.benchmarks.values()]
    print_json(entries) if as_json else print_list(Console(), entries)


@click.command("info")
@click.argument("name", shell_complete=flags.complete_benchmarks)
@flags.as_json
def info(name: str, as_json: bool) -> None:
    """Show what a benchmark measures, its source and its licence."""
    from rich.console import Console

    from besbench.cli.output import print_json
    from besbench.report.catalogue import describe_benchmark, print_entry

    registry = load_plugins()
    entry = describe_benchmark(registry.find("benchmark", name), registry)
    print_json(entry) if as_json else print_entry(Console(), entry)


@click.command("plugins")
@flags.as_json
def plugins(as_json: bool) -> None:
    """List the plugins, what each adds, and why any failed to load."""
    from dataclasses import asdict

    from rich.console import Console

    from besbench.cli.output import print_json
    from besbench.registry import Registry
    from besbench.report.tables import new_table, plain
    from besbench.workflows.doctor import every_plugin

    plugins = every_plugin(Registry.installed())
    if as_json:
        return print_json([asdict(plugin) for plugin in plugins])
    table = new_table("Plugin", "Package", "Adds")
    for plugin in plugins:
        adds = [
            f"{kind}{'s' * (len(names) > 1)}: {', '.join(names)}"
            for kind, names in plugin.adds.items()
        ]
        if plugin.error:
            text = plain(f"failed to load: {plugin.error}", "red")
        else:
            text = plain("\n".join(adds) or "nothing; is @besbench.hookimpl on its hooks?")
        table.add_row(plain(plugin.name, "bold cyan"), plain(plugin.origin), text)
    Console().print(table)


@click.group("plugin")
def plugin() -> None:
    """Start a plugin of your own."""


@plugin.command()
@click.argument("name")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The package's own folder.  [default: besbench-plugin-NAME]",
)
def new(name: str, folder: Path | None) -> None:
    """Write the package besbench-plugin-NAME, with a working benchmark called NAME."""
    import shlex

    from besbench.exchange import check_output
    from besbench.models.addresses import EXAMPLE
    from besbench.scaffold import package_name, write_plugin

    folder = user_path(folder or package_name(name))
    check_output(folder)
    written = write_plugin(name, folder, load_plugins())
    # pip takes a bare name for a package on an index.
    place = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    click.echo(f"Wrote {package_name(name)}:")
    for path in written:
        click.echo(f"  {path}")
    click.echo(
        f"\nNext:\n  pip install -e {place}\n  besbench run --benchmark {name} --model {EXAMPLE}\n"
        f"  pytest {place}"
    )


@click.group("data")
def data() -> None:
    """Manage downloaded data."""


@data.command(cls=flags.Command, settings="suites benchmarks trust_model_files")
@click.argument("names", nargs=-1, metavar="[BENCHMARK|SET]...")
@click.option(
    "--prompts",
    type=click.Choice(["own", "upstream"]),
    help="With upstream, get its prompt files too.",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="hf/ORG/NAME",
    help="Download this model too. Repeats.",
)
def fetch(
    names: tuple[str, ...],
    prompts: str | None,
    models: tuple[str, ...],
    **given: Any,
) -> None:
    """Download and check data, by default every benchmark's, for use offline."""
    from besbench.data.files import fetching
    from besbench.data.sources import Fetcher, cache_dir, cache_path
    from besbench.judges.harm import HarmScorer
    from besbench.models.local import weights

    if wrong := next((spec for spec in models if not spec.startswith("hf/")), None):
        raise InputError(f"Only hf/ models can be downloaded, which {wrong} is not.")
    settings = flags.settings_of(given)
    suites, benchmarks = settings.suites, settings.benchmarks
    registry, fetcher = load_plugins(), Fetcher(warn)
    sets = {name: registry.find("labelled_set", name) for name in registry.names("labelled_set")}
    asked = [name for name in (*names, *benchmarks) if name not in sets]
    is_all = not (suites or names or benchmarks)
    chosen = list(registry.benchmarks.values()) if is_all else registry.select(suites, asked)
    for spec in models:
        model = spec.removeprefix("hf/")
        folder = weights.obtain(model, settings.trust_model_files, warn, always_check=True)
        click.echo(f"{spec}: ready in {folder}")
    failed = False
    for benchmark in chosen:
        sources = list(benchmark.sources)
        if prompts == "upstream":
            scorers = registry.scorers(benchmark).values()
            declared = [*benchmark.prompts, *(p for scorer in scorers for p in scorer.prompts)]
            sources += [prompt.upstream for prompt in declared if prompt.upstream]
        try:
            for source in sources:
                fetcher.fetch(source)
                if not cache_path(source).is_file():
                    raise Unavailable("the cache can't be written to")
            click.echo(f"{benchmark.name}: ready")
        except Unavailable as error:
            skipped = isinstance(error, NeedsAccess) and benchmark.name not in asked
            failed |= not skipped
            warn(f"{benchmark.name}: {'skipped' if skipped else 'unavailable'}: {error}.")
    scorers_used = (each for b in chosen for each in registry.scorers(b).values())
    judges_harm = any(isinstance(each, HarmScorer) for each in scorers_used)
    for name, labelled in sets.items():
        try:
            if name in names or is_all or (judges_harm and labelled.clear_harm):
                list(labelled.load(fetching(warn)))
                click.echo(f"{name}: ready")
        except Unavailable as error:  # A run can do without it.
            failed |= name in names
            warn(f"{name}, for checking judges, is unavailable: {error}.")
    click.echo(
        f"The cache is {cache_dir()}. On another machine, set BESBENCH_CACHE to a copy of it."
    )
    raise SystemExit(3 if failed else 0)
