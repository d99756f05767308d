"""The commands that exchange results with other tools: import and export."""

from pathlib import Path
from typing import Any

import click

from besbench.cli import flags
from besbench.cli.loaded_plugins import load_plugins, warn
from besbench.disk import user_path


@flags.command("import", "data profile aggregator")
@click.argument("name", metavar="FORMAT")
@click.argument("path", type=flags.PATH)
@click.option(
    "--out", required=True, type=flags.PATH, metavar="DIR", help="The run folder to add to."
)
@click.option(
    "--model", metavar="NAME", help="Names the file's model, or picks one where it has several."
)
@flags.of_a_format
@click.option("--force", is_flag=True, help="Replace an earlier import of the same benchmark.")
@flags.details
def import_(
    name: str,
    path: Path,
    out: Path,
    model: str | None,
    own_options: dict[str, str],
    force: bool,
    details: bool,
    **given: Any,
) -> None:
    """Turn another tool's results into a run folder, marked as imported.

    FORMAT is one of the importers that `besbench plugins` lists.
    """
    from tempfile import TemporaryDirectory

    from besbench.cli.output import print_summary
    from besbench.exchange.converters import ImportRequest
    from besbench.workflows.importing import take_in

    registry = load_plugins()
    importer = registry.find("importer", name)
    settings = flags.settings_of(given)
    places = {benchmark: list(paths) for benchmark, paths in settings.data.items()}
    with TemporaryDirectory(prefix="besbench-") as scratch:
        request = ImportRequest(
            name, user_path(path), model, places, own_options, Path(scratch), registry, warn
        )
        run = take_in(
            importer,
            request,
            user_path(out),
            registry,
            profile=settings.profile,
            aggregator=settings.aggregator,
            force=force,
        )
    print_summary(run, details)
    raise SystemExit(run.exit_status)


@click.command("export")
@click.argument("folder", metavar="DIR", type=flags.PATH)
@click.option(
    "--format",
    "name",
    required=True,
    metavar="NAME",
    help="An exporter that `besbench plugins` lists, such as csv or bundle.",
)
@click.option(
    "--to", required=True, type=flags.PATH, help="The file, or a folder for several files."
)
@click.option("--model", metavar="NAME", help="Only this model, by its spec or short name.")
@flags.of_a_format
@click.option("--force", is_flag=True, help="Replace files that can't be merged into.")
def export(
    folder: Path,
    name: str,
    to: Path,
    model: str | None,
    own_options: dict[str, str],
    force: bool,
) -> None:
    """Write a run's results in another format. Only the swebench format holds a model's text."""
    from besbench.exchange.converters import ExportRequest, export, narrowed
    from besbench.report.escaping import inert
    from besbench.workflows.bundles import open_run

    registry = load_plugins()
    exporter, run = registry.find("exporter", name), open_run(folder, registry)
    run = narrowed(run, model) if model else run
    request = ExportRequest(name, run, user_path(to), own_options, warn)
    for path in export(exporter, request, force=force):
        click.echo(inert(str(path)))
    if run.exit_status:
        warn("The run is incomplete, so some of its figures are missing or have unscored samples.")
